package layer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/layer"
)

const (
	roundTrip = 30 * time.Millisecond
	byteTime  = 40 * time.Nanosecond // 200 Mbit/s
)

// link serves layers in the virtual time of a synctest bubble.
type link struct {
	layers [][]byte
	broken int // the index of a layer that cannot be had, plus one

	mu     sync.Mutex
	opened []int
	busy   time.Time // until when the bytes asked for so far take the link
}

// settle looks rtk's folder up, and returns how long that took.
func (l *link) settle(t *testing.T, cache *layer.Cache) time.Duration {
	t.Helper()
	var descs []v1.Descriptor
	for _, data := range l.layers {
		descs = append(descs, v1.Descriptor{Digest: kit.Digest(data), Size: int64(len(data))})
	}
	base, began := cache.Base(descs, func(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
		i := slices.IndexFunc(descs, func(d v1.Descriptor) bool { return d.Digest == desc.Digest })
		l.mu.Lock()
		l.opened = append(l.opened, i)
		l.mu.Unlock()
		if time.Sleep(roundTrip); i+1 == l.broken {
			return nil, errors.New("broken")
		}
		return io.NopCloser(&download{l, bytes.NewReader(l.layers[i])}), ctx.Err()
	}), time.Now()
	defer base.ReadAhead(t.Context())()
	if _, _, err := base.Stat(t.Context(), "/usr/local/bin"); err != nil {
		t.Fatal(err)
	}
	return time.Since(began)
}

type download struct {
	*link
	r io.Reader
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.r.Read(p)
	d.mu.Lock()
	d.busy = time.Now().Add(max(0, time.Until(d.busy)) + time.Duration(n)*byteTime)
	wait := time.Until(d.busy)
	d.mu.Unlock()
	time.Sleep(wait)
	return n, err
}

// stack returns n layers of about that size, of which one has rtk's folder.
func stack(n, size, settling int) (layers [][]byte) {
	for i := range n {
		files := []kit.File{kit.Text(fmt.Sprint("file", i), string(make([]byte, size)))}
		if i == settling {
			files = append(kit.UsualLayer(""), files...)
		}
		layers = append(layers, kit.Tar(files...))
	}
	return layers
}

func TestSmallLayersCostOneRoundTrip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &link{layers: stack(21, 10, 0)}
		if took := l.settle(t, new(layer.Cache)); took >= 2*roundTrip || len(l.opened) != 21 {
			t.Errorf("21 layers took %s and %d requests", took, len(l.opened))
		}
		l = &link{layers: stack(100, 10, 0)}
		if took := l.settle(t, new(layer.Cache)); took >= 5*roundTrip || len(l.opened) != 100 {
			t.Errorf("100 layers took %s and %d requests", took, len(l.opened))
		}
	})
}

func TestTheLinkIsNotIdleBetweenLargeLayers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 5 << 20
		l := &link{layers: stack(4, size, 0)}
		if idle := l.settle(t, new(layer.Cache)) - 4*size*byteTime; idle >= 2*roundTrip || len(l.opened) != 4 {
			t.Errorf("idle for %s, with %d requests", idle, len(l.opened))
		}
		l = &link{layers: stack(4, size, 2)}
		if l.settle(t, new(layer.Cache)); !slices.Equal(l.opened, []int{3, 2}) {
			t.Errorf("layer 2 settles it, and the requests were for %v", l.opened)
		}
	})
}

func TestReadingAheadSparesWhatIsNotNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		layers, cache := stack(8, 10, 3), new(layer.Cache)
		(&link{layers: layers[:7], broken: 1}).settle(t, cache)

		l := &link{layers: layers}
		if l.settle(t, cache); !slices.Equal(l.opened, []int{7}) {
			t.Errorf("only the top layer is new, and the requests were for %v", l.opened)
		}
		l = &link{layers: stack(30, 400<<10, 29)}
		if l.settle(t, new(layer.Cache)); len(l.opened) > 11 {
			t.Errorf("%d layers of 400 KiB were fetched, where one would do", len(l.opened))
		}
	})
}
