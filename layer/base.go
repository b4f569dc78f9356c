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
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

// maxLinks is Linux's limit on the symlinks in one path.
const maxLinks = 40

var (
	// ErrMissing means that an image has nothing at a path.
	ErrMissing = errors.New("not in the image")
	// ErrBadPath means that a path leads through a file, or round a loop of links.
	ErrBadPath = errors.New("unusable path")
)

// LeadsNowhere reports whether err says that an image has nothing at a path,
// and not that the image could not be read.
func LeadsNowhere(err error) bool { return errors.Is(err, ErrMissing) || errors.Is(err, ErrBadPath) }

// Cache remembers scans and compressed executables, in memory and on disk. It
// is safe for concurrent use, and the zero Cache uses no disk.
type Cache struct {
	Dir string

	scans    flight.Group[string, *index]
	deflated flight.Group[digest.Digest, []byte]
	layers   flight.Group[string, *Layer]
	spooled  flight.Group[string, run]
	contents flight.Group[digest.Digest, []byte]
}

// Entry is a file, folder or link in an image.
type Entry struct {
	Type     byte   // a tar type flag
	Link     string `json:",omitempty"`
	Mode     int64
	UID, GID int
	User     string `json:",omitempty"`
	Group    string `json:",omitempty"`
	ModTime  time.Time
	Xattrs   map[string][]byte `json:",omitempty"`
	// Implied marks a folder that no layer lists, but that has contents.
	Implied bool `json:",omitempty"`

	Digest digest.Digest `json:",omitempty"` // of a regular file
	ELF    *verify.ELF   `json:",omitempty"` // of a program or library
	Text   string        `json:",omitempty"` // of a passwd or group file

	// overLink marks an implied folder above a lower layer's symlink. Overlay
	// filesystems show the folder, and other unpackers keep the link.
	overLink bool
}

// IsDir reports whether e is a folder.
func (e *Entry) IsDir() bool { return e.Type == tar.TypeDir }

// Base is the merged filesystem of an image, read on demand from the top layer
// down. It is not safe for concurrent use.
type Base struct {
	cache   *Cache
	layers  []v1.Descriptor
	open    oci.Opener
	indexes []*index // nil until read
	wanted  index    // the names that the next scan watches
}

// Base returns the filesystem of layers, lowest first. Blobs from open are
// checked against their digests. With no layers, every folder is taken to be
// missing, and so is written as 0755 root.
func (c *Cache) Base(layers []v1.Descriptor, open func(context.Context, v1.Descriptor) (io.ReadCloser, error)) *Base {
	return &Base{cache: c, layers: layers, open: open, indexes: make([]*index, len(layers))}
}

// Expect names paths that will be looked up. It changes no answer, but spares
// a second read of the layers when a path is an unusual one.
func (b *Base) Expect(paths ...string) {
	for _, p := range paths {
		for _, name := range components(p) {
			if name != ".." && !b.wanted.watches(name) {
				// A fresh slice: indexes keep the old one.
				b.wanted.Names = slices.Sorted(slices.Values(append(slices.Clip(b.wanted.Names), name)))
			}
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
	last := step{path: "/", entry: &Entry{Type: tar.TypeDir, Mode: 0o755, Implied: true}}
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
	e, err := b.lstat(ctx, p, len(b.layers)-1)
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
	for links := 0; len(rest) > 0; {
		next := path.Join(dir, rest[0])
		rest = rest[1:]
		e, err := b.lstat(ctx, next, len(b.layers)-1)
		switch {
		case err != nil:
			return nil, err
		case e != nil && e.Type == tar.TypeSymlink:
			if links++; links > maxLinks {
				return nil, fmt.Errorf("%w %s: the symlink %s is part of a loop", ErrBadPath, p, next)
			}
			b.Expect(e.Link)
			if dir, rest = follow(dir, e.Link, rest); len(rest) == 0 {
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

// lstat returns what the layers up to top hold at p, a path without links in
// its parents, or nil. It stops at the first layer that settles it.
func (b *Base) lstat(ctx context.Context, p string, top int) (*Entry, error) {
	if p == "/" {
		return &Entry{Type: tar.TypeDir, Mode: 0o755, Implied: true}, nil
	}
	var implied *Entry
	for i, hops := top, 0; i >= 0; i-- {
		x, err := b.index(ctx, i, p)
		if err != nil {
			return nil, err
		}
		switch e := x.Entries[p]; {
		case e == nil:
		case e.Implied:
			implied = e // its owner and mode are those of a lower layer, if any
		case implied != nil && !e.IsDir():
			over := *implied
			over.overLink = e.Type == tar.TypeSymlink
			return &over, nil
		case e.Type == tar.TypeLink:
			if hops++; hops > maxLinks {
				return nil, fmt.Errorf("%w %s: the hard link is part of a loop", ErrBadPath, p)
			}
			p = path.Clean("/" + e.Link)
			i++ // the target is looked up from this same layer
			continue
		default:
			return e, nil
		}
		if x.hides(p) {
			break
		}
	}
	return implied, nil
}

func (b *Base) index(ctx context.Context, i int, p string) (*index, error) {
	if x := b.indexes[i]; x != nil && x.covers(p) {
		return x, nil
	}
	b.Expect(p)
	x, err := b.cache.scan(ctx, b.open, b.layers[i], b.wanted.Names)
	b.indexes[i] = x
	return x, err
}
