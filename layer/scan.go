package layer

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// scanFormat versions a cached index.
const scanFormat = "1"

// scan returns a layer's index with the given extra names watched. What a
// layer holds never changes, so it is read once for each set of names.
func (c *Cache) scan(ctx context.Context, open oci.Opener, desc v1.Descriptor, names []string) (*index, error) {
	key := strings.Join(slices.Concat([]string{scanFormat, desc.Digest.String()}, names), "/")
	return c.scans.Do(ctx, key, func() (*index, error) {
		if data, ok := cache.Dir(c.Dir).Get(cache.Scans, key); ok {
			if x := new(index); json.Unmarshal(data, x) == nil {
				return x, nil
			}
		}
		x, err := oci.Reread(func() (*index, error) { return readLayer(ctx, open, desc, names) })
		if err != nil {
			return nil, fmt.Errorf("read layer %s: %w", oci.Short(desc.Digest), err)
		}
		// JSON would mend a name that is not UTF-8, and so change the result.
		if data, err := json.Marshal(x); err == nil && !strings.Contains(string(data), `\ufffd`) {
			_ = cache.Dir(c.Dir).Put(cache.Scans, key, data)
		}
		return x, nil
	})
}

func readLayer(ctx context.Context, open oci.Opener, desc v1.Descriptor, names []string) (*index, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	blob, err := open(ctx, desc)
	if err != nil {
		return nil, err
	}
	defer blob.Close()
	verified := readAhead(ctx, oci.Verify(ctx, desc, blob))

	var x *index
	content, err := oci.Decompress(verified)
	if err == nil {
		x, err = readIndex(content, names)
		content.Close()
	}
	// The tar may end before the blob does, and a wrong digest is the better
	// explanation for a tar that does not parse.
	if _, blobErr := io.Copy(io.Discard, verified); blobErr != nil {
		return nil, blobErr
	}
	return x, err
}

// readAhead reads r in a goroutine, so that the download and its hash run
// beside the decompression, which is the slower by far.
func readAhead(ctx context.Context, r io.Reader) io.Reader {
	const buffers, size = 8, 256 << 10
	a := &aheadReader{full: make(chan []byte, buffers-2)}
	go func() {
		defer close(a.full)
		var ring [buffers][]byte // one being filled, one being read, the rest queued
		for i := 0; a.err == nil; i = (i + 1) % buffers {
			if ring[i] == nil {
				ring[i] = make([]byte, size)
			}
			filled := 0
			for filled < size && a.err == nil {
				var n int
				n, a.err = r.Read(ring[i][filled:])
				filled += n
			}
			select {
			case a.full <- ring[i][:filled]:
			case <-ctx.Done():
				a.err = context.Cause(ctx)
			}
		}
	}()
	return a
}

type aheadReader struct {
	full    chan []byte
	err     error // to be read only after full is closed
	current []byte
}

func (a *aheadReader) Read(p []byte) (int, error) {
	for len(a.current) == 0 {
		var open bool
		if a.current, open = <-a.full; !open {
			return 0, a.err
		}
	}
	n := copy(p, a.current)
	a.current = a.current[n:]
	return n, nil
}
