package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// catalog implements the part of Store that layouts and archives have in common.
// It holds the names as of the last open or Commit, and the changes since then.
type catalog struct {
	ref    Ref
	store  Store // the layout or archive that embeds this catalog
	listed atomic.Pointer[listing]
	// loneUnnamed is the store's only image when it was opened, if that had no name. A
	// new unnamed image replaces it, because otherwise each rerun would add another.
	loneUnnamed []*entry
	subjects    referrerIndex
	// mask holds the permission bits that new files must not have, like a umask. It
	// combines the bits that the store's existing files lack with those that each local
	// source lacks, so that private content stays private.
	mask atomic.Uint32

	committing sync.Mutex
	mu         sync.Mutex
	pending    []change
}

// snapshot is an index.json and its entries.
type snapshot struct {
	index   []byte
	entries []entry
}

func (c *catalog) open(ref Ref, s Store, found snapshot, own mask) {
	c.mask.Store(uint32(own))
	c.ref, c.store = Ref{Kind: ref.Kind, Location: ref.Location}, s
	c.show(found)
	c.loneUnnamed = c.listed.Load().find("")
}

// show replaces the list of entries that Names and Resolve use.
func (c *catalog) show(s snapshot) { c.listed.Store(newListing(bundlePlatforms(s, c.store))) }

func (c *catalog) Ref() Ref { return c.ref }

func (c *catalog) masks(v1.Hash) (all, blob mask) { return mask(c.mask.Load()), 0 }

func (c *catalog) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	return oci.ReadAll(ctx, c.store.Blob, desc, oci.MaxManifestSize)
}

func (c *catalog) Names(context.Context) ([]string, error) {
	var names []string
	l := c.listed.Load()
	for _, e := range l.entries {
		if l.byKey[e.key()][0] == e && !e.hidden {
			names = append(names, cmp.Or(e.name, e.key()))
		}
	}
	return names, nil
}

func (c *catalog) Resolve(ctx context.Context, name string) (Image, error) {
	return c.resolveIn(ctx, c.listed.Load(), name)
}

func (c *catalog) resolveIn(ctx context.Context, l *listing, name string) (Image, error) {
	matches := l.find(name)
	if len(matches) == 0 {
		return Image{}, fmt.Errorf("%s: %w in %s", cmp.Or(name, "an unnamed image"), ErrNotFound, c.ref)
	}
	e := matches[0]
	image := Image{Descriptor: e.desc, Source: c.store}
	if e.synthesize != nil {
		var err error
		if image, err = e.synthesize(ctx); err != nil {
			return Image{}, fmt.Errorf("read %s: %w", c.ref, err)
		}
	} else if len(matches) > 1 && e.desc.Platform != nil {
		image = c.asIndex(matches)
	}
	image.Kind, image.Name = c.ref.Kind, cmp.Or(e.full, e.name)
	return image, nil
}

// asIndex builds an index from entries that have the same name and different platforms.
func (c *catalog) asIndex(entries []*entry) Image {
	children := make([]v1.Descriptor, len(entries))
	for i, e := range entries {
		children[i] = oci.Bare(e.desc)
		children[i].Platform = e.desc.Platform
	}
	return imageInMemory(c.store, types.OCIImageIndex, encodeIndex(children...))
}

// imageInMemory returns an image with the given manifest, whose parts are read from the Source.
func imageInMemory(base Source, mediaType types.MediaType, manifest []byte) Image {
	top := &Overlay{Base: base}
	return Image{Descriptor: top.Put(mediaType, manifest), Source: top}
}

func (c *catalog) Tag(ctx context.Context, image Image, seen Seen, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	if err := c.copyManifest(ctx, image); err != nil {
		return fmt.Errorf("write to %s: %w", c.ref, err)
	}
	var entries []entry
	for _, name := range names {
		entries = append(entries, newEntry(name, image))
	}
	c.changeIf(condition{names, seen, image.Descriptor.Digest}, func(l *listing) {
		for _, e := range entries {
			if e.name == "" && len(c.loneUnnamed) == 1 {
				l.dropOld(c.loneUnnamed[0].key())
			}
			l.put(e)
		}
	})
	return nil
}

func (c *catalog) copyManifest(ctx context.Context, image Image) error {
	raw, err := image.Source.Manifest(ctx, image.Descriptor)
	if err != nil {
		return err
	}
	return c.store.PutManifest(ctx, image.Descriptor, raw)
}

func (c *catalog) Remove(_ context.Context, digest v1.Hash, names ...string) error {
	keys := slices.Clone(names)
	if len(keys) == 0 {
		keys = []string{digest.String()}
	}
	c.changeIf(pointsAt(digest, names), func(l *listing) {
		for _, key := range keys {
			l.drop(l.byKey[canonicalName(key)]...)
		}
	})
	return nil
}

// listing holds the entries of a layout or archive, indexed by name and by digest.
type listing struct {
	entries  []*entry
	byKey    map[string][]*entry
	byDigest map[v1.Hash][]*entry
	dropped  map[*entry]bool
	changed  bool
}

func newListing(entries []entry) *listing {
	l := &listing{byKey: map[string][]*entry{}, byDigest: map[v1.Hash][]*entry{}, dropped: map[*entry]bool{}}
	for i := range entries {
		l.append(&entries[i])
	}
	return l
}

func (l *listing) append(e *entry) {
	key := e.key()
	l.entries, l.byKey[key] = append(l.entries, e), append(l.byKey[key], e)
	l.byDigest[e.desc.Digest] = append(l.byDigest[e.desc.Digest], e)
}

// find returns the entries that have the name. The empty name finds the store's
// only image, if that has no name.
func (l *listing) find(name string) []*entry {
	if digest, err := v1.NewHash(name); err == nil {
		return l.byDigest[digest][:min(1, len(l.byDigest[digest]))]
	} else if name == "" && len(l.entries) == 1 && l.entries[0].name == "" {
		return l.entries
	}
	return l.byKey[canonicalName(name)]
}

// put adds the entry, and drops any other entry with the same name.
func (l *listing) put(e entry) {
	l.drop(l.byKey[e.key()]...)
	e.isNew = true
	l.append(&e)
	l.changed = true
}

func (l *listing) drop(entries ...*entry) {
	for _, e := range entries {
		l.byKey[e.key()] = slices.DeleteFunc(slices.Clone(l.byKey[e.key()]), func(other *entry) bool { return other == e })
		l.dropped[e], l.changed = true, true
	}
}

// dropOld drops an unnamed entry, unless this Commit has just written it.
func (l *listing) dropOld(key string) {
	if old := l.byKey[key]; len(old) > 0 && !old[0].isNew {
		l.drop(old...)
	}
}

func (l *listing) remaining() (entries []entry) {
	for _, e := range l.entries {
		if !l.dropped[e] {
			entries = append(entries, *e)
		}
	}
	return entries
}
