package testkit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// listReferrers is the referrers API, in pages of PageSize.
func (c *call) listReferrers() {
	if !c.Referrers {
		http.NotFound(c.w, c.req)
		return
	}
	query := c.req.URL.Query()
	wanted := query.Get("artifactType")
	if c.IgnoresFilter {
		wanted = ""
	}
	if wanted != "" {
		c.w.Header().Set("OCI-Filters-Applied", "artifactType")
	}
	entries := slices.DeleteFunc(c.repo(c.name).referrers(c.id), func(d v1.Descriptor) bool {
		return d.Digest.Hex <= query.Get("last") || wanted != "" && d.ArtifactType != wanted
	})
	if c.PageSize > 0 && len(entries) > c.PageSize {
		entries = entries[:c.PageSize]
		query.Set("last", entries[c.PageSize-1].Digest.Hex)
		c.w.Header().Set("Link", fmt.Sprintf(`</v2/%s/referrers/%s?%s>; rel="next"`, c.linkName(), c.id, query.Encode()))
	}
	c.w.Header().Set("Content-Type", string(types.OCIImageIndex))
	_, _ = c.w.Write(JSON(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: entries}))
}

// referrers describes the manifests whose subject is the given digest, in order.
func (r *repository) referrers(subject string) []v1.Descriptor {
	entries := []v1.Descriptor{}
	byDigest := func(a, b v1.Hash) int { return strings.Compare(a.Hex, b.Hex) }
	for _, digest := range slices.SortedFunc(maps.Keys(r.manifests), byDigest) {
		var m references
		if json.Unmarshal(r.documents[digest], &m) != nil || m.Subject == nil || m.Subject.Digest.String() != subject {
			continue
		}
		entry := r.manifests[digest]
		entry.ArtifactType, entry.Annotations = m.ArtifactType, m.Annotations
		if m.Config != nil {
			entry.ArtifactType = cmp.Or(m.ArtifactType, string(m.Config.MediaType))
		}
		entries = append(entries, entry)
	}
	return entries
}
