// Package attachments finds, copies and deletes the signatures, attestations
// and SBOMs of images, in any kind of store.
//
// These are attached in one of two ways. An OCI referrer is a manifest that names
// the image as its subject. Cosign's older scheme stores a manifest under a tag
// made from the image's digest, such as sha256-HEX.sig.
package attachments

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Attachment is a manifest, such as a signature or an SBOM, that is about the
// manifest whose digest is Subject.
type Attachment struct {
	store.Image
	Subject v1.Hash
	// Tag is the cosign tag, such as sha256-HEX.sig. It is empty for an OCI referrer.
	Tag string
}

const (
	sbomSuffix      = ".sbom"
	parallelLookups = 16
)

// cosignSuffixes are the endings of cosign's tags for signatures, attestations and SBOMs.
var cosignSuffixes = []string{".sig", ".att", sbomSuffix}

// Find returns everything in the store that is attached to the image, to one of
// its platforms, or to one of those attachments in turn.
//
// A caller that has already listed the store's tags passes hasTag, which saves
// three requests for each manifest. It may be nil.
func Find(ctx context.Context, s store.Store, image store.Image, hasTag func(string) bool) ([]Attachment, error) {
	subjects, err := manifestsUnder(ctx, image)
	if err != nil {
		return nil, err
	}
	return attachedTo(ctx, s, subjects, hasTag)
}

// manifestsUnder returns the digests of an image or index, and of every manifest under it.
func manifestsUnder(ctx context.Context, image store.Image) ([]v1.Hash, error) {
	return oci.Walk(ctx, image.Descriptor, func(ctx context.Context, at oci.Step[[]v1.Hash]) ([]v1.Hash, error) {
		own := []v1.Hash{at.Desc.Digest}
		if at.Desc.MediaType.IsImage() {
			return own, nil
		}
		m, err := oci.ReadManifest(ctx, image.Source.Manifest, at.Desc)
		if errors.Is(err, store.ErrNotFound) && at.Depth > 0 {
			return own, nil
		} else if err != nil {
			return nil, err
		}
		below, err := at.Descend(ctx, m.Manifests, parallelLookups)
		return append(own, slices.Concat(below...)...), err
	})
}

// attachedTo returns the attachments of the subjects, then the attachments of
// those attachments, and so on.
func attachedTo(ctx context.Context, s store.Store, subjects []v1.Hash, hasTag func(string) bool) (all []Attachment, _ error) {
	asked, limit := map[v1.Hash]bool{}, len(subjects)*oci.MaxManifests
	for depth := 0; len(subjects) > 0; depth++ {
		if depth > oci.MaxIndexDepth || len(all) > limit {
			return nil, fmt.Errorf("there are more than the limit of %d attachments for a manifest, or they are nested more than %d deep",
				oci.MaxManifests, oci.MaxIndexDepth)
		}
		subjects = slices.DeleteFunc(slices.Clone(subjects), func(subject v1.Hash) (repeated bool) {
			repeated, asked[subject] = asked[subject], true
			return repeated
		})
		found, err := flight.Map(ctx, subjects, parallelLookups, func(ctx context.Context, subject v1.Hash) ([]Attachment, error) {
			return directlyAttached(ctx, s, subject, hasTag)
		})
		if err != nil {
			return nil, err
		}
		subjects = nil
		for _, a := range slices.Concat(found...) {
			all, subjects = append(all, a), append(subjects, a.Descriptor.Digest)
		}
	}
	return all, nil
}

func directlyAttached(ctx context.Context, s store.Store, subject v1.Hash, hasTag func(string) bool) (found []Attachment, _ error) {
	referrers, err := s.Referrers(ctx, subject, "")
	if err != nil {
		return nil, err
	}
	for _, desc := range referrers {
		found = append(found, Attachment{Image: store.Image{Descriptor: desc, Source: s, Kind: s.Ref().Kind}, Subject: subject})
	}
	for _, suffix := range cosignSuffixes {
		tag := subject.Algorithm + "-" + subject.Hex + suffix
		if !oci.ValidTag(tag) || hasTag != nil && !hasTag(tag) {
			continue
		}
		image, err := s.Resolve(ctx, tag)
		// A registry that reads the tag as a digest answers with the subject itself.
		if errors.Is(err, store.ErrNotFound) || err == nil && image.Descriptor.Digest == subject {
			continue
		} else if err != nil {
			return nil, err
		}
		image.Name = "" // so that an archive lists it by the tag alone
		found = append(found, Attachment{image, subject, tag})
	}
	return found, nil
}
