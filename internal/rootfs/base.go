// Package rootfs looks up paths in an image's layers, and makes layers that add
// files to that image and change nothing else.
//
// [Cache.Base] returns an image's filesystem. [Base.Build] makes rtk's layer for it,
// and [Base.Plan] with [Cache.Pack] makes a layer of other files.
//
// A scan reads a layer once, and has two results. The first is a listing, which has the header
// of every entry and some facts about chosen files. The second is a much smaller index, made
// by unpacking the listing in memory. An index has only the paths that are made of "watched"
// names, which are the file and folder names that look-ups have used or announced. A look-up
// of any other name makes a new index from the listing. Both are cached on disk, and only the
// index is shared with other machines.
package rootfs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	// maxLinks is Linux's limit on the symlinks in one path.
	maxLinks = 40
	// maxDepth is the most folders that a looked-up path may have.
	maxDepth = 128
)

// Base is the merged filesystem of an image. The first look-up scans all its
// layers in parallel. Set the fields before that. A Base is not safe for
// concurrent use.
type Base struct {
	// Shared, if set, is a cache of scans that other machines use too. It is consulted when the
	// local Cache lacks a scan, and it receives the scans that are made here. A scan from it is
	// never written to the local disk cache.
	Shared ScanStore
	// Trust says which earlier scans may be used in place of a download.
	Trust Trust

	cache  *Cache
	layers []*baseLayer // lowest first
	open   oci.Opener
	view   view
	// flat is the index that results from unpacking all layers on top of each other. It is set
	// only when the view is flatView.
	flat *index
	// watched holds the file and folder names that look-ups have used or announced so far. Each
	// new index records the paths that are made of these names.
	watched names
	// wanted are the files whose content the next scan reads.
	wanted *contentFilter
}

// baseLayer is one layer of a Base.
type baseLayer struct {
	desc  v1.Descriptor
	scan  *scan
	index *index // nil until the first look-up
	size  int    // the bytes of memory that the scan took when it was last updated
	// plan is set, in place of desc, for a layer that has not been built.
	plan *Plan
}

// Base returns the filesystem of layers, which are given lowest first. Blobs from
// open are verified against their digests, and open is called concurrently. If
// open is nil, a look-up that cached scans cannot answer fails with [ErrNotCached].
func (c *Cache) Base(layers []v1.Descriptor, open func(context.Context, v1.Descriptor) (io.ReadCloser, error)) *Base {
	b := &Base{cache: c, open: open, view: mergedView, watched: names{}, wanted: newContentFilter()}
	for _, desc := range layers {
		b.layers = append(b.layers, &baseLayer{desc: desc, scan: c.scanOf(desc.Digest)})
	}
	return b
}

// With returns the filesystem that the image would have if a layer for each plan were added on
// top. It does not build those layers, and it reuses the scans of the existing ones.
func (b *Base) With(plans ...*Plan) *Base {
	taller := *b
	taller.layers, taller.watched = slices.Clone(b.layers), names{}
	for _, plan := range plans {
		taller.layers = append(taller.layers, &baseLayer{plan: plan, scan: newScan(v1.Hash{})})
	}
	return &taller
}

// Stat follows p through symlinks, and returns its real path and the entry
// there. The error is ErrMissing or ErrBadPath if p leads nowhere.
func (b *Base) Stat(ctx context.Context, p string) (string, *Entry, error) {
	steps, err := b.Walk(ctx, p)
	if err != nil {
		return "", nil, err
	}
	for _, step := range steps {
		if step.Entry == nil {
			return "", nil, fmt.Errorf("%s: %w", step.Path, ErrMissing)
		}
	}
	last := steps[len(steps)-1]
	return last.Path, last.Entry, nil
}

// Lstat is like Stat, but does not follow a symlink at the end of p.
func (b *Base) Lstat(ctx context.Context, p string) (string, *Entry, error) {
	dir, name := path.Split(p)
	realDir, parent, err := b.Stat(ctx, dir)
	if err != nil {
		return "", nil, err
	} else if !parent.IsDir() {
		return "", nil, fmt.Errorf("%w %s: %s is a file, not a folder", ErrBadPath, p, realDir)
	}
	p = path.Join(realDir, name)
	e, err := b.lookUp(ctx, p)
	if err == nil && e == nil {
		return "", nil, fmt.Errorf("%s: %w", p, ErrMissing)
	}
	return p, e, err
}

