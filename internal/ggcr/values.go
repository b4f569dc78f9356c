package ggcr

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Image returns a patched image as a v1.Image. Unchanged parts are the base's own
// objects, and new parts are read from the given Content. That Content must be local,
// because go-containerregistry's methods take no context with which to cancel a
// download.
func (s *Source) Image(generated Content, desc v1.Descriptor) (v1.Image, error) {
	own, _ := s.value(desc)
	if image, ok := own.(v1.Image); ok {
		return image, nil
	}
	doc, err := s.readDocument(generated, desc)
	if err != nil {
		return nil, err
	}
	config, err := doc.manifest.ReadConfig(context.Background(), oci.ConfigReader(generated.Blob))
	return &image{doc, config}, err
}

// Index is like [Source.Image], for an index.
func (s *Source) Index(generated Content, desc v1.Descriptor) (v1.ImageIndex, error) {
	own, _ := s.value(desc)
	if index, ok := own.(v1.ImageIndex); ok {
		return index, nil
	}
	doc, err := s.readDocument(generated, desc)
	return &index{doc}, err
}

// document is a generated manifest, with the methods that images and indexes share.
type document struct {
	source    *Source
	generated Content
	desc      v1.Descriptor
	manifest  *oci.Manifest
}

func (s *Source) readDocument(generated Content, desc v1.Descriptor) (document, error) {
	manifest, err := oci.ReadManifest(context.Background(), generated.Manifest, desc)
	return document{s, generated, desc, manifest}, err
}

func (d document) MediaType() (types.MediaType, error) { return d.manifest.MediaType, nil }
func (d document) Digest() (v1.Hash, error)            { return d.desc.Digest, nil }
func (d document) Size() (int64, error)                { return d.desc.Size, nil }
func (d document) RawManifest() ([]byte, error)        { return slices.Clone(d.manifest.Raw), nil }

// index implements v1.ImageIndex.
type index struct{ document }

func (i *index) IndexManifest() (*v1.IndexManifest, error) {
	return v1.ParseIndexManifest(bytes.NewReader(i.manifest.Raw))
}

func (i *index) Image(digest v1.Hash) (v1.Image, error) {
	entry, err := i.entry(digest)
	if err != nil {
		return nil, err
	} else if !entry.MediaType.IsImage() {
		return nil, fmt.Errorf("%s has the type %s, and is not an image", digest, entry.MediaType)
	}
	return i.source.Image(i.generated, entry)
}

func (i *index) ImageIndex(digest v1.Hash) (v1.ImageIndex, error) {
	entry, err := i.entry(digest)
	if err != nil {
		return nil, err
	} else if !entry.MediaType.IsIndex() {
		return nil, fmt.Errorf("%s has the type %s, and is not an index", digest, entry.MediaType)
	}
	return i.source.Index(i.generated, entry)
}

// Layer returns an entry that is neither an image nor an index. remote.WriteIndex looks for this method.
func (i *index) Layer(digest v1.Hash) (v1.Layer, error) {
	entry, err := i.entry(digest)
	if err != nil {
		return nil, err
	}
	value, err := i.source.value(entry)
	if other, ok := value.(opaqueEntry); ok {
		return other.Layer, err
	}
	return nil, fmt.Errorf("%s has the type %s, and is not a layer", digest, entry.MediaType)
}

func (i *index) entry(digest v1.Hash) (v1.Descriptor, error) {
	for _, entry := range i.manifest.Manifests {
		if entry.Digest == digest {
			return entry, nil
		}
	}
	return v1.Descriptor{}, fmt.Errorf("the index has no entry %s: %w", digest, oci.ErrNotFound)
}

// image implements v1.Image.
type image struct {
	document
	config *oci.Config
}

func (i *image) Manifest() (*v1.Manifest, error)     { return partial.Manifest(i) }
func (i *image) ConfigName() (v1.Hash, error)        { return i.manifest.Config.Digest, nil }
func (i *image) ConfigFile() (*v1.ConfigFile, error) { return partial.ConfigFile(i) }
func (i *image) RawConfigFile() ([]byte, error)      { return slices.Clone(i.config.Raw), nil }

func (i *image) Layers() (layers []v1.Layer, err error) {
	layers = make([]v1.Layer, len(i.manifest.Layers))
	for position := range layers {
		if layers[position], err = i.layerAt(position); err != nil {
			return nil, err
		}
	}
	return layers, nil
}

func (i *image) LayerByDigest(digest v1.Hash) (v1.Layer, error) {
	if digest == i.manifest.Config.Digest {
		return partial.ConfigLayer(i)
	}
	return i.layerAt(slices.IndexFunc(i.manifest.Layers, func(l v1.Descriptor) bool { return l.Digest == digest }))
}

func (i *image) LayerByDiffID(diffID v1.Hash) (v1.Layer, error) {
	return i.layerAt(slices.Index(i.config.RootFS.DiffIDs, diffID))
}

// layerAt returns the layer at a position in the manifest. remote.Write mounts a
// layer only if it has the type that package remote gave it, so that type is kept.
func (i *image) layerAt(position int) (v1.Layer, error) {
	if position < 0 {
		return nil, fmt.Errorf("the image has no such layer: %w", oci.ErrNotFound)
	}
	desc := i.manifest.Layers[position]
	layer, err := partial.CompressedToLayer(describedLayer{i.generated, desc, i.config.RootFS.DiffIDs[position]})
	owner, isBases := i.source.owners.Load(desc.Digest)
	if err != nil || !isBases {
		return layer, err
	}
	own, err := owner.(v1.Image).LayerByDigest(desc.Digest)
	if err != nil {
		return nil, err
	} else if mediaType, _ := own.MediaType(); mediaType == desc.MediaType {
		return own, nil
	} else if mountable, ok := own.(*remote.MountableLayer); ok {
		return &remote.MountableLayer{Layer: layer, Reference: mountable.Reference}, nil
	}
	return layer, nil // the twin gives it another media type
}

// describedLayer is a layer as a generated manifest and config describe it.
type describedLayer struct {
	content Content
	desc    v1.Descriptor
	diffID  v1.Hash
}

func (l describedLayer) Digest() (v1.Hash, error)            { return l.desc.Digest, nil }
func (l describedLayer) DiffID() (v1.Hash, error)            { return l.diffID, nil }
func (l describedLayer) Size() (int64, error)                { return l.desc.Size, nil }
func (l describedLayer) MediaType() (types.MediaType, error) { return l.desc.MediaType, nil }
func (l describedLayer) Descriptor() (*v1.Descriptor, error) { return &l.desc, nil }

func (l describedLayer) Compressed() (io.ReadCloser, error) {
	return l.content.Blob(context.Background(), l.desc)
}
