package serve_test

import (
	"net/http"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestServeSameTag(t *testing.T) {
	t.Parallel()
	c, reg, image := clitest.ServedApp(t)
	base := kit.Index(nil, image)
	reg.Put("app:1", base)
	want := c.Add(reg.Ref("app:1"), reg.Ref("patched:1")).Digest()
	s, plain := c.Serve(reg.Host, "--same-tag"), c.Serve(reg.Host) // with one store
	clitest.Same(t, "without the flag", plain.Pull("app", "1").Digest, base.Digest)

	for _, name := range []string{"app:1", "app:1" + clitest.TwinSuffix, "app:" + want, "patched:1"} {
		repository, id, _ := strings.Cut(name, ":")
		clitest.Same(t, name, s.Pull(repository, id).Digest.String(), want)
	}
	for _, pinned := range []kit.Content{base, image} {
		clitest.Same(t, "by digest", s.Pull("app", pinned.Digest.String()).Digest, pinned.Digest)
	}
	clitest.Same(t, "without the flag, afterwards", plain.Pull("app", "1").Digest, base.Digest)
	clitest.Same(t, "tags", string(s.Get("/v2/app/tags/list").Data), `{"name":"app","tags":["1"]}`)
	clitest.Same(t, "warning", s.Get("/v2/app/manifests/1").Header.Get("Warning"), "")
	s.Get("/v2/app/manifests/2").Refuses(404, "MANIFEST_UNKNOWN")
}

func TestServeSameTagNeverGivesThePlainBaseInSilence(t *testing.T) {
	t.Parallel()
	c, reg, base := clitest.ServedApp(t)
	mainframe := kit.Image{Platform: "linux/s390x"}.Build()
	chart := kit.Artifact("application/vnd.cncf.helm.config.v1+json", "application/x-chart", "chart")
	signature := "sha256-" + base.Digest.Hex + ".sig"
	reg.Put("app:mainframe", mainframe)
	reg.Put("app:chart", chart)
	reg.Put("app:"+signature, base)
	strict, lenient := c.Serve(reg.Host, "--same-tag"), c.Serve(reg.Host, "--same-tag", "--unsupported", "keep")

	strict.Get("/v2/app/manifests/mainframe").Refuses(404, "MANIFEST_UNKNOWN", "s390x")
	lenient.Get("/v2/app/manifests/mainframe"+clitest.TwinSuffix).Refuses(404, "MANIFEST_UNKNOWN", "s390x")
	clitest.Same(t, "a signature", strict.Pull("app", signature).Digest, base.Digest)
	for _, test := range []struct {
		s      *clitest.Served
		tag    string
		want   kit.Content
		reason string
	}{{strict, "chart", chart, "not a container image"}, {lenient, "mainframe", mainframe, "s390x"}} {
		clitest.Same(t, test.tag, test.s.Pull("app", test.tag).Digest, test.want.Digest)
		warning := test.s.Get("/v2/app/manifests/" + test.tag).Header.Get("Warning")
		if !strings.HasPrefix(warning, `299 - "served without rtk`) || !strings.Contains(warning, test.reason) {
			t.Errorf("%s has the warning %q", test.tag, warning)
		}
		if log := test.s.Log.String(); !strings.Contains(log, `"WARN","msg":"serving a tag without rtk"`) {
			t.Errorf("the log is silent about %s:\n%s", test.tag, log)
		}
	}
	if log := strict.Log.String(); !strings.Contains(log, `"WARN","msg":"refused a tag`) {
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
	lenient.Get("/v2/app/manifests/1").Refuses(502, "UNAVAILABLE")
}

func TestServeSameTagKeepsEveryPlatform(t *testing.T) {
	t.Parallel()
	c, reg, image := clitest.ServedApp(t)
	reg.Put("app:1", kit.Index(nil, image, kit.Image{Platform: "linux/s390x"}.Build()))
	s := c.Serve(reg.Host, "--same-tag")

	plain, suffixed := s.Pull("app", "1"), s.Pull("app", "1"+clitest.TwinSuffix)
	clitest.Same(t, "platforms", []int{len(plain.Children()), len(suffixed.Children())}, []int{2, 1})
	clitest.Same(t, "with the suffix", suffixed.Digest.String(), c.Add("--dry-run", reg.Ref("app:1")).Digest())
	c.WithRTK("mirror", "--same-tag", reg.Ref("app"), reg.Ref("mirrored")).OK()
	clitest.Same(t, "without it", plain.Digest, reg.Get("mirrored:1").Digest)
}
