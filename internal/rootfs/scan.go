package rootfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Trust says which earlier scans a [Base] may use.
type Trust int8

// The levels of trust, from the most to the least.
const (
	// TrustShared uses any scan, including those of Base.Shared.
	TrustShared Trust = iota
	// TrustDisk uses only the scans that were made on this machine. They are still sent to
	// Base.Shared, where they replace any wrong ones.
	TrustDisk
	// TrustNone uses only the scans that this process made from the layers themselves.
	TrustNone
)

// scan is all that is known about one layer. The Bases of a Cache share it.
type scan struct {
	layer v1.Hash
	size  int // in memory; the Cache's lock guards it

	// busy is the lock for the fields below. It is held during a download, so that a second
	// Base waits for the result and does not download the layer too.
	busy    *semaphore.Weighted
	listing *listing // nil if only a cached index has been needed
	index   *index
}

func newScan(layer v1.Hash) *scan { return &scan{layer: layer, busy: semaphore.NewWeighted(1)} }

// layerIndexes returns an index for each layer, lowest first. If some of them cannot answer
// for the given path, it first loads or rebuilds those, in parallel.
func (b *Base) layerIndexes(ctx context.Context, parts []string) ([]*index, error) {
	stale := slices.DeleteFunc(slices.Clone(b.layers), func(l *baseLayer) bool { return l.index.covers(parts) })
	if len(stale) > 0 {
		b.watched.add(parts)
		err := b.update(ctx, stale, func(ctx context.Context, l *baseLayer) error { return b.loadIndex(ctx, l, parts) })
		if err != nil {
			return nil, err
		}
	}
	indexes := make([]*index, len(b.layers))
	for i, l := range b.layers {
		indexes[i] = l.index
	}
	return indexes, nil
}

// update calls a function for each of the layers in parallel, with that layer's scan locked.
// Afterwards it checks the scans' memory against the limits. The largest layers start first,
// because they take longest.
func (b *Base) update(ctx context.Context, layers []*baseLayer, work func(context.Context, *baseLayer) error) error {
	slices.SortStableFunc(layers, func(x, y *baseLayer) int { return cmp.Compare(y.desc.Size, x.desc.Size) })
	var total atomic.Int64
	for _, l := range b.layers {
		total.Add(int64(l.size))
	}
	updateOne := func(ctx context.Context, l *baseLayer) error {
		release, err := reserve(ctx, l.scan.busy, 1)
		if err != nil {
			return err
		}
		defer release()
		if err := work(ctx, l); err != nil {
			return err
		}
		before := l.size
		l.size = l.scan.index.footprint() + l.scan.listing.footprint()
		b.cache.resize(l.scan, l.size)
		if total.Add(int64(l.size-before)) > maxImageSize {
			return fmt.Errorf("the image's paths that matter to rtk take over %d MiB to record, which is the limit", maxImageSize>>20)
		}
		return nil
	}

	slots := semaphore.NewWeighted(imageDownloads)
	group, ctx := errgroup.WithContext(ctx)
	for _, l := range layers {
		release, err := reserve(ctx, slots, downloadCost(l.desc))
		if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		group.Go(func() error {
			defer release()
			return updateOne(ctx, l)
		})
	}
	return group.Wait()
}

// loadIndex finds an index of a layer that can answer for the given path. It tries memory, the
// disk cache and the shared cache, as far as b.Trust allows, and downloads the layer as a last
// resort. If the Base cannot download, the layer may be left without an index.
func (b *Base) loadIndex(ctx context.Context, l *baseLayer, parts []string) error {
	s, known := l.scan, names{}
	// adopt uses a cached index if it is trusted and can answer for the path. Even if not, the
	// names that it records are carried into the next index. Otherwise two images that share
	// the layer but need different paths would keep replacing each other's index.
	adopt := func(x *index) bool {
		if x == nil {
			return false
		}
		maps.Copy(known, x.Watched)
		if x.trust < b.Trust || x.sharedBy != nil && x.sharedBy != b.Shared || !x.covers(parts) {
			return false
		}
		s.index, l.index = x, x
		b.share(ctx, l)
		return true
	}
	if adopt(s.index) || !b.hasListing(s) && adopt(b.indexOnDisk(l)) {
		return nil
	}
	if !b.recallListing(l) && b.Trust == TrustShared && adopt(b.sharedIndex(ctx, l)) {
		return nil
	}
	err := b.loadListing(ctx, l)
	if errors.Is(err, ErrNotCached) {
		return nil
	} else if err != nil {
		return err
	}
	return b.reindex(ctx, l, known)
}

