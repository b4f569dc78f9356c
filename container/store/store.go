// Package store reads and writes container images in registries, OCI layouts and
// archives, through one interface.
//
// To read an image, parse its reference with [ParseRef] and pass that to
// [Client.Select]. To write one, open a [Store] with [Client.Destination], copy
// the [Image] with a [Writer], and call Commit on the store.
//
// Manifests are copied byte for byte, so digests do not change, and everything
// that is read is verified against its digest. Errors wrap one of this
// package's Err values, such as [ErrNotFound] or [ErrDenied], where one applies.
package store

import (
	"cmp"
	"context"
	"errors"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

var (
	// ErrNotFound means that a name, a manifest, a blob or the store itself does not exist.
	ErrNotFound = oci.ErrNotFound
	// ErrCorrupt means that content is truncated or does not match its digest.
	ErrCorrupt = oci.ErrCorrupt
	// ErrDenied means that a registry refused a login, or the lack of one.
	ErrDenied = registry.ErrDenied
	// ErrConflict means that a name was left alone, because another writer changed
	// it after the caller had looked it up. The error is a *ConflictError.
	ErrConflict = errors.New("was changed by another writer")
	// ErrIncomplete accompanies a list of names that the registry may have cut short.
	ErrIncomplete = registry.ErrIncomplete
	// ErrOccupied means that the file at an archive's destination was kept, because it
	// holds something besides readable images. See Options.Overwrite.
	ErrOccupied = errors.New("the file was kept")
	// ErrAmbiguous means that one image was needed, and a reference selects several.
	ErrAmbiguous = errors.New("has several")
)

// Source reads manifests and blobs, and verifies them against their descriptors.
type Source interface {
	// Manifest returns a manifest or an index, exactly as it is stored.
	Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error)
	// Blob returns a reader that fails before its last byte if the digest is wrong.
	Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error)
}

// wrapper is a Source that passes reads on to another Source. Looking behind it
// shows which repository holds a blob, so that a registry can mount the blob.
type wrapper interface {
	// origin returns the Source that the digest is read from, or nil if the
	// wrapper holds that content itself.
	origin(digest v1.Hash) Source
}

// originOf returns the Source that really holds the digest, behind any wrappers.
func originOf(s Source, digest v1.Hash) Source {
	if w, ok := s.(wrapper); ok && w.origin(digest) != nil {
		return originOf(w.origin(digest), digest)
	}
	return s
}

// Store is one repository, layout or archive, as opened by a [Client]. It is safe
// for concurrent use. Use a [Writer] to copy whole images into it.
//
// A name is a tag or a digest. In a layout or archive it may also be
// REPOSITORY:TAG, and an image without a name is named by its digest. A layout or
// archive shows the names that it had when it was opened or last committed.
type Store interface {
	Source
	// Ref returns the store's reference. Its Kind is never Detect.
	Ref() Ref
	// Resolve returns the image that has the name.
	Resolve(ctx context.Context, name string) (Image, error)
	// Names lists the names in the store. If a registry may have left some out, it
	// returns those that it got together with ErrIncomplete.
	Names(ctx context.Context) ([]string, error)
	// Referrers lists the manifests whose subject is the given digest. If
	// artifactType is not empty, it lists only those of that type.
	Referrers(ctx context.Context, subject v1.Hash, artifactType string) ([]v1.Descriptor, error)

	// PutBlob copies a blob from another Source, unless the store has it.
	PutBlob(ctx context.Context, desc v1.Descriptor, from Source) error
	// PutManifest stores a manifest without giving it a name.
	PutManifest(ctx context.Context, desc v1.Descriptor, raw []byte) error
	// PutReferrers stores manifests whose blobs are already there, so that
	// Referrers lists them for the subject by their descriptors.
	PutReferrers(ctx context.Context, subject v1.Hash, referrers ...Image) error
	// Tag stores the top manifest of an image whose parts are already there, and
	// gives it the names. If a name in seen has moved to another image since the
	// caller looked, Tag writes none of them and the error is ErrConflict.
	//
	// A layout or archive checks this in Commit, under its lock. A registry has no
	// lock, so it is asked just before the write, and a writer that comes between
	// those two requests goes unnoticed.
	Tag(ctx context.Context, image Image, seen Seen, names ...string) error
	// Remove takes the names off the manifest with that digest. If one of them has
	// moved to another image, the error is ErrConflict, as for Tag.
	//
	// A layout or archive keeps the manifest's other names, and removes its unnamed
	// entry if no name is given. A registry deletes the manifest with every tag
	// that it has, so the caller must know that it has no others.
	Remove(ctx context.Context, digest v1.Hash, names ...string) error
	// Commit publishes the changes to a layout or archive, all at once, and may be
	// called again if it fails. In a registry, each change took effect at once.
	Commit(ctx context.Context) error

	// Close releases the store's open files. Changes that were not committed are lost.
	Close() error
}

// Image is an image or an index, with the Source that its content is read from.
type Image struct {
	Descriptor v1.Descriptor
	Source     Source
	// Kind is the kind of store that the image comes from.
	Kind Kind
	// Name is REPOSITORY:TAG, or only the tag if the repository is unknown. It may be empty.
	Name string
	// LegacyID is the config's digest, and is set only for an image from a legacy
	// docker-archive. That format has no manifest, so Descriptor is of a generated one.
	LegacyID v1.Hash
}

// ID returns the digest that identifies the image: its LegacyID if it has one,
// and otherwise the digest of its manifest.
func (i Image) ID() v1.Hash { return cmp.Or(i.LegacyID, i.Descriptor.Digest) }

// IsGenerated reports whether the manifest or blob with that digest was made by
// this process and added through an [Overlay], so that no store holds it yet.
func (i Image) IsGenerated(digest v1.Hash) bool {
	overlay, ok := originOf(i.Source, digest).(*Overlay)
	return ok && overlay.holds(digest)
}
