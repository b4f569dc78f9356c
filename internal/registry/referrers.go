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
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// ReferrersTag returns the fallback tag of a manifest. In a registry without the
// referrers API, that tag holds an index of the manifest's referrers.
func ReferrersTag(subject v1.Hash) string {
	return fmt.Sprintf("%.32s-%.64s", subject.Algorithm, subject.Hex)
}

// Referrers lists the manifests that refer to the subject, and only those of the
// artifactType if that is not empty. It uses the referrers API, or the fallback tag in
// a registry without that API. An empty list is not an error.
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
		} else if errors.Is(err, errNoIndex) {
			err = nil // the specification says that there are then no referrers
		}
	}
	if err != nil {
		return nil, listingError("what refers to "+subject.String(), pages, err)
	}
	return found, nil
}

// lacksReferrersAPI reports whether the error means that the registry has no referrers
// API. The specification says to answer 404, but registries and gateways also deny the
// route, use other statuses, or answer it with a web page.
func lacksReferrersAPI(err error) bool {
	return isUnknownName(err) || errors.Is(err, ErrDenied) || errors.Is(err, oci.ErrCorrupt)
}

// isUnknownName reports whether the registry does not know, or cannot parse, the route or tag that was asked for.
func isUnknownName(err error) bool {
	return slices.Contains([]int{
		http.StatusNotFound, http.StatusBadRequest, http.StatusMethodNotAllowed,
		http.StatusNotAcceptable, http.StatusGone, http.StatusNotImplemented,
	}, statusOf(err))
}

// errNoIndex means that a fallback tag holds something other than an index.
var errNoIndex = errors.New("holds no index")

// readFallback returns the index under the subject's fallback tag, or an empty index if
// there is none. GitLab answers for that tag with the subject itself, which counts as none.
func (r *Repository) readFallback(ctx context.Context, subject v1.Hash) (index v1.IndexManifest, raw []byte, err error) {
	tag := ReferrersTag(subject)
	desc, raw, err := r.get(ctx, tag)
	switch err = r.missingIfUnlisted(ctx, tag, err); {
	case errors.Is(err, oci.ErrNotFound), isUnknownName(err), err == nil && desc.Digest == subject:
		return index, rawjson.Encode(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}), nil
	case err != nil:
	case !desc.MediaType.IsIndex():
		err = fmt.Errorf("the tag %s %w, but %q", tag, errNoIndex, desc.MediaType)
	default:
		if err = json.Unmarshal(raw, &index); err != nil {
			err = fmt.Errorf("the tag %s is %w: %w", tag, oci.ErrCorrupt, err)
		}
	}
	return index, raw, err
}

// Referrer is a manifest that has a subject, with the entry that lists it.
type Referrer struct {
	Entry    v1.Descriptor
	Manifest []byte
}

// PutReferrers stores manifests that refer to the subject, so that Referrers lists
// them. A registry that lists them by itself says so with an OCI-Subject header.
// In any other registry they are added to the fallback tag, in one write.
//
// The referrers of one subject are uploaded one at a time, because a registry such
// as olareg accepts two that arrive together and then lists only one of them.
func (r *Repository) PutReferrers(ctx context.Context, subject v1.Hash, referrers ...Referrer) error {
	stored, _ := r.subjectLocks.LoadOrStore(subject, semaphore.NewWeighted(1))
	lock := stored.(*semaphore.Weighted)
	if lock.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer lock.Release(1)

	var unlisted []v1.Descriptor
	for _, m := range referrers {
		reply, err := r.put(ctx, m.Entry.Digest.String(), m.Entry, m.Manifest)
		if err != nil {
			return err
		} else if reply.Get("OCI-Subject") == "" {
			unlisted = append(unlisted, m.Entry)
		}
	}
	if len(unlisted) == 0 {
		return nil
	} else if err := r.addToFallback(ctx, subject, unlisted); err != nil {
		return fmt.Errorf("update the list of what refers to %s: %w", subject, err)
	}
	return nil
}

// addToFallback appends entries to the index under the fallback tag, and keeps the
// rest of that index as it is. The caller holds the subject's lock. The specification
// offers no way to lock out another process that writes the tag at the same time.
func (r *Repository) addToFallback(ctx context.Context, subject v1.Hash, entries []v1.Descriptor) error {
	index, raw, err := r.readFallback(ctx, subject)
	if err != nil {
		return err
	}
	listed := map[v1.Hash]bool{}
	for _, entry := range index.Manifests {
		listed[entry.Digest] = true
	}
	var added []json.RawMessage
	for _, entry := range entries {
		if !listed[entry.Digest] {
			listed[entry.Digest], added = true, append(added, rawjson.Encode(entry))
		}
	}
	if len(added) == 0 {
		return nil
	}
	members := rawjson.Parse(raw)
	rawjson.Edit(members, "manifests", func(all *[]json.RawMessage) { *all = append(*all, added...) })
	raw = rawjson.Encode(members)
	return r.PutManifest(ctx, ReferrersTag(subject), oci.Describe(types.OCIImageIndex, raw), raw)
}
