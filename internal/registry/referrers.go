package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// ReferrersTag names the index that lists what refers to subject, in a registry
// without the referrers API.
func ReferrersTag(subject v1.Hash) string {
	return fmt.Sprintf("%.32s-%.64s", subject.Algorithm, subject.Hex)
}

// Referrers lists the manifests that name subject as theirs: all of them, or
// those of one artifactType. It asks the referrers API, and a registry without
// that for the fallback tag. Having none is no error.
func (r *Repository) Referrers(ctx context.Context, subject v1.Hash, artifactType string) ([]v1.Descriptor, error) {
	var found []v1.Descriptor
	seen := map[v1.Hash]bool{}
	collect := func(page v1.IndexManifest) error {
		for _, entry := range page.Manifests {
			// A registry is free to ignore the filter.
			if !seen[entry.Digest] && (artifactType == "" || entry.ArtifactType == artifactType) {
				seen[entry.Digest], found = true, append(found, entry)
			}
		}
		if len(found) > oci.MaxManifests {
			return fmt.Errorf("there are more than the limit of %d", oci.MaxManifests)
		}
		return nil
	}
	target := r.url("referrers/" + subject.String())
	if artifactType != "" {
		target += "?artifactType=" + url.QueryEscape(artifactType)
	}
	pages, err := paginate(ctx, r, target, collect)
	if pages == 1 && lacksReferrersAPI(err) {
		var index v1.IndexManifest
		if index, _, err = r.readFallback(ctx, subject); err == nil {
			err = collect(index)
		}
	}
	if err != nil {
		return nil, listingError("what refers to "+subject.String(), pages, err)
	}
	return found, nil
}

// lacksReferrersAPI knows how registries answer a route that they do not have.
// The spec says 404.
func lacksReferrersAPI(err error) bool {
	return slices.Contains([]int{
		http.StatusNotFound, http.StatusBadRequest, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusNotImplemented,
	}, statusOf(err))
}

// readFallback returns subject's fallback tag, or an empty index if there is none.
func (r *Repository) readFallback(ctx context.Context, subject v1.Hash) (index v1.IndexManifest, raw []byte, err error) {
	desc, raw, err := r.get(ctx, ReferrersTag(subject))
	switch {
	case errors.Is(err, oci.ErrNotFound):
		return index, rawjson.Encode(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}), nil
	case err != nil:
	case !desc.MediaType.IsIndex():
		err = fmt.Errorf("the tag %s is no index, but %q", ReferrersTag(subject), desc.MediaType)
	default:
		if err = json.Unmarshal(raw, &index); err != nil {
			err = fmt.Errorf("the tag %s is %w: %w", ReferrersTag(subject), oci.ErrCorrupt, err)
		}
	}
	return index, raw, err
}

// PutReferrer stores raw, a manifest that refers to subject, and sees to it
// that Referrers lists it as entry. A registry that does so by itself says so
// in an OCI-Subject header; for any other, entry is added to the fallback tag.
func (r *Repository) PutReferrer(ctx context.Context, subject v1.Hash, entry v1.Descriptor, raw []byte) error {
	reply, err := r.put(ctx, entry.Digest.String(), entry, raw)
	if err != nil || reply.Get("OCI-Subject") != "" {
		return err
	}
	if err := r.addToFallback(ctx, subject, entry); err != nil {
		return fmt.Errorf("list %s among what refers to %s: %w", entry.Digest, subject, err)
	}
	return nil
}

// addToFallback keeps all that the index holds, members unknown to us included.
// The spec has no way to keep out another process that writes at the same time.
func (r *Repository) addToFallback(ctx context.Context, subject v1.Hash, entry v1.Descriptor) error {
	if r.fallbackTag.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer r.fallbackTag.Release(1)
	index, raw, err := r.readFallback(ctx, subject)
	if err != nil || slices.ContainsFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Digest == entry.Digest }) {
		return err
	}
	members := rawjson.Parse(raw)
	rawjson.Edit(members, "manifests", func(all *[]json.RawMessage) { *all = append(*all, rawjson.Encode(entry)) })
	raw = rawjson.Encode(members)
	return r.PutManifest(ctx, ReferrersTag(subject), oci.Describe(types.OCIImageIndex, raw), raw)
}
