package attachments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// Missing returns the attachments that the destination lacks, wholly or in part.
// These are the ones that Copy would write.
func Missing(ctx context.Context, w *store.Writer, attachments []Attachment) ([]Attachment, error) {
	var listed flight.Group[v1.Hash, []v1.Descriptor]
	lacking, err := flight.Map(ctx, attachments, parallelLookups, func(ctx context.Context, a Attachment) (bool, error) {
		if a.Tag != "" {
			image, _, err := cosignTagUpdate(ctx, w, a)
			return image != nil, err
		}
		have, err := listed.Do(ctx, a.Subject, func() ([]v1.Descriptor, error) { return w.Referrers(ctx, a.Subject, "") })
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(have, func(d v1.Descriptor) bool { return d.Digest == a.Descriptor.Digest }) {
			if intact, err := isIntact(ctx, w, a.Descriptor); err != nil || intact {
				return false, err
			}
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

// isIntact reports whether the destination still has a manifest and all its blobs. One
// that a policy keeps us from reading counts as intact, since the registry has it.
func isIntact(ctx context.Context, s store.Source, desc v1.Descriptor) (bool, error) {
	m, lost, err := readStored(ctx, s, desc)
	if errors.Is(err, registry.ErrWithheld) {
		return true, nil
	}
	return m != nil && len(lost) == 0, err
}

// readStored reads a manifest of the destination, and finds out which of its blobs
// the destination has lost. The manifest is nil if that is lost too.
func readStored(ctx context.Context, s store.Source, desc v1.Descriptor) (_ *oci.Manifest, lost map[v1.Hash]bool, _ error) {
	m, err := oci.ReadManifest(ctx, s.Manifest, desc)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	lost = map[v1.Hash]bool{}
	for _, blob := range m.StoredBlobs() {
		content, err := s.Blob(ctx, blob)
		switch {
		case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrCorrupt):
			lost[blob.Digest] = true
		case err != nil:
			return nil, nil, err
		default:
			content.Close()
		}
	}
	return m, lost, nil
}

// isReferrer reports whether the manifest exists and really names a.Subject as its subject. A
// registry without the referrers API lists referrers under an ordinary tag, which any client
// may have written wrongly.
func (a Attachment) isReferrer(ctx context.Context) (bool, error) {
	m, err := oci.ReadManifest(ctx, a.Source.Manifest, a.Descriptor)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && m.Subject != nil && m.Subject.Digest == a.Subject, err
}

// Copy writes the attachments that the destination lacks, and returns them. A layout
// or archive needs Commit afterwards.
//
// If both stores have the same .sig or .att tag, it gets the signatures of both, so
// none that was made at the destination is lost. A .sbom tag holds only one SBOM,
// and gets the source's.
func Copy(ctx context.Context, w *store.Writer, attachments []Attachment) (written []Attachment, _ error) {
	missing, err := Missing(ctx, w, attachments)
	if err != nil {
		return nil, err
	}
	for _, batch := range Batches(missing) {
		if err := Write(ctx, w, batch); err != nil {
			return written, err
		}
		written = append(written, batch...)
	}
	return written, nil
}

// Batch is either one attachment with a cosign tag, or referrers of one subject.
type Batch []Attachment

// Batches groups the referrers by their subject, so that a registry without the
// referrers API has each subject's list written only once.
func Batches(attachments []Attachment) (batches []Batch) {
	position := map[v1.Hash]int{}
	for _, a := range attachments {
		if i, ok := position[a.Subject]; ok && a.Tag == "" {
			batches[i] = append(batches[i], a)
			continue
		} else if a.Tag == "" {
			position[a.Subject] = len(batches)
		}
		batches = append(batches, Batch{a})
	}
	return batches
}

// Write writes one batch of attachments to the destination. Use it with [Missing] and
// [Batches], in place of [Copy], to handle the result of each batch separately.
func Write(ctx context.Context, w *store.Writer, batch Batch) (err error) {
	first := batch[0]
	if first.Tag != "" {
		err = writeCosignTag(ctx, w, first)
	} else {
		referrers := make([]store.Image, len(batch))
		for i, a := range batch {
			referrers[i] = a.Image
		}
		err = w.WriteReferrers(ctx, first.Subject, referrers...)
	}
	if err != nil {
		return fmt.Errorf("attach %s to %s: %w", cmp.Or(first.Tag, "referrers"), first.Subject, err)
	}
	return nil
}
