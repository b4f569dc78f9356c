package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Attachment is a signature, an attestation, an SBOM or the like: a manifest
// that belongs to another by that one's digest.
type Attachment struct {
	Image
	Subject v1.Hash
	// Tag is cosign's for it, such as sha256-HEX.sig. It is empty for a referrer.
	Tag string
}

const sbomSuffix = ".sbom"

// cosignSuffixes end the tags under which cosign attaches without referrers.
var cosignSuffixes = []string{".sig", ".att", sbomSuffix}

// Attachments returns all in s that is attached to image, to a manifest under
// it, or to one of those attachments in turn.
//
// A caller that has listed the tags of s passes hasTag, which spares three
// requests for each manifest. It may be nil.
func Attachments(ctx context.Context, s Store, image Image, hasTag func(string) bool) ([]Attachment, error) {
	subjects, err := manifestsUnder(ctx, image)
	if err != nil {
		return nil, err
	}
	return attachedTo(ctx, s, subjects, hasTag)
}

// manifestsUnder returns the digests of image and of every manifest under it.
func manifestsUnder(ctx context.Context, image Image) ([]v1.Hash, error) {
	return oci.Walk(ctx, image.Descriptor, func(ctx context.Context, at oci.Step[[]v1.Hash]) ([]v1.Hash, error) {
		own := []v1.Hash{at.Desc.Digest}
		if at.Desc.MediaType.IsImage() {
			return own, nil
		}
		m, err := oci.ReadManifest(ctx, image.Source.Manifest, at.Desc)
		if errors.Is(err, ErrNotFound) && at.Depth > 0 {
			return own, nil
		} else if err != nil {
			return nil, err
		}
		below, err := at.Descend(ctx, m.Manifests, parallelTransfers)
		return append(own, slices.Concat(below...)...), err
	})
}

// attachedTo goes outward from subjects, a level at a time.
func attachedTo(ctx context.Context, s Store, subjects []v1.Hash, hasTag func(string) bool) (all []Attachment, _ error) {
	asked, limit := map[v1.Hash]bool{}, len(subjects)*oci.MaxManifests
	for depth := 0; len(subjects) > 0; depth++ {
		if depth > oci.MaxIndexDepth || len(all) > limit {
			return nil, fmt.Errorf("attachments are over the limit of %d for a manifest, or of %d deep",
				oci.MaxManifests, oci.MaxIndexDepth)
		}
		subjects = slices.DeleteFunc(slices.Clone(subjects), func(subject v1.Hash) (repeated bool) {
			repeated, asked[subject] = asked[subject], true
			return repeated
		})
		found, err := flight.Map(ctx, subjects, parallelTransfers, func(ctx context.Context, subject v1.Hash) ([]Attachment, error) {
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

func directlyAttached(ctx context.Context, s Store, subject v1.Hash, hasTag func(string) bool) (found []Attachment, _ error) {
	referrers, err := Referrers(ctx, s, subject)
	if err != nil {
		return nil, err
	}
	for _, desc := range referrers {
		found = append(found, Attachment{Image: Image{Descriptor: desc, Source: unwrap(s), Kind: s.Ref().Kind}, Subject: subject})
	}
	for _, suffix := range cosignSuffixes {
		tag := subject.Algorithm + "-" + subject.Hex + suffix
		if !oci.ValidTag(tag) || hasTag != nil && !hasTag(tag) {
			continue
		}
		image, err := s.Resolve(ctx, tag)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		image.Name = "" // so that an archive lists it by the tag alone
		found = append(found, Attachment{image, subject, tag})
	}
	return found, nil
}
