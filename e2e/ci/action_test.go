//go:build e2e

package ci

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const password = `a 'quoted' $password`

func privateRegistry(sh *rig.Shell) string {
	sh.Run("htpasswd", "-Bbc", "htpasswd", "ci", password)
	return sh.Registry("REGISTRY_AUTH_HTPASSWD_REALM=e2e", "REGISTRY_AUTH_HTPASSWD_PATH="+sh.Path("htpasswd"))
}

func TestActionAgainstARegistry(t *testing.T) {
	sh := rig.NewShell(t)
	withGo(sh)
	sh.Env = append(sh.Env, "GOOS=windows", "GOFLAGS=-mod=vendor") // the job's own
	host := privateRegistry(sh)
	sh.Run("skopeo", "copy", "--quiet", "--dest-tls-verify=false", "--dest-creds", "ci:"+password, sh.Debian(), "docker://"+host+"/app:1")

	twin := host + "/app:1-rtk0.50.0"
	with := inputs{"source": host + "/app:1\n", "version": "0.50.0", "username": "ci", "password": password}
	with["cache-ref"] = host + "/app"
	for _, run := range []struct{ args, status string }{{"", "created"}, {"", "unchanged"}, {" --label\n team=a b\n\n--tag=rtk\n", "updated"}} {
		with["args"] = run.args
		got := runAction(sh, with)
		digest := sh.Run("skopeo", "inspect", "--tls-verify=false", "--creds", "ci:"+password, "--format", "{{.Digest}}", "docker://"+twin)
		if got.Code != 0 || got.Outputs["reference"] != twin || got.Outputs["digest"] != digest || got.Outputs["status"] != run.status {
			t.Fatalf("want %s %s@%s, got %+v", run.status, twin, digest, got)
		}
		for _, text := range []string{twin, digest, run.status, "linux/amd64"} {
			if !strings.Contains(got.Summary, text) {
				t.Errorf("the summary lacks %s:\n%s", text, got.Summary)
			}
		}
		if strings.Contains(got.Stdout+got.Stderr+got.Summary, password) {
			t.Errorf("the password is shown: %+v", got)
		}
		with["binary"] = rig.Binary(t, "rtk-inject") // only the first run builds its own
	}
	sh.Run("skopeo", "inspect", "--raw", "--tls-verify=false", "--creds", "ci:"+password, "docker://"+host+"/app:rtk-inject-cache")
	if got := sh.Run("skopeo", "inspect", "--tls-verify=false", "--creds", "ci:"+password, "--format", "{{.Labels.team}}", "docker://"+host+"/app:rtk"); got != "a b" {
		t.Errorf("the label is %q", got)
	}
}

func TestActionKeepsEachLoginToItsRegistry(t *testing.T) {
	sh := rig.NewShell(t)
	source := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if user, _, sent := req.BasicAuth(); sent {
			w.WriteHeader(http.StatusNotFound)
			if user != "reader" {
				t.Errorf("the source was sent the login of %s", user)
			}
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="e2e"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	source.Start()
	with := inputs{
		"binary": "rtk-inject", "username": "ci", "password": password,
		"source": "docker://" + source.Listener.Addr().String() + "/app:1", "destination": "docker://" + privateRegistry(sh) + "/app",
	}
	if got := runAction(sh, with); got.Code != 1 || !strings.Contains(got.Stderr, "anonymous") {
		t.Errorf("without a source login: %+v", got)
	}
	with["source-username"], with["source-password"] = "reader", "other"
	if got := runAction(sh, with); got.Code != 1 || !strings.Contains(got.Stderr, "not found") {
		t.Errorf("with a source login: %+v", got)
	}
}

func TestActionReportsWarnings(t *testing.T) {
	sh := rig.NewShell(t)
	odd := kit.Image{Platform: "linux/<b>"}
	kit.WriteLayout(sh.Path("my images"), kit.Index(nil, kit.Image{}.Build(), odd.Build()).Named("1"))
	got := runAction(sh, inputs{"binary": "rtk-inject", "source": "oci:my images:1", "destination": "oci:out", "args": "--dry-run"})
	if got.Outputs["status"] != "planned" || !strings.Contains(got.Stdout, "::warning title=rtk-inject::") ||
		!strings.Contains(got.Summary, "linux/&lt;b&gt;") || strings.Contains(got.Summary, "<b>") {
		t.Errorf("%+v", got)
	}
}

func TestActionKeepsTextFromImagesAsText(t *testing.T) {
	sh := rig.NewShell(t)
	const forgery = "\nforged=1\r\n::notice::x\x1b[2J\u009b"
	odd := kit.Image{Platform: "linux/odd\nforged=1\x1b"}.Build()
	kit.WriteLayout(sh.Path("names"), kit.Index(nil, kit.Image{}.Build(), odd).Named("a"+forgery+":1"))
	link := kit.Image{Layers: [][]kit.File{{kit.Symlink("usr", "x"+forgery), kit.Text("x"+forgery, "")}}}
	kit.WriteLayout(sh.Path("link"), link.Build().Named("1"))

	for source, code := range map[string]int{"oci:names": 0, "oci:link": 1} {
		got := runAction(sh, inputs{"binary": "rtk-inject", "source": source, "destination": "oci:out"})
		all := got.Stdout + got.Stderr + got.Summary + got.Outputs["reference"]
		if got.Code != code || got.Outputs["forged"] != "" || !strings.Contains(all, "forged") ||
			strings.Contains(all, "\nforged") || strings.Contains(all, "\n::notice") || strings.ContainsAny(all, "\r\x1b\u009b") {
			t.Errorf("%s: %+v", source, got)
		}
	}
}

func TestActionRefusesBadInputs(t *testing.T) {
	sh := rig.NewShell(t)
	kit.WriteLayout(sh.Path("images"), kit.Image{}.Build().Named("1"))
	const script = "\"; touch ran; '$(touch ran)'`touch ran`"
	for _, c := range []struct {
		input, value string
		code         int
		want         string
	}{
		{"source", " ", 2, "source is empty"},
		{"source", "-", 2, "no standard input"},
		{"source", "oci:missing" + script, 1, script},
		{"destination", "docker-archive:-", 2, "no standard input"},
		{"destination", "oci:out\nstatus=created", 2, "on one line"},
		{"destination", "oci:out:" + script, 2, "invalid image name"},
		{"version", script, 2, "cannot be part of a tag"},
		{"version", "1.2.1", 3, "checksum mismatch"},
		{"username", script, 2, "needs a password"},
		{"args", "--" + script, 2, "unknown flag"},
		{"args", "--help", 2, "no result"},
		{"args", "--expect-digest=sha256:" + strings.Repeat("0", 64), 3, "sha256:0000"},
	} {
		with := inputs{"binary": "rtk-inject", "source": "oci:images:1", "destination": "oci:out"}
		with[c.input] = c.value
		got := runAction(sh, with)
		if got.Code != c.code || !strings.Contains(got.Stdout+got.Stderr, c.want) || got.Outputs["digest"] != "" || !strings.Contains(got.Summary, "failed") {
			t.Errorf("%s: %q: want exit %d and %q, got %+v", c.input, c.value, c.code, c.want, got)
		}
	}
	if _, err := os.Stat(sh.Path("ran")); err == nil {
		t.Error("an input was run as a script")
	}
}
