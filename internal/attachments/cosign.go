package attachments

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

func writeCosignTag(ctx context.Context, w *store.Writer, a Attachment) error {
	image, seen, err := cosignTagUpdate(ctx, w, a)
	if err != nil || image == nil {
		return err
	}
	return w.WriteIf(ctx, *image, store.Seen{a.Tag: seen}, a.Tag)
}

// cosignTagUpdate returns the manifest to write under the attachment's tag, and
// the digest that the tag has now. The manifest is nil if nothing is missing.
func cosignTagUpdate(ctx context.Context, w *store.Writer, a Attachment) (*store.Image, v1.Hash, error) {
	old, err := w.Resolve(ctx, a.Tag)
	if errors.Is(err, store.ErrNotFound) {
		return &a.Image, v1.Hash{}, nil
	} else if err != nil {
		return nil, v1.Hash{}, err
	}
	seen := old.Descriptor.Digest
	if seen == a.Descriptor.Digest {
		if intact, err := isIntact(ctx, old.Source, old.Descriptor); err != nil || intact {
			return nil, seen, err
		}
	}
	if seen == a.Descriptor.Digest || strings.HasSuffix(a.Tag, sbomSuffix) {
		return &a.Image, seen, nil
	}
	have, lost, err := readStored(ctx, old.Source, old.Descriptor)
	if err != nil {
		return nil, seen, err
	} else if have == nil {
		return &a.Image, seen, nil
	}
	merged, err := mergeCosign(ctx, a, old.Source, have, lost)
	return merged, seen, err
}

// mergeCosign returns a manifest with the layers of both the attachment and the
// destination's manifest, or nil if the latter has them all and has lost no blob.
// Cosign stores each signature or attestation as one layer with its annotations.
// A layer whose blob neither store has is left out, as no registry would accept it.
func mergeCosign(ctx context.Context, a Attachment, dst store.Source, have *oci.Manifest, lost map[v1.Hash]bool) (*store.Image, error) {
	want, err := oci.ReadManifest(ctx, a.Source.Manifest, a.Descriptor)
	switch {
	case err != nil:
		return nil, err
	case have.Config == nil || want.Config == nil:
		return nil, fmt.Errorf("%s is an index in one of the stores, so the two cannot be merged; "+
			"delete it in the destination to replace it", a.Tag)
	case len(layersNotIn(want, have)) == 0 && len(lost) == 0:
		return nil, nil
	}

	source, layers := &store.Overlay{Base: a.Source}, slices.Clone(want.Layers)
	for _, layer := range layersNotIn(have, want) {
		inSource := slices.ContainsFunc(want.Layers, func(l v1.Descriptor) bool { return l.Digest == layer.Digest })
		if !inSource && lost[layer.Digest] {
			continue
		} else if !inSource {
			data, err := oci.ReadAll(ctx, dst.Blob, layer, oci.MaxConfigSize)
			if err != nil {
				return nil, err
			}
			source.AddBytes(layer.Digest, data)
		}
		layers = append(layers, layer)
	}
	if len(layers) == len(want.Layers) {
		return &a.Image, nil
	}
	config := v1.ConfigFile{RootFS: v1.RootFS{Type: "layers"}}
	for _, layer := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest)
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: want.MediaType, Layers: layers}
	manifest.Config = source.Put(want.Config.MediaType, rawjson.Encode(config))
	return &store.Image{Descriptor: source.Put(manifest.MediaType, rawjson.Encode(manifest)), Source: source}, nil
}

// layersNotIn returns the layers of the first manifest that the second lacks.
func layersNotIn(m, other *oci.Manifest) []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Layers), func(layer v1.Descriptor) bool {
		return slices.ContainsFunc(other.Layers, func(o v1.Descriptor) bool {
			return o.Digest == layer.Digest && maps.Equal(o.Annotations, layer.Annotations)
		})
	})
}
