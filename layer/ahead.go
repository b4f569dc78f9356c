package layer

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	// A small layer costs less to download than to ask for.
	smallLayer = 512 << 10
	// One window of small layers is fetched ahead at a time.
	windowLayers, windowSize = 32, 4 << 20
	// Above this few layers, a guess saves too little to risk needless requests.
	fewLayers = 2

	// When this little is left of a large layer, the next one is asked for.
	largeLayer, leadSize = 4 << 20, 2 << 20
)

// readAhead is the background work of a Base.
type readAhead struct {
	ctx  context.Context
	work sync.WaitGroup

	mu        sync.Mutex
	windowEnd int // the lowest layer that a window has covered
}

// ReadAhead lets b fetch lower layers while it scans an upper one, so that a
// look-up does not wait out a round trip for each. That changes no answer. It
// may download up to 4 MiB of small layers, and the start of a large one, that
// prove needless. The function that opens blobs is then called concurrently,
// until stop returns.
func (b *Base) ReadAhead(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	ahead := &readAhead{ctx: ctx, windowEnd: len(b.layers)}
	b.ahead = ahead
	return func() {
		cancel()
		ahead.work.Wait()
		b.ahead = nil
	}
}

func isSmall(desc v1.Descriptor) bool { return desc.Size <= smallLayer && len(desc.URLs) == 0 }

// fetchSmallLayers starts to download the small layers under layer i. It stops
// at one with a cached scan: whoever made that has read as far as was needed.
func (b *Base) fetchSmallLayers(i int, watched *watchlist) {
	if b.ahead == nil || i <= fewLayers {
		return
	}
	for _, desc := range b.ahead.nextWindow(b.layers, i) {
		if b.cache.recall(b.ahead.ctx, desc, watched) != nil {
			return
		} else if isSmall(desc) {
			b.ahead.work.Go(func() {
				// After a failure, a scan that needs the layer tries again.
				if blob, err := b.fetch(b.ahead.ctx, desc); err == nil {
					context.AfterFunc(b.ahead.ctx, func() { blob.Store(nil) }) // if no scan took it
				}
			})
		}
	}
}

// nextWindow returns the layers under i, top first, or none while the last
// window still reaches below i.
func (a *readAhead) nextWindow(layers []v1.Descriptor, i int) (window []v1.Descriptor) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i > a.windowEnd {
		return nil
	}
	room := int64(windowSize)
	for a.windowEnd = i; a.windowEnd > 0 && len(window) < windowLayers; a.windowEnd-- {
		next := layers[a.windowEnd-1]
		if isSmall(next) {
			if room -= next.Size; room < 0 {
				break
			}
		}
		window = append(window, next)
	}
	return window
}

// fetch downloads a small layer, once for all the Bases of a Cache. The first
// scan takes the bytes out of the result.
func (b *Base) fetch(ctx context.Context, desc v1.Descriptor) (*atomic.Pointer[[]byte], error) {
	return b.cache.fetched.Do(ctx, desc.Digest, func() (*atomic.Pointer[[]byte], error) {
		r, err := b.open(ctx, desc)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		data, err := io.ReadAll(oci.Verify(ctx, desc, r))
		blob := new(atomic.Pointer[[]byte])
		blob.Store(&data)
		return blob, err
	})
}

// openLayer opens a layer for its scan, and verifies it.
func (b *Base) openLayer(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if b.ahead != nil && isSmall(desc) {
		blob, err := b.fetch(ctx, desc)
		if err != nil {
			return nil, err
		} else if data := blob.Swap(nil); data != nil {
			return oci.Verify(ctx, desc, io.NopCloser(bytes.NewReader(*data))), nil
		}
	}
	r, err := b.open(ctx, desc)
	if err != nil {
		return nil, err
	}
	return oci.Verify(ctx, desc, r), nil
}

// scanNextInTime returns the tar of layer i such that, as its blob nears the
// end with goal still unsettled in x, the scan of the next layer starts. So the
// link is never idle between two large layers.
func (b *Base) scanNextInTime(tar, blob io.Reader, i int, x *index, goal []string) io.Reader {
	if b.ahead == nil || i == 0 || b.layers[i].Size < largeLayer {
		return tar
	}
	decide := sync.OnceFunc(func() {
		if e, hides := x.find(goal, false); !hides && (e == nil || e.Implied) {
			b.ahead.work.Go(func() { _, _ = b.load(b.ahead.ctx, i-1, x.watched, goal) }) // the look-up tries again
		}
	})
	return flight.ReadFunc(func(p []byte) (int, error) {
		n, err := tar.Read(p)
		if oci.Unread(blob) <= leadSize {
			decide()
		}
		return n, err
	})
}
