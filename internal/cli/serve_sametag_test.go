package cli

import (
	"net/http"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestServeSameTag(t *testing.T) {
	t.Parallel()
	c, reg, image := servedApp(t)
	base := kit.Index(nil, image)
	reg.Put("app:1", base)
	want := c.add(reg.Ref("app:1"), reg.Ref("patched:1")).digest()
	s, plain := c.serve(reg.Host, "--same-tag"), c.serve(reg.Host) // with one store
	same(t, "without the flag", plain.pull("app", "1").Digest, base.Digest)

	for _, name := range []string{"app:1", "app:1" + twinSuffix, "app:" + want, "patched:1"} {
		repository, id, _ := strings.Cut(name, ":")
		same(t, name, s.pull(repository, id).Digest.String(), want)
	}
	for _, pinned := range []kit.Content{base, image} {
		same(t, "by digest", s.pull("app", pinned.Digest.String()).Digest, pinned.Digest)
	}
	same(t, "without the flag, afterwards", plain.pull("app", "1").Digest, base.Digest)
	same(t, "tags", string(s.get("/v2/app/tags/list").body), `{"name":"app","tags":["1"]}`)
	same(t, "warning", s.get("/v2/app/manifests/1").Header.Get("Warning"), "")
	s.get("/v2/app/manifests/2").refuses(404, "MANIFEST_UNKNOWN")
}

func TestServeSameTagNeverGivesThePlainBaseInSilence(t *testing.T) {
	t.Parallel()
	c, reg, base := servedApp(t)
	mainframe := kit.Image{Platform: "linux/s390x"}.Build()
	chart := kit.Artifact("application/vnd.cncf.helm.config.v1+json", "application/x-chart", "chart")
	signature := "sha256-" + base.Digest.Hex + ".sig"
	reg.Put("app:mainframe", mainframe)
	reg.Put("app:chart", chart)
	reg.Put("app:"+signature, base)
	strict, lenient := c.serve(reg.Host, "--same-tag"), c.serve(reg.Host, "--same-tag", "--unsupported", "keep")

	strict.get("/v2/app/manifests/mainframe").refuses(404, "MANIFEST_UNKNOWN", "s390x")
	lenient.get("/v2/app/manifests/mainframe"+twinSuffix).refuses(404, "MANIFEST_UNKNOWN", "s390x")
	same(t, "a signature", strict.pull("app", signature).Digest, base.Digest)
	for _, test := range []struct {
		s      *served
		tag    string
		want   kit.Content
		reason string
	}{{strict, "chart", chart, "not a container image"}, {lenient, "mainframe", mainframe, "s390x"}} {
		same(t, test.tag, test.s.pull("app", test.tag).Digest, test.want.Digest)
		warning := test.s.get("/v2/app/manifests/" + test.tag).Header.Get("Warning")
		if !strings.HasPrefix(warning, `299 - "served without rtk`) || !strings.Contains(warning, test.reason) {
			t.Errorf("%s has the warning %q", test.tag, warning)
		}
		if log := test.s.log.String(); !strings.Contains(log, `"WARN","msg":"serving a tag without rtk"`) {
			t.Errorf("the log is silent about %s:\n%s", test.tag, log)
		}
	}
	if log := strict.log.String(); !strings.Contains(log, `"WARN","msg":"refused a tag`) {
		t.Errorf("the log is silent about the refusal:\n%s", log)
	}

	// A build that fails is no reason either, whatever the policy.
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.Contains(req.URL.Path, "/blobs/") {
			http.NotFound(w, req)
			return
		}
		next.ServeHTTP(w, req)
	})
	lenient.get("/v2/app/manifests/1").refuses(502, "UNAVAILABLE")
}
