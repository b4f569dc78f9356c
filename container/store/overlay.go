package store

import (
	"bytes"
	"context"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Overlay is a Source that adds generated manifests and blobs to those of its Base.
type Overlay struct {
	Base Source

	added sync.Map // maps each v1.Hash to a func() io.Reader
}

// Add adds a manifest or blob. Each call of open must return a reader from its start.
func (o *Overlay) Add(digest v1.Hash, open func() io.Reader) { o.added.Store(digest, open) }

// AddBytes is Add for content in memory.
func (o *Overlay) AddBytes(digest v1.Hash, data []byte) {
	o.Add(digest, func() io.Reader { return bytes.NewReader(data) })
}

// Put adds content that is in memory, and returns its descriptor.
func (o *Overlay) Put(mediaType types.MediaType, data []byte) v1.Descriptor {
	desc := oci.Describe(mediaType, data)
	o.AddBytes(desc.Digest, data)
	return desc
}

// holds reports whether the digest was added to this Overlay.
func (o *Overlay) holds(digest v1.Hash) bool {
	_, ok := o.added.Load(digest)
	return ok
}

// Manifest implements Source.
func (o *Overlay) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	if o.holds(desc.Digest) {
		return oci.ReadAll(ctx, o.Blob, desc, oci.MaxManifestSize)
	}
	return o.Base.Manifest(ctx, desc)
}

// Blob implements Source.
func (o *Overlay) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if open, ok := o.added.Load(desc.Digest); ok {
		return oci.Verify(ctx, desc, io.NopCloser(open.(func() io.Reader)())), nil
	}
	return o.Base.Blob(ctx, desc)
}

func (o *Overlay) origin(digest v1.Hash) Source {
	if o.holds(digest) {
		return nil
	}
	return o.Base
}

// withManifest returns a copy of the image that reads its top manifest from the given bytes.
func withManifest(image Image, raw []byte) Image {
	top := &Overlay{Base: image.Source}
	top.AddBytes(image.Descriptor.Digest, raw)
	image.Source = top
	return image
}
