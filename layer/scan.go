package layer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	// scanFormat versions a cached index.
	scanFormat = "2"
	// maxSharedSize bounds a value of a ScanStore. A real layer's has a few KiB.
	maxSharedSize = 1 << 20
	// maxHeldSize bounds the indexes that a Base holds, and those that a Cache remembers.
	maxHeldSize = 128 << 20
)

// Cache remembers scans and compressed executables, in memory and on disk. It
// is safe for concurrent use, and the zero Cache uses no disk.
type Cache struct {
	Dir string
	// Shared, if set, is asked for a scan that Dir lacks, before the layer is
	// read. What it returns is validated, and never written to Dir.
	Shared ScanStore
	// Lender, if set, lends the scans that it has made itself from a layer's
	// bytes, and none that came out of its Dir or Shared.
	Lender *Cache

	scans    flight.Group[string, *index]
	held     atomic.Int64 // by scans, at most
	scanned  atomic.Int64
	fetched  flight.Group[v1.Hash, *atomic.Pointer[[]byte]]
	deflated flight.Group[digest.Digest, []byte]
	layers   flight.Group[string, *Layer]
	spooled  flight.Group[string, run]
	contents flight.Group[digest.Digest, []byte]
}

// ScanStore keeps scans for other machines. A key names a layer and a format,
// and a value has at most 1 MiB. Both methods are called concurrently.
type ScanStore interface {
	// Get returns false for a scan that it lacks or cannot get.
	Get(ctx context.Context, key string) ([]byte, bool)
	// Put is given each scan that was used, and did not come from Get.
	Put(key string, value []byte)
}

// Scanned returns the stored size of all the layers that were read to scan them.
func (c *Cache) Scanned() int64 { return c.scanned.Load() }

func scanKey(desc v1.Descriptor, watched *watchlist) string {
	return scanFormat + "/" + desc.Digest.String() + watched.key
}

var errNotCached = errors.New("not cached")

// recall returns a layer's index out of memory, Dir or Shared, or else nil. It
// waits for a scan of that layer that is under way.
func (c *Cache) recall(ctx context.Context, desc v1.Descriptor, watched *watchlist) *index {
	key := scanKey(desc, watched)
	x, _ := c.scans.Do(ctx, key, func() (*index, error) {
		if x := c.Lender.lend(ctx, key); x != nil {
			return c.hold(x), nil
		}
		if data, ok := cache.Dir(c.Dir).Get(cache.Scans, key); ok {
			if x := decodeIndex(data, watched); x != nil {
				return c.hold(x), nil
			}
		}
		if c.Shared == nil {
			return nil, errNotCached
		}
		if data, ok := c.Shared.Get(ctx, key); ok && len(data) <= maxSharedSize {
			if x := decodeIndex(data, watched); x != nil {
				x.shared.Do(func() {})
				return c.hold(x), nil
			}
		}
		return nil, errNotCached
	})
	return x
}

func (c *Cache) lend(ctx context.Context, key string) *index {
	if c == nil {
		return nil
	}
	x, _ := c.scans.Do(ctx, key, func() (*index, error) { return nil, errNotCached })
	if x == nil || x.trace == nil {
		return nil
	}
	return x
}

// scan has read give a layer to an unpacker, unless another caller is at it.
// What a layer holds never changes, so it is scanned once for each watchlist.
func (c *Cache) scan(ctx context.Context, desc v1.Descriptor, watched *watchlist, read func(*unpacker) error) (*index, error) {
	key := scanKey(desc, watched)
	return c.scans.Do(ctx, key, func() (*index, error) {
		x, err := build(watched, read)
		if err != nil {
			return nil, err
		}
		c.scanned.Add(desc.Size)
		if c.Dir != "" {
			if data := x.encode(); data != nil {
				_ = cache.Dir(c.Dir).Put(cache.Scans, key, data)
			}
		}
		return c.hold(x), nil
	})
}

// hold makes room in memory for x.
func (c *Cache) hold(x *index) *index {
	if c.held.Add(int64(x.size)) > maxHeldSize {
		c.held.Store(int64(x.size))
		c.scans.Forget()
	}
	return x
}

// share hands a scan that was used to Shared, once.
func (c *Cache) share(desc v1.Descriptor, x *index) {
	if c.Shared == nil {
		return
	}
	x.shared.Do(func() {
		if data := x.encode(); data != nil && len(data) <= maxSharedSize {
			c.Shared.Put(scanKey(desc, x.watched), data)
		}
	})
}

// build calls read until its unpacker has missed no name. One call is enough
// unless an entry lies under a link of an unusual name.
func build(watched *watchlist, read func(*unpacker) error) (*index, error) {
	missed := names{}
	for range maxLinks + 2 {
		u, err := oci.Reread(func() (*unpacker, error) {
			u := newUnpacker(watched, missed)
			return u, read(u)
		})
		if err != nil {
			return nil, err
		} else if len(u.missed) == 0 {
			return u.finish(), nil
		}
		maps.Copy(missed, u.missed)
	}
	return nil, fmt.Errorf("a layer has entries behind over %d links, which is the limit", maxLinks)
}

// load returns the index of layer i, for a look-up on the way to goal.
func (b *Base) load(ctx context.Context, i int, watched *watchlist, goal []string) (*index, error) {
	desc := b.layers[i]
	if x := b.cache.recall(ctx, desc, watched); x != nil {
		return x, nil
	}
	b.fetchSmallLayers(i, watched)
	return b.cache.scan(ctx, desc, watched, func(u *unpacker) error {
		var blob io.ReadCloser
		open := func(ctx context.Context, desc v1.Descriptor) (_ io.ReadCloser, err error) {
			blob, err = b.openLayer(ctx, desc)
			return blob, err
		}
		return oci.ReadLayer(ctx, open, desc, func(tar io.Reader) error {
			return u.unpack(ctx, b.scanNextInTime(tar, blob, i, u.index, goal))
		})
	})
}
