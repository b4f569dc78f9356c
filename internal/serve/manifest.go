package serve

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

func (s *Server) serveManifest(w http.ResponseWriter, req *http.Request, repo *repository, id string) error {
	r, err := s.findManifest(req.Context(), repo, id)
	if err != nil {
		return err
	}
	if r.Unpatched != "" {
		w.Header().Set("Warning", "299 - "+strconv.QuoteToASCII(fmt.Sprintf("served without rtk: %.500s", r.Unpatched)))
	}
	if notModified(w, req, r.Content.Digest) {
		return nil
	}
	w.Header().Set("Content-Type", string(r.Content.MediaType))
	w.Header().Set("Content-Length", strconv.Itoa(len(r.manifest)))
	w.WriteHeader(http.StatusOK)
	if req.Method == http.MethodGet {
		_, err = w.Write(r.manifest)
	}
	return err
}

func (s *Server) findManifest(ctx context.Context, repo *repository, id string) (*record, error) {
	if strings.Contains(id, ":") {
		digest, err := parseDigest(id)
		if err != nil {
			return nil, err
		}
		return s.byDigest(ctx, repo, digest)
	} else if !oci.ValidTag(id) {
		return nil, refuse(http.StatusNotFound, "MANIFEST_UNKNOWN", "that is neither a tag nor a digest")
	}
	base, m, err := s.splitTag(id)
	if err != nil {
		return nil, err
	} else if m != nil {
		return s.twin(ctx, repo, id, base, m)
	} else if s.SameTag && !oci.IsAttachmentTag(id) && !twintag.IsReserved(id) {
		return s.twin(ctx, repo, id, id, s.sameTagMaker)
	}
	ask := func(ctx context.Context, _ *record, _ func()) (*record, error) { return s.copyManifest(ctx, repo, id) }
	return s.answer(ctx, question{repo, "tag " + id, s.store.getManifest, ask})
}

func (s *Server) byDigest(ctx context.Context, repo *repository, digest v1.Hash) (*record, error) {
	if r := s.store.getManifest(repo, manifestKey(digest)); r != nil {
		return r, nil
	}
	return s.jobs.join(repo.name+" "+manifestKey(digest), func(ctx context.Context, _ func()) (*record, error) {
		return s.copyManifest(ctx, repo, digest.String())
	}).wait(ctx, s.Patience, 0)
}

// resolve asks upstream for the descriptor of a tag or digest.
func (s *Server) resolve(ctx context.Context, repo *repository, id string) (store.Image, error) {
	ctx, cancel := s.withUpstreamTimeout(ctx)
	defer cancel()
	image, err := repo.Resolve(ctx, id)
	if err != nil {
		return image, fromUpstream(err, "MANIFEST_UNKNOWN", "manifest "+id)
	}
	return image, nil
}

// copyManifest returns a manifest of upstream. It saves it in the store, because
// Docker Hub counts each download of a manifest against its rate limit.
func (s *Server) copyManifest(ctx context.Context, repo *repository, id string) (*record, error) {
	image, err := s.resolve(ctx, repo, id)
	if err != nil {
		return nil, err
	}
	desc := image.Descriptor
	if asked, err := v1.NewHash(id); err == nil {
		desc.Digest = asked // verify against the digest that was asked for, not upstream's header
	}
	if r := s.store.getManifest(repo, manifestKey(desc.Digest)); r != nil {
		return r, nil
	}
	r := &record{Content: desc}
	if r.manifest, err = repo.Manifest(ctx, desc); err == nil {
		r.Content.Size = int64(len(r.manifest))
		err = oci.Check(r.Content, r.manifest)
	}
	if err != nil {
		return nil, fromUpstream(err, "MANIFEST_UNKNOWN", "manifest "+id)
	}
	s.store.putManifest(repo, r.Content, r.manifest)
	return r, nil
}

// notModified sets the digest and ETag headers. If the client has that content
// already, it answers 304 and returns true.
func notModified(w http.ResponseWriter, req *http.Request, digest v1.Hash) bool {
	w.Header().Set("Docker-Content-Digest", digest.String())
	w.Header().Set("Etag", etag(digest))
	if !strings.Contains(req.Header.Get("If-None-Match"), etag(digest)) {
		return false
	}
	w.WriteHeader(http.StatusNotModified)
	return true
}

func etag(digest v1.Hash) string { return `"` + digest.String() + `"` }

// serveReferrers lists the referrers of a digest. The list is never cached, so a
// signature appears as soon as it is pushed, and disappears when it is deleted.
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
	w.Header().Set("Content-Type", string(types.OCIImageIndex))
	writeJSON(w, http.StatusOK, v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: append([]v1.Descriptor{}, referrers...),
	})
	return nil
}
