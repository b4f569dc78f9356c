// Package layer makes the layer that adds rtk to a base image.
//
// No fixed layer suits every base: a folder entry resets the folder's owner
// and mode, and replaces a symlink. So a [Base] learns what the image holds
// along rtk's path, reading as few layers as it can, and [Base.Build] repeats
// exactly that around the executable.
package layer

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	// maxLinks is Linux's limit on the symlinks in one path.
	maxLinks = 40
	// maxDepth bounds the folders in a path that is looked up.
	maxDepth = 128
)

var (
	// ErrMissing means that an image has nothing at a path.
	ErrMissing = errors.New("not in the image")
	// ErrBadPath means that a path leads through a file, or round a loop of links.
	ErrBadPath = errors.New("unusable path")
)

// LeadsNowhere reports whether err says that an image has nothing at a path,
// and not that the image could not be read.
func LeadsNowhere(err error) bool { return errors.Is(err, ErrMissing) || errors.Is(err, ErrBadPath) }

// Base is the merged filesystem of an image, read on demand from the top layer
// down. It is not safe for concurrent use.
type Base struct {
	cache   *Cache
	layers  []v1.Descriptor
	open    oci.Opener
	view    View
	indexes []*index // nil until read; in the flatView view, one for all the layers
	ahead   *readAhead
	goal    []string // the path being looked up
	*interest
}

// interest is what the views of one Base have in common.
type interest struct {
	wanted names      // what the next scan watches
	frozen *watchlist // wanted, or nil if that has grown
	held   int        // the size of the indexes
}

// Base returns the filesystem of layers, lowest first. Blobs from open are
// checked against their digests. With no layers, every folder is taken to be
// missing, and so is written as 0755 root.
func (c *Cache) Base(layers []v1.Descriptor, open func(context.Context, v1.Descriptor) (io.ReadCloser, error)) *Base {
	return &Base{
		cache: c, layers: layers, open: open, view: Merged,
		indexes: make([]*index, len(layers)), interest: &interest{wanted: names{}},
	}
}

// slice returns the filesystem of some of b's layers, which shares their scans.
func (b *Base) slice(from, to int) *Base {
	part := *b
	part.layers, part.indexes, part.ahead = b.layers[from:to], b.indexes[from:to], nil
	return &part
}

// Expect names paths that will be looked up. It changes no answer, but spares
// a second read of the layers when a path is an unusual one.
func (b *Base) Expect(paths ...string) {
	for _, p := range paths {
		if b.wanted.add(components(p)) {
			b.frozen = nil
		}
	}
}

// Stat follows p through symlinks, and returns its real path and what is
// there. The error is ErrMissing or ErrBadPath if p leads nowhere.
func (b *Base) Stat(ctx context.Context, p string) (string, *Entry, error) {
	steps, err := b.walk(ctx, p)
	if err != nil {
		return "", nil, err
	}
	last := step{path: "/", entry: impliedFolder()}
	for _, last = range steps {
		if last.entry == nil {
			return "", nil, fmt.Errorf("%s: %w", last.path, ErrMissing)
		}
	}
	return last.path, last.entry, nil
}

// Lstat is Stat, except that it does not follow a symlink at the end of p.
func (b *Base) Lstat(ctx context.Context, p string) (string, *Entry, error) {
	dir, name := path.Split(p)
	realDir, parent, err := b.Stat(ctx, dir)
	if err != nil {
		return "", nil, err
	} else if !parent.IsDir() {
		return "", nil, fmt.Errorf("%w %s: %s is a file, not a folder", ErrBadPath, p, realDir)
	}
	p = path.Join(realDir, name)
	e, err := b.lstat(ctx, p)
	if err == nil && e == nil {
		return "", nil, fmt.Errorf("%s: %w", p, ErrMissing)
	}
	return p, e, err
}

// step is a place that a walk went through. Its entry is nil if it is missing.
type step struct {
	path  string
	entry *Entry
}

// walk resolves p as the kernel would, but goes on through missing folders. It
// returns every place visited other than links, and the destination last.
func (b *Base) walk(ctx context.Context, p string) ([]step, error) {
	var steps []step
	b.Expect(p)
	dir, rest := "/", components(p)
	b.goal = rest
	for links := 0; len(rest) > 0; {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		next := path.Join(dir, rest[0])
		rest = rest[1:]
		e, err := b.lstat(ctx, next)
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
			if rest = append(components(e.Link), rest...); len(rest) == 0 {
				rest = []string{"."} // the link names a folder that we are in: visit it
			}
			continue
		case e != nil && !e.IsDir() && len(rest) > 0:
			return nil, fmt.Errorf("%w %s: %s is a file, not a folder", ErrBadPath, p, next)
		}
		dir = next
		steps = append(steps, step{next, e})
	}
	return steps, nil
}

// lstat returns what the layers hold at p, a path without links in
// its parents, or nil. It stops at the first layer that settles it.
func (b *Base) lstat(ctx context.Context, p string) (*Entry, error) {
	if p == "/" {
		return b.root(), nil
	}
	parts := components(p)
	if len(parts) > maxDepth {
		return nil, fmt.Errorf("%w %.200s: it is over the limit of %d folders deep", ErrBadPath, p, maxDepth)
	}
	var implied *Entry
	for i, hops := len(b.indexes)-1, 0; i >= 0; i-- {
		x, err := b.index(ctx, i, parts)
		if err != nil {
			return nil, err
		}
		e, hides := x.find(parts, b.view == overlayView)
		switch {
		case e == nil:
		case e.Implied && b.view != overlayView:
			implied = e // its owner and mode are those of a lower layer, if any
		case implied != nil && !e.IsDir():
			over := *implied
			over.overLink = e.Type == tar.TypeSymlink
			return &over, nil
		case e.Type == tar.TypeLink:
			if hops++; hops > maxLinks {
				return nil, fmt.Errorf("%w %s: the hard link is part of a loop", ErrBadPath, p)
			}
			// A scan that watches the target resolves the link. If that one did, the
			// target is a lower layer's.
			target := cleanComponents(e.Link)
			if x.watched.covers(target) {
				parts = target
			} else if _, err := b.index(ctx, i, target); err != nil {
				return nil, err
			}
			i++
			continue
		default:
			return e, nil
		}
		if hides {
			break
		}
	}
	return implied, nil
}

// root returns the root folder, as far as the layers have been read.
func (b *Base) root() *Entry {
	if b.view == flatView && b.indexes[0] != nil && b.indexes[0].Root.Entry != nil {
		return b.indexes[0].Root.Entry
	}
	return impliedFolder()
}

// index returns an index of layer i that covers the path of these components.
func (b *Base) index(ctx context.Context, i int, parts []string) (x *index, err error) {
	old := b.indexes[i]
	if old != nil && old.watched.covers(parts) {
		return old, nil
	}
	if b.wanted.add(parts) || b.frozen == nil {
		b.frozen = b.wanted.freeze()
	}
	if b.view == flatView {
		x, err = b.replay(ctx, b.frozen)
	} else if x, err = b.load(ctx, i, b.frozen, b.goal); err == nil {
		b.cache.share(b.layers[i], x)
	}
	if err != nil {
		return nil, err
	}
	if old != nil {
		b.held -= old.size
	}
	b.indexes[i] = x
	if b.held += x.size; b.held > maxHeldSize {
		return nil, fmt.Errorf("the image's paths that bear on rtk take over %d MiB to record, which is the limit", maxHeldSize>>20)
	}
	return x, nil
}
