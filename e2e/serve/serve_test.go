//go:build e2e

package serve

import (
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestClientsPullTheTwinOfDebian(t *testing.T) {
	sh := rig.NewShell(t)
	upstream := sh.Registry()
	sh.PushDebian(upstream + "/library/debian:12")
	s, want := serve(sh, upstream), digestOfAdd(sh, upstream+"/library/debian:12")

	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			sh := c.shell(t, s.host+"/library/debian:12"+suffix)
			if got := sh.Script(c.pull); got != want {
				t.Errorf("pulled %s, and add gives %s", got, want)
			}
			if c.run != "" {
				if got := sh.Script(c.run); got != "rtk 0.50.0" {
					t.Errorf("rtk printed %q", got)
				}
			}
		})
	}
	if builds := s.metric(`builds_total{result="built"}`); builds != 1 {
		t.Errorf("%d builds", builds)
	}
	if got := sh.Run("crane", "ls", s.host+"/library/debian"); got != "12\n12"+suffix {
		t.Errorf("the tags are %q", got)
	}
	for message, args := range map[string][]string{
		"no rtk 9.9.9": {"manifest", s.host + "/library/debian:12-rtk9.9.9"},
		"read-only":    {"tag", s.host + "/library/debian:12", "13"},
	} {
		if r := sh.Try("crane", args...); r.Code == 0 || !strings.Contains(r.Stderr, message) {
			t.Errorf("crane %s: %+v", args, r)
		}
	}
}

// The upstream is a stand-in that holds each build up until its client has
// been told to come again.
func TestClientsComeAgainForASlowBuild(t *testing.T) {
	const told = `requests_total{route="manifest",status="429"}`
	sh, upstream := rig.NewShell(t), kit.Serve(t, &kit.Registry{})
	s := serve(sh, upstream.Host, "--patience", "2s")
	upstream.Put("app:warm", kit.Image{}.Build())
	for range 10 { // so that rtk is compressed, and the builds below are quick once let go
		if sh.Try("crane", "digest", s.host+"/app:warm"+suffix).Code == 0 {
			break
		}
	}

	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			upstream.Put("app:"+c.name, kit.Image{Layers: [][]kit.File{kit.UsualLayer(c.name)}}.Build())
			want, before := digestOfAdd(sh, upstream.Ref("app:"+c.name)), s.metric(told)
			upstream.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				for i := 0; i < 600 && strings.Contains(req.URL.Path, "/blobs/") && s.metric(told) == before; i++ {
					time.Sleep(50 * time.Millisecond)
				}
				next.ServeHTTP(w, req)
			})
			defer upstream.Intercept(nil)

			if got := c.shell(t, s.host+"/app:"+c.name+suffix).Script(c.pull); got != want || s.metric(told) == before {
				t.Errorf("pulled %s after %d replies of 429; want %s after at least one", got, s.metric(told)-before, want)
			}
		})
	}
}

func TestPodmanLogsInOverTLS(t *testing.T) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	sh.Script(`htpasswd -Bbc upstream-users robot upstream-password; htpasswd -Bbc users ann password
mkdir certs
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test \
  -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out certs/ca.crt`)
	upstream := sh.Registry("REGISTRY_AUTH=htpasswd", "REGISTRY_AUTH_HTPASSWD_REALM=upstream", "REGISTRY_AUTH_HTPASSWD_PATH="+sh.Path("upstream-users"))
	kit.WriteLayout(sh.Path("base"), kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/s390x"}.Build()).Named("1"))
	sh.Run("skopeo", "copy", "--all", "--dest-tls-verify=false", "--dest-creds", "robot:upstream-password", "oci:base:1", "docker://"+upstream+"/app:1")
	sh.Env = append(sh.Env, "RTK_INJECT_SRC_USERNAME=robot", "RTK_INJECT_SRC_PASSWORD=upstream-password")
	s := serve(sh, upstream, "--htpasswd", "users", "--tls-cert", "certs/ca.crt", "--tls-key", "tls.key")
	twin := s.host + "/app:1" + suffix

	if r := sh.Try("podman", "pull", "--cert-dir", "certs", twin); r.Code == 0 || !strings.Contains(r.Stderr, "log in") {
		t.Errorf("without a login: %+v", r)
	}
	if r := sh.Try("podman", "login", "--cert-dir", "certs", "-u", "ann", "-p", "wrong", s.host); r.Code == 0 {
		t.Errorf("with a wrong password: %+v", r)
	}
	sh.Run("podman", "login", "--cert-dir", "certs", "-u", "ann", "-p", "password", s.host)
	sh.Run("podman", "pull", "--cert-dir", "certs", twin)
	if got, want := sh.Run("podman", "image", "inspect", "--format", "{{.RepoDigests}}", twin), digestOfAdd(sh, upstream+"/app:1"); !strings.Contains(got, want) {
		t.Errorf("pulled %s, and add gives %s", got, want)
	}
}

