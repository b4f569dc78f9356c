package serve_test

import (
	"net/http"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestServeAnswersReferrersFromUpstream(t *testing.T) {
	t.Parallel()
	base := kit.Image{}.Build()
	attach := func(artifactType string) kit.Content {
		c := kit.Image{Manifest: kit.Object{"artifactType": artifactType, "subject": base.Descriptor}}.Build()
		c.ArtifactType, c.Platform = artifactType, nil
		return c
	}
	signature, sbom := attach("application/x-signature+json"), attach("application/x-sbom")

	for _, hasAPI := range []bool{true, false} {
		reg := kit.Serve(t, &kit.Registry{Referrers: hasAPI})
		reg.Put("app:1", base)
		s, path := clitest.New(t).Serve(reg.Host, "--same-tag"), "/v2/app/referrers/"+base.Digest.String()
		list := func(path, filters string) map[v1.Hash]string {
			r := s.Get(path).Is(200)
			index := kit.Decode[v1.IndexManifest](r.Data)
			clitest.Same(t, "headers", []string{r.Header.Get("Content-Type"), r.Header.Get("OCI-Filters-Applied")}, []string{string(types.OCIImageIndex), filters})
			if index.SchemaVersion != 2 || index.MediaType != types.OCIImageIndex || index.Manifests == nil {
				t.Errorf("%s is no index", r.Data)
			}
			found := map[v1.Hash]string{}
			for _, entry := range index.Manifests {
				found[s.Pull("app", entry.Digest.String()).Digest] = entry.ArtifactType
			}
			return found
		}
		clitest.Same(t, "before", len(list(path, "")), 0)

		if hasAPI {
			reg.Put("app:a", signature)
			reg.Put("app:b", sbom)
		} else {
			reg.Put("app:sha256-"+base.Digest.Hex, kit.Index(nil, signature, sbom))
		}

		clitest.Same(t, "all", list(path, ""), map[v1.Hash]string{signature.Digest: signature.ArtifactType, sbom.Digest: sbom.ArtifactType})
		clitest.Same(t, "of one type", list(path+"?artifactType=application/x-signature%2Bjson", "artifactType"), map[v1.Hash]string{signature.Digest: signature.ArtifactType})
		clitest.Same(t, "of the twin", len(list("/v2/app/referrers/"+s.Get(clitest.ServedTwin).Digest(), "")), 0)

		// A failure must not read as "unsigned".
		reg.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusTeapot) })
		s.Get(path).Refuses(502, "UNAVAILABLE")
	}
}