// Step is a file or folder that [Base.Walk] passed. Its Entry is nil if the
// image has nothing there.
type Step struct {
	Path  string
	Entry *Entry
}

// Walk resolves p as the kernel would, but does not stop at a missing folder. It returns the
// root and then each file or folder that it passed, leaving out symlinks. The last step is
// where p leads.
func (b *Base) Walk(ctx context.Context, p string) ([]Step, error) {
	b.Expect(p)
	steps := []Step{{Path: "/"}}
	dir, rest := "/", components(p)
	for links := 0; len(rest) > 0; {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		next := path.Join(dir, rest[0])
		rest = rest[1:]
		e, err := b.lookUp(ctx, next)
		switch {
		case err != nil:
			return nil, err
		case e != nil && e.Type == tar.TypeSymlink:
			if links++; links > maxLinks {
				return nil, fmt.Errorf("%w %s: the symlink %s is part of a loop, or past the limit of %d in one path",
					ErrBadPath, p, next, maxLinks)
			}
			b.Expect(e.Link)
			if path.IsAbs(e.Link) {
				dir = "/"
			}
			if len(rest) == 0 && namesAFolder(e.Link) {
				rest = []string{"."} // this last step fails unless the target is a folder
			}
			rest = append(components(e.Link), rest...)
			continue
		case e != nil && !e.IsDir() && len(rest) > 0:
			return nil, fmt.Errorf("%w %s: %s is a file, not a folder", ErrBadPath, p, next)
		}
		dir = next
		steps = append(steps, Step{next, e})
	}
	steps[0].Entry = b.root()
	return steps, nil
}

// namesAFolder reports whether a link's target ends in "/" or ".", which only a
// folder can satisfy.
func namesAFolder(target string) bool {
	last := target[strings.LastIndex(target, "/")+1:]
	return last == "" || last == "."
}

// lookUp returns the entry at p, or nil if there is none. No parent of p may be a symlink. It
// searches from the top layer down, and stops at the first layer that has the path or hides it
// with a whiteout.
func (b *Base) lookUp(ctx context.Context, p string) (*Entry, error) {
	if p == "/" {
		return b.root(), nil
	}
	parts := components(p)
	if len(parts) > maxDepth {
		return nil, fmt.Errorf("%w %.200s: it is over the limit of %d folders deep", ErrBadPath, p, maxDepth)
	}
	indexes, err := b.indexes(ctx, parts)
	var implied *Entry
	for i, hops := len(indexes)-1, 0; err == nil && i >= 0; i-- {
		if !indexes[i].covers(parts) {
			return nil, ErrNotCached
		}
		e, hides := indexes[i].find(parts, b.view == overlayView)
		switch {
		case e == nil:
		case e.Implied && b.view != overlayView:
			implied = e // a lower layer may give it an owner and a mode
		case implied != nil && !e.IsDir():
			folder := *implied
			folder.coversLink = e.Type == tar.TypeSymlink
			return &folder, nil
		case e.Type == tar.TypeLink:
			// The index has resolved hard links to earlier entries of the same layer,
			// so look for this one's target from this layer down.
			if hops++; hops > maxLinks {
				return nil, fmt.Errorf("%w %s: the hard link is part of a loop", ErrBadPath, p)
			}
			parts = cleanComponents(e.Link)
			if len(parts) > maxDepth {
				return nil, nil
			}
			indexes, err = b.indexes(ctx, parts)
			i++
			continue
		default:
			return e, nil
		}
		if hides {
			break
		}
	}
	return implied, err
}

// root returns the entry for "/". A layer's own entry for it counts only where layers
// are unpacked on top of each other, as the vfs driver does. Otherwise it is a default folder.
func (b *Base) root() *Entry {
	if b.flat != nil && b.flat.Root.Entry != nil {
		return b.flat.Root.Entry
	}
	return impliedFolder()
}

// indexes returns the indexes in which to look up a path, lowest layer first, and builds them
// if necessary. The path is given as its components. If the Base cannot download layers, some
// of the indexes may be unable to answer for that path.
func (b *Base) indexes(ctx context.Context, parts []string) ([]*index, error) {
	if b.view != flatView {
		return b.layerIndexes(ctx, parts)
	}
	if !b.flat.covers(parts) {
		b.watched.add(parts)
		flat, err := b.indexAllLayers(ctx)
		if err != nil && !errors.Is(err, ErrNotCached) {
			return nil, err
		}
		b.flat = flat
	}
	return []*index{b.flat}, nil
}