func TestRestartAndOutage(t *testing.T) {
	sh, upstream := rig.NewShell(t), rig.FreeAddress(t)
	stopUpstream := sh.RegistryAt(upstream)
	kit.WriteLayout(sh.Path("base"), kit.Image{}.Build().Named("1"))
	sh.Run("skopeo", "copy", "--dest-tls-verify=false", "oci:base:1", "docker://"+upstream+"/app:1")
	first := serve(sh, upstream, "--store", "store")
	twin := sh.Run("crane", "digest", first.host+"/app:1"+suffix)
	first.stop()

	second := serve(sh, upstream, "--store", "store", "--ttl", "0", "--cache-dir", "another-cache")
	sh.Run("crane", "validate", "--remote", second.host+"/app@"+twin)
	stopUpstream()

	if got := sh.Run("crane", "digest", second.host+"/app:1"+suffix); got != twin || second.metric(`lookups_total{result="stale"}`) == 0 {
		t.Errorf("with upstream down the twin is %s, want %s as a stale answer", got, twin)
	}
}

func TestConformanceOfPulls(t *testing.T) {
	sh := rig.NewShell(t)
	upstream := sh.Registry()
	base := kit.Index(nil, kit.Image{}.Build())
	kit.WriteLayout(sh.Path("base"), base.Named("1"))
	sh.Run("skopeo", "copy", "--all", "--dest-tls-verify=false", "oci:base:1", "docker://"+upstream+"/app:1")
	s := serve(sh, upstream)
	var manifests, blobs []string
	for _, tag := range []string{"1", "1" + suffix} {
		index := kit.Decode[v1.IndexManifest]([]byte(sh.Run("crane", "manifest", s.host+"/app:"+tag)))
		child := index.Manifests[0].Digest.String()
		manifests = append(manifests, sh.Run("crane", "digest", s.host+"/app:"+tag), child)
		image := kit.Decode[v1.Manifest]([]byte(sh.Run("crane", "manifest", s.host+"/app@"+child)))
		for _, blob := range append(image.Layers, image.Config) {
			blobs = append(blobs, blob.Digest.String())
		}
	}
	sh.Env = append(sh.Env,
		"OCI_REGISTRY="+s.host, "OCI_TLS=disabled", "OCI_REPO1=app", "OCI_REPO2=app", "OCI_RESULTS_DIR=results",
		"OCI_API_PULL=true", "OCI_API_TAGS_LIST=true", "OCI_API_BLOBS_DIGEST_HEADER=true",
		"OCI_API_PUSH=false", "OCI_API_BLOBS_DELETE=false", "OCI_API_MANIFESTS_DELETE=false", "OCI_API_TAGS_DELETE=false", "OCI_API_REFERRER=false",
		"OCI_RO_DATA_TAGS=1 1"+suffix, "OCI_RO_DATA_MANIFESTS="+strings.Join(manifests, " "), "OCI_RO_DATA_BLOBS="+strings.Join(blobs, " "))

	// These are all the branches that need no push. Unfiltered, the suite
	// crashes as it reports on the others.
	for branch, checks := range map[string][]string{
		"ping":                  {"ping"},
		"empty":                 {"tag list"},
		"read-only":             {"tag-list", "manifest-head-by-tag", "manifest-head-by-digest", "blob-head", "manifest-by-tag", "manifest-by-digest", "blob-get"},
		"missing-manifest":      {"by-digest", "by-tag"},
		"invalid-digest-format": {"manifest-get"},
	} {
		report := sh.Run("env", "OCI_FILTER_TEST=OCI Conformance Test/"+branch, "conformance")
		for _, check := range checks { // it also exits with 0 when it has run nothing
			if !strings.Contains(report, "/"+check+": Pass") {
				t.Errorf("%s did not pass:\n%s", check, report)
			}
		}
	}
}
