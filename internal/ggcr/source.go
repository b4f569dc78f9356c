// Package ggcr converts between go-containerregistry's images and indexes, and
// content that is read by descriptor, as the rest of this project reads it.
//
// [NewSource] wraps a v1.Image or v1.ImageIndex so that it can be patched.
// [Source.Image] and [Source.Index] convert the patched result back to those types.
package ggcr

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Value is a v1.Image or a v1.ImageIndex.
type Value interface {
	MediaType() (types.MediaType, error)
	RawManifest() ([]byte, error)
}

// Content reads manifests and blobs by their descriptors.
type Content interface {
	Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error)
	Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error)
}

// Source reads the manifests and blobs of a v1.Image or v1.ImageIndex by descriptor.
// It finds one only after the manifest that lists it has been read. It is safe for
// concurrent use.
type Source struct {
	// Root describes the Value's own manifest.
	Root v1.Descriptor

	root    Value
	parents sync.Map // for each entry's digest, the v1.ImageIndex that lists it
	owners  sync.Map // for each config's and layer's digest, the v1.Image that has it
}

// NewSource reads the manifest of an image or an index.
func NewSource(root Value) (*Source, error) {
	if root == nil {
		return nil, errors.New("the base is nil")
	}
	mediaType, err := root.MediaType()
	if err != nil {
		return nil, fmt.Errorf("read the base's media type: %w", err)
	}
	raw, err := root.RawManifest()
	if err != nil {
		return nil, fmt.Errorf("read the base's manifest: %w", err)
	}
	return &Source{Root: oci.Describe(mediaType, raw), root: root}, nil
}

// Manifest implements Content.
func (s *Source) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	value, err := s.value(desc)
	if err != nil {
		return nil, explain(desc, err)
	}
	raw, err := value.RawManifest()
	if err != nil {
		return nil, explain(desc, err)
	}
	if raw, err = io.ReadAll(oci.Verify(ctx, desc, io.NopCloser(bytes.NewReader(raw)))); err != nil {
		return nil, explain(desc, err)
	}
	manifest, err := oci.ParseManifest(desc.MediaType, raw)
	if err != nil {
		return nil, err
	}
	if index, ok := value.(v1.ImageIndex); ok {
		for _, entry := range manifest.Manifests {
			s.parents.LoadOrStore(entry.Digest, index)
		}
	} else {
		for _, blob := range manifest.Blobs() {
			s.owners.LoadOrStore(blob.Digest, value)
		}
	}
	return raw, nil
}

// value returns the v1.Image or v1.ImageIndex within the wrapped base that has the
// given descriptor.
func (s *Source) value(desc v1.Descriptor) (Value, error) {
	if desc.Digest == s.Root.Digest {
		return s.root, nil
	}
	parent, found := s.parents.Load(desc.Digest)
	if !found {
		return nil, oci.ErrNotFound
	} else if desc.MediaType.IsIndex() {
		return parent.(v1.ImageIndex).ImageIndex(desc.Digest)
	} else if desc.MediaType.IsImage() {
		return parent.(v1.ImageIndex).Image(desc.Digest)
	}
	return opaque(parent.(v1.ImageIndex), desc)
}

// opaqueEntry is an entry of an index that is neither an image nor an index.
// go-containerregistry treats such an entry as a layer.
type opaqueEntry struct{ v1.Layer }

func opaque(parent v1.ImageIndex, desc v1.Descriptor) (opaqueEntry, error) {
	index, ok := parent.(interface {
		Layer(v1.Hash) (v1.Layer, error)
	})
	if !ok {
		return opaqueEntry{}, fmt.Errorf("the index cannot return its entry of type %s", desc.MediaType)
	}
	layer, err := index.Layer(desc.Digest)
	return opaqueEntry{layer}, err
}

func (e opaqueEntry) RawManifest() ([]byte, error) {
	r, err := e.Compressed()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, oci.MaxManifestSize))
}

// Blob implements Content.
func (s *Source) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	r, err := s.open(desc)
	if err != nil {
		return nil, explain(desc, err)
	}
	return oci.Verify(ctx, desc, r), nil
}

func (s *Source) open(desc v1.Descriptor) (io.ReadCloser, error) {
	owner, found := s.owners.Load(desc.Digest)
	if !found {
		return nil, oci.ErrNotFound
	}
	image := owner.(v1.Image)
	if desc.MediaType.IsConfig() {
		raw, err := image.RawConfigFile()
		return io.NopCloser(bytes.NewReader(raw)), err
	}
	layer, err := image.LayerByDigest(desc.Digest)
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

// explain names the content in an error, and marks a missing file of a layout as oci.ErrNotFound.
func explain(desc v1.Descriptor, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", oci.ErrNotFound, err)
	}
	return fmt.Errorf("read %s from the base: %w", desc.Digest, err)
}
