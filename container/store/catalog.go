package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// catalog is the part of a Store that layouts and archives share: the names
// that it had when opened or last committed, and the changes that await Commit.
type catalog struct {
	ref    Ref
	source Source
	listed atomic.Pointer[listing]
	// spare is the lone unnamed image that was there at first. Another unnamed
	// one replaces it, or reruns would pile them up.
	spare []*entry

	committing sync.Mutex
	mu         sync.Mutex
	pending    []func(*listing)
}

func (c *catalog) open(ref Ref, source Source, entries []entry) {
	c.ref, c.source = Ref{Kind: ref.Kind, Location: ref.Location}, source
	c.listed.Store(newListing(entries))
	c.spare = c.listed.Load().find("")
}

func (c *catalog) Ref() Ref { return c.ref }

func (c *catalog) Names(context.Context) ([]string, error) {
	var names []string
	l := c.listed.Load()
	for _, e := range l.entries {
		if _, isReferrer := e.desc.Annotations[referrerKey]; l.byKey[e.key()][0] == e && !isReferrer {
			names = append(names, cmp.Or(e.name, e.key()))
		}
	}
	return names, nil
}

func (c *catalog) Resolve(ctx context.Context, name string) (Image, error) {
	matches := c.listed.Load().find(name)
	if len(matches) == 0 {
		return Image{}, fmt.Errorf("%s: %w in %s", cmp.Or(name, "an unnamed image"), ErrNotFound, c.ref)
	}
	e := matches[0]
	image := Image{Descriptor: e.desc, Source: c.source}
	if e.legacy != nil {
		var err error
		if image, err = e.legacy(ctx); err != nil {
			return Image{}, fmt.Errorf("read %s: %w", c.ref, err)
		}
	} else if len(matches) > 1 && e.desc.Platform != nil {
		image = c.asIndex(matches)
	}
	image.Kind, image.Name = c.ref.Kind, cmp.Or(e.full, e.name)
	return image, nil
}

// asIndex serves a name that index.json repeats for each platform.
func (c *catalog) asIndex(entries []*entry) Image {
	children := make([]v1.Descriptor, len(entries))
	for i, e := range entries {
		children[i] = oci.Bare(e.desc)
		children[i].Platform = e.desc.Platform
	}
	return madeUp(c.source, types.OCIImageIndex, encodeIndex(children...))
}

func madeUp(base Source, mediaType types.MediaType, manifest []byte) Image {
	desc := oci.Describe(mediaType, manifest)
	return withManifest(Image{Descriptor: desc, Source: base}, manifest)
}

func (c *catalog) Delete(_ context.Context, digest v1.Hash) error {
	c.change(func(l *listing) { l.drop(l.byDigest[digest]) })
	return nil
}

// tag stores an image's top manifest with put, and names it at the next commit.
func (c *catalog) tag(ctx context.Context, put func(context.Context, v1.Descriptor, []byte) error, name string, image Image) error {
	raw, err := image.Source.Manifest(ctx, image.Descriptor)
	if err != nil {
		return err
	} else if err := put(ctx, image.Descriptor, raw); err != nil {
		return err
	}
	e := newEntry(name, image)
	c.change(func(l *listing) {
		if name == "" && len(c.spare) == 1 {
			l.drop(l.byKey[c.spare[0].key()])
		}
		l.put(e)
	})
	return nil
}

func (c *catalog) change(apply func(*listing)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(c.pending, apply)
}

// commit calls publish, if there are changes, with a function that applies them
// to the entries on disk. If publish fails, they await the next commit.
func (c *catalog) commit(publish func(apply func([]entry) []entry) ([]entry, error)) error {
	c.committing.Lock()
	defer c.committing.Unlock()
	c.mu.Lock()
	changes := c.pending
	c.mu.Unlock()
	if len(changes) == 0 {
		return nil
	}
	entries, err := publish(func(onDisk []entry) []entry {
		l := newListing(onDisk)
		for _, apply := range changes {
			apply(l)
		}
		// New entries are sorted, so that the file does not depend on which goroutine came first.
		slices.SortStableFunc(l.entries[len(onDisk):], func(a, b *entry) int { return strings.Compare(a.key(), b.key()) })
		return l.remaining()
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", describePath(c.ref.Location, "standard output"), err)
	}
	c.listed.Store(newListing(entries))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = c.pending[len(changes):]
	return nil
}
