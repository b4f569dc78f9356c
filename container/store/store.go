// Package store is where images live: a registry, an OCI layout or an archive,
// behind one interface.
//
// A [Client] opens the [Store] that a [Ref] names, and a [Writer] copies an
// [Image] into one. Manifests stay the bytes that they were, and whatever is
// read is checked against its digest.
package store

import (
	"cmp"
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

var (
	// ErrNotFound means that a store lacks a name, manifest or blob.
	ErrNotFound = oci.ErrNotFound
	// ErrCorrupt means that content is truncated or does not match its digest.
	ErrCorrupt = oci.ErrCorrupt
	// ErrDenied means that a registry refused a login, or the lack of one.
	ErrDenied = registry.ErrDenied
)

// Source gives content by descriptor, checked against its digest.
type Source interface {
	Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error)
	// Blob's reader fails before its last byte if the digest is wrong.
	Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error)
}

// Wrapper is a Source that stands before another, such as a cache or a meter.
// A registry can mount what is behind it, and so spare a download and an upload.
type Wrapper interface {
	Source
	// Origin returns the Source that digest is read from, or nil if it is the wrapper's own.
	Origin(digest v1.Hash) Source
}

// Origin returns the Source that holds digest, behind every Wrapper.
func Origin(s Source, digest v1.Hash) Source {
	if w, ok := s.(Wrapper); ok && w.Origin(digest) != nil {
		return Origin(w.Origin(digest), digest)
	}
	return s
}

// Store is one repository, layout or archive. It is safe for concurrent use.
//
// A name is a tag or a digest. In a layout or archive it may also be
// REPOSITORY:TAG, and an image without a name goes by its digest. These show
// the names that they had when opened or last committed.
type Store interface {
	Source
	// Ref is the store's own reference, with its Kind settled.
	Ref() Ref
	Resolve(ctx context.Context, name string) (Image, error)
	// Names lists every name, or fails: a listing is never partial.
	Names(ctx context.Context) ([]string, error)

	PutBlob(ctx context.Context, desc v1.Descriptor, from Source) error
	PutManifest(ctx context.Context, desc v1.Descriptor, raw []byte) error
	// Tag stores and names the top manifest of an image whose parts are there.
	Tag(ctx context.Context, name string, image Image) error
	// Delete removes a manifest and every name of it.
	Delete(ctx context.Context, digest v1.Hash) error
	// Commit publishes, all at once, what Tag and Delete did to a layout or an
	// archive. In a registry they took effect when they were called. After a
	// failure it may be called again.
	Commit(ctx context.Context) error

	Close() error
}

// unwrap returns the Store that s embeds, if s is a Writer or a Selection.
func unwrap(s Store) Store {
	switch s := s.(type) {
	case *Writer:
		return unwrap(s.Store)
	case *Selection:
		return unwrap(s.Store)
	}
	return s
}

// Image is an image or an index, and the way to its content.
type Image struct {
	Descriptor v1.Descriptor
	Source     Source
	// Kind is the kind of store that it comes from.
	Kind Kind
	// Name is REPOSITORY:TAG, a bare tag or empty: as much as is known.
	Name string
	// LegacyID is the config's digest, for an image from a legacy
	// docker-archive. That format has no manifest, so ours is made up.
	LegacyID v1.Hash
}

// ID returns the digest that stands for the image.
func (i Image) ID() v1.Hash { return cmp.Or(i.LegacyID, i.Descriptor.Digest) }
