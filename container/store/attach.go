package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// Missing returns those of another store's attachments that Attach would write.
func (w *Writer) Missing(ctx context.Context, attachments []Attachment) ([]Attachment, error) {
	var listed flight.Group[v1.Hash, []v1.Descriptor]
	lacking, err := flight.Map(ctx, attachments, parallelTransfers, func(ctx context.Context, a Attachment) (bool, error) {
		if a.Tag != "" {
			image, _, err := w.toTag(ctx, a)
			return image != nil, err
		}
		have, err := listed.Do(ctx, a.Subject, func() ([]v1.Descriptor, error) { return Referrers(ctx, w, a.Subject) })
		if err != nil || slices.ContainsFunc(have, func(d v1.Descriptor) bool { return d.Digest == a.Descriptor.Digest }) {
			return false, err
		}
		return a.refers(ctx)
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

// refers reports whether a listed referrer is one. Nothing keeps a fallback tag
// from listing a manifest that is gone, or that has another subject.
func (a Attachment) refers(ctx context.Context) (bool, error) {
	m, err := oci.ReadManifest(ctx, a.Source.Manifest, a.Descriptor)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil && m.Subject != nil && m.Subject.Digest == a.Subject, err
}

// Attach copies those of another store's attachments that are missing, and
// returns them. What was attached in this store alone stays: a cosign tag that
// both have gets the signatures of both. A layout or archive needs Commit afterwards.
func (w *Writer) Attach(ctx context.Context, attachments []Attachment) (written []Attachment, _ error) {
	missing, err := w.Missing(ctx, attachments)
	if err != nil {
		return nil, err
	}
	for _, a := range missing {
		if err := w.attach(ctx, a); err != nil {
			return written, fmt.Errorf("attach %s to %s: %w", cmp.Or(a.Tag, a.Descriptor.Digest.String()), a.Subject, err)
		}
		written = append(written, a)
	}
	return written, nil
}

func (w *Writer) attach(ctx context.Context, a Attachment) error {
	if a.Tag == "" {
		return w.writeReferrer(ctx, a.Image)
	}
	image, seen, err := w.toTag(ctx, a)
	if err != nil || image == nil {
		return err
	}
	return w.WriteIf(ctx, *image, Seen{a.Tag: seen}, a.Tag)
}

// toTag returns what a cosign tag is to point at, or nil if it has all of a
// already, and what it points at now.
func (w *Writer) toTag(ctx context.Context, a Attachment) (*Image, v1.Hash, error) {
	old, err := w.Resolve(ctx, a.Tag)
	switch {
	case errors.Is(err, ErrNotFound) || errors.Is(err, registry.ErrForbidden):
		return &a.Image, v1.Hash{}, nil
	case err != nil || old.Descriptor.Digest == a.Descriptor.Digest:
		return nil, v1.Hash{}, err
	}
	merged, err := mergeCosign(ctx, old, a)
	return merged, old.Descriptor.Digest, err
}

// mergeCosign returns a manifest with the layers of both, or nil if old has them
// all. Cosign keeps each signature or attestation as a layer, with its
// annotations, and appends the next.
func mergeCosign(ctx context.Context, old Image, a Attachment) (*Image, error) {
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

	source := &Overlay{Base: a.Source}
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
	merged := madeUp(source, manifest.MediaType, rawjson.Encode(manifest))
	return &merged, nil
}

func layersNotIn(m, other *oci.Manifest) []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(m.Layers), func(layer v1.Descriptor) bool {
		return slices.ContainsFunc(other.Layers, func(o v1.Descriptor) bool {
			return o.Digest == layer.Digest && maps.Equal(o.Annotations, layer.Annotations)
		})
	})
}
