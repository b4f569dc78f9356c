package attachments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// Missing returns the attachments that the destination lacks, which are the ones
// that Copy would write.
func Missing(ctx context.Context, w *store.Writer, attachments []Attachment) ([]Attachment, error) {
	var listed flight.Group[v1.Hash, []v1.Descriptor]
	lacking, err := flight.Map(ctx, attachments, parallelLookups, func(ctx context.Context, a Attachment) (bool, error) {
		if a.Tag != "" {
			image, _, err := cosignTagUpdate(ctx, w, a)
			return image != nil, err
		}
		have, err := listed.Do(ctx, a.Subject, func() ([]v1.Descriptor, error) { return w.Referrers(ctx, a.Subject, "") })
		if err != nil || slices.ContainsFunc(have, func(d v1.Descriptor) bool { return d.Digest == a.Descriptor.Digest }) {
			return false, err
		}
		return a.isReferrer(ctx)
	})
	if err != nil {
		return nil, err
	}
	var missing []Attachment
	for i, a := range attachments {
		if lacking[i] {
			missing = append(missing, a)
		}
	}
	return missing, nil
}

// isReferrer reports whether the manifest exists and really names a.Subject as
// its subject. Anyone can write a fallback tag, so its entries may be wrong.
func (a Attachment) isReferrer(ctx context.Context) (bool, error) {
	m, err := oci.ReadManifest(ctx, a.Source.Manifest, a.Descriptor)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && m.Subject != nil && m.Subject.Digest == a.Subject, err
}

// Copy writes the attachments that the destination lacks, and returns them. If
// both stores have the same cosign tag, it gets the signatures of both, so none
// that was made at the destination is lost. A layout or archive needs Commit afterwards.
func Copy(ctx context.Context, w *store.Writer, attachments []Attachment) (written []Attachment, _ error) {
	missing, err := Missing(ctx, w, attachments)
	if err != nil {
		return nil, err
	}
	for _, a := range missing {
		if err := copyOne(ctx, w, a); err != nil {
			return written, fmt.Errorf("attach %s to %s: %w", cmp.Or(a.Tag, a.Descriptor.Digest.String()), a.Subject, err)
		}
		written = append(written, a)
	}
	return written, nil
}

func copyOne(ctx context.Context, w *store.Writer, a Attachment) error {
	if a.Tag == "" {
		return w.WriteReferrers(ctx, a.Subject, a.Image)
	}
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
	switch {
	case errors.Is(err, store.ErrNotFound) || errors.Is(err, registry.ErrForbidden):
		return &a.Image, v1.Hash{}, nil
	case err != nil || old.Descriptor.Digest == a.Descriptor.Digest:
		return nil, v1.Hash{}, err
	}
	merged, err := mergeCosign(ctx, old, a)
	return merged, old.Descriptor.Digest, err
}

// mergeCosign returns a manifest with the layers of both manifests, or nil if the
// old one already has them all. Cosign stores each signature or attestation as
// one layer with its annotations.
func mergeCosign(ctx context.Context, old store.Image, a Attachment) (*store.Image, error) {
	have, err := oci.ReadManifest(ctx, old.Source.Manifest, old.Descriptor)
	if err != nil {
		return nil, err
	}
	want, err := oci.ReadManifest(ctx, a.Source.Manifest, a.Descriptor)
	if err != nil {
		return nil, err
	}
	own := layersNotIn(have, want)
	switch {
	case have.Config == nil || want.Config == nil, len(own) > 0 && strings.HasSuffix(a.Tag, sbomSuffix):
		return nil, fmt.Errorf("the destination has another %s, and cosign takes only one; delete that to replace it", a.Tag)
	case len(layersNotIn(want, have)) == 0:
		return nil, nil
	case len(own) == 0:
		return &a.Image, nil
	}

	source := &store.Overlay{Base: a.Source}
	for _, layer := range own {
		data, err := oci.ReadAll(ctx, old.Source.Blob, layer, oci.MaxConfigSize)
		if err != nil {
			return nil, err
		}
		source.AddBytes(layer.Digest, data)
	}
	layers, config := slices.Concat(want.Layers, own), v1.ConfigFile{RootFS: v1.RootFS{Type: "layers"}}
	for _, layer := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest)
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: want.MediaType, Layers: layers}
	manifest.Config = source.Put(want.Config.MediaType, rawjson.Encode(config))
	return &store.Image{Descriptor: source.Put(manifest.MediaType, rawjson.Encode(manifest)), Source: source}, nil
}

func layersNotIn(m, other *oci.Manifest) []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Layers), func(layer v1.Descriptor) bool {
		return slices.ContainsFunc(other.Layers, func(o v1.Descriptor) bool {
			return o.Digest == layer.Digest && maps.Equal(o.Annotations, layer.Annotations)
		})
	})
}