// reindex makes a layer's index from its listing, and stores it in the caches. Besides the
// names that this Base watches, the index records those that earlier indexes had, unless there
// are very many.
func (b *Base) reindex(ctx context.Context, l *baseLayer, known names) error {
	const maxKnownNames = 1000
	watched := maps.Clone(b.watched)
	if len(known) <= maxKnownNames {
		maps.Copy(watched, known)
	}
	x, err := b.cache.makeIndex(ctx, watched, []listedLayer{{l.scan, l.scan.listing}}, false)
	if err != nil {
		return err
	}
	x.trust = l.scan.listing.trust
	l.scan.index, l.index = x, x
	if b.usesDisk(l) {
		b.cache.store(indexKey(indexFormat, l.desc), x.encode())
	}
	b.share(ctx, l)
	return nil
}

func (b *Base) hasListing(s *scan) bool { return s.listing != nil && s.listing.trust >= b.Trust }

func (b *Base) usesDisk(l *baseLayer) bool {
	return b.cache.Dir != "" && b.Trust <= TrustDisk && l.plan == nil
}

// recallListing reports whether a layer's listing is in memory, or could be
// loaded from the disk cache.
func (b *Base) recallListing(l *baseLayer) bool {
	if !b.hasListing(l.scan) && b.usesDisk(l) {
		if data, ok := cache.Dir(b.cache.Dir).Get(cache.Scans, indexKey(listingFormat, l.desc)); ok {
			l.scan.listing = decodeListing(data)
		}
	}
	return b.hasListing(l.scan)
}

// loadListing gives a layer its listing, and downloads the layer if no cache has one.
func (b *Base) loadListing(ctx context.Context, l *baseLayer) error {
	if b.recallListing(l) {
		return nil
	}
	return b.relist(ctx, l, nil)
}

// relist reads a layer again, including the content of the required files, and caches the new listing.
func (b *Base) relist(ctx context.Context, l *baseLayer, required map[int]depth) error {
	made, err := b.list(ctx, l, required)
	if err != nil {
		return err
	}
	if l.scan.listing = made; b.usesDisk(l) {
		b.cache.store(indexKey(listingFormat, l.desc), made.encode())
	}
	return nil
}

// store writes to the disk cache, unless data is nil. A failure only costs time.
func (c *Cache) store(key string, data []byte) {
	if data != nil {
		_ = cache.Dir(c.Dir).Put(cache.Scans, key, data)
	}
}

// listedLayer is a layer's scan, and the listing that it had at one time.
type listedLayer struct {
	scan    *scan
	listing *listing
}

// listings returns the listings of some layers, in their order.
func (b *Base) listings(ctx context.Context, layers []*baseLayer) ([]listedLayer, error) {
	listed := make([]listedLayer, len(layers))
	return listed, b.update(ctx, slices.Clone(layers), func(ctx context.Context, l *baseLayer) error {
		err := b.loadListing(ctx, l)
		listed[slices.Index(layers, l)] = listedLayer{l.scan, l.scan.listing}
		return err
	})
}

// makeIndex unpacks listings into one index. With flat, each is unpacked over the
// one before. It starts again whenever a link leads to a name that was not watched.
func (c *Cache) makeIndex(ctx context.Context, watched names, layers []listedLayer, flat bool) (*index, error) {
	var size int64
	for _, l := range layers {
		size += l.listing.PlainSize
	}
	release, err := reserve(ctx, c.init().indexing, min(size, indexingBudget))
	if err != nil {
		return nil, err
	}
	defer release()
	for range maxLinks + 2 {
		u := newUnpacker(watched)
		for i, l := range layers {
			if flat {
				u.layer = i + 1
			}
			if err := u.unpack(ctx, l); err != nil {
				return nil, fmt.Errorf("read layer %s: %w", cmp.Or(oci.Short(l.scan.layer), "of the added files"), err)
			}
		}
		if len(u.missed) == 0 {
			return u.finish(), nil
		}
		maps.Copy(watched, u.missed)
	}
	return nil, fmt.Errorf("a layer has entries behind over %d links, which is the limit", maxLinks)
}
