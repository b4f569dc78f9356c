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

// Overlay is a Wrapper that adds some content to its Base.
type Overlay struct {
	Base Source

	added sync.Map // v1.Hash to func() io.Reader
}

// Add makes a manifest or blob available. Each call of open starts it afresh.
func (o *Overlay) Add(digest v1.Hash, open func() io.Reader) { o.added.Store(digest, open) }

// AddBytes is Add for content in memory.
func (o *Overlay) AddBytes(digest v1.Hash, data []byte) {
	o.Add(digest, func() io.Reader { return bytes.NewReader(data) })
}

// Put is AddBytes for new content, whose descriptor it returns.
func (o *Overlay) Put(mediaType types.MediaType, data []byte) v1.Descriptor {
	desc := oci.Describe(mediaType, data)
	o.AddBytes(desc.Digest, data)
	return desc
}

// Added reports whether digest is the overlay's own, and not the base's.
func (o *Overlay) Added(digest v1.Hash) bool {
	_, ok := o.added.Load(digest)
	return ok
}

// Manifest implements Source.
func (o *Overlay) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	if o.Added(desc.Digest) {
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

// Origin implements Wrapper.
func (o *Overlay) Origin(digest v1.Hash) Source {
	if o.Added(digest) {
		return nil
	}
	return o.Base
}

// withManifest returns image with its top manifest in memory.
func withManifest(image Image, raw []byte) Image {
	top := &Overlay{Base: image.Source}
	top.AddBytes(image.Descriptor.Digest, raw)
	image.Source = top
	return image
}
