package serve

import (
	"net/http"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// serveReferrers asks upstream each time, so that a signature counts as soon as
// it is pushed, and no longer than it is there.
func (s *Server) serveReferrers(w http.ResponseWriter, req *http.Request, repo *repository, id string) error {
	digest, err := parseDigest(id)
	if err != nil {
		return err
	}
	ctx, cancel := s.withUpstreamTimeout(req.Context())
	defer cancel()
	artifactType := req.URL.Query().Get("artifactType")
	referrers, err := repo.Referrers(ctx, digest, artifactType)
	if err != nil {
		return fromUpstream(err, "NAME_UNKNOWN", "referrers of "+id)
	}
	if artifactType != "" {
		w.Header().Set("OCI-Filters-Applied", "artifactType")
	}
	writeJSONAs(w, http.StatusOK, string(types.OCIImageIndex), v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: append([]v1.Descriptor{}, referrers...),
	})
	return nil
}
