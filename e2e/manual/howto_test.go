//go:build e2e

package manual

import (
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// follow runs the commands of some sections of a page, in order.
func follow(sh *rig.Shell, page rig.Text, sections ...string) {
	sh.T.Helper()
	for _, title := range sections {
		sh.Follow(page.Section(title))
	}
}

// trustRegistry lets Podman and Buildah reach a registry that has no TLS.
func trustRegistry(sh *rig.Shell, host string) {
	sh.Env = append(sh.Env, "CONTAINERS_REGISTRIES_CONF="+sh.Write("registries.conf", "[[registry]]\nlocation = '"+host+"'\ninsecure = true\n"))
}

func TestAddingRTKToAnImage(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	rig.Binary(t, "rtk-hook")
	sh.UsePodman()
	host := sh.Registry()
	trustRegistry(sh, host)
	sh.PushDebian(host + "/team/app:1.0")
	page := rig.Page(t, "docs/images.md", "registry.example.com", host)

	follow(sh, page, "", "Write it somewhere else", "A local image", "Check a twin", "Add the hook, tools and files", "When you may not change the image")

	sh.Write("build/Containerfile", "FROM "+host+"/team/app:1.0\n"+page.Section("When you may not change the image").Block("dockerfile"))
	sh.Run("buildah", "bud", "--quiet", "--tag", "localhost/copied:1", "build")
	if got := sh.InContainer("localhost/copied:1", "rtk --version; echo $RTK_TELEMETRY_DISABLED"); got != "rtk 0.50.0\n1" {
		t.Errorf("after COPY --from: %q", got)
	}
	if got := sh.Script(page.Section("Mount rtk into a container").Block("sh")); got != "rtk 0.50.0" {
		t.Errorf("through an image mount: %q", got)
	}
}

func TestMirroring(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	host := sh.Registry()
	push(sh, host+"/team/app:1.0", "first")
	push(sh, host+"/team/app:2.0", "second")
	page := rig.Page(t, "docs/mirror.md", "registry.example.com", host)
	sh.Write("mirror.yaml", page.Section("A config file").Block("yaml"))

	follow(sh, page, "", "Choose the tags", "A config file", "Delete twins whose base is gone", "Across an air gap")

	sh.Run("rtk-inject", "verify", host+"/inside/app:2.0-rtk0.50.0", "--base", host+"/team/app:2.0")
}

func TestSettingUpAnAgent(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	rig.Binary(t, "rtk-hook")
	sh.Write(".profile", "PATH=$HOME/.local/bin:$PATH\n")
	sh.Env = append(sh.Env, "PATH="+sh.Script(". ./.profile; echo $PATH"))
	page := rig.Page(t, "docs/agents.md", "/home/me", sh.Dir)

	follow(sh, page, "", "Check that it works", "Choose how much is shortened", "Cut long output too",
		"Stop an agent from publishing", "Upgrade or remove the hook")
}

func TestSigningInCI(t *testing.T) {
	sh, host := offlineWithCosign(t)
	base := host + "/team/app:1.0"
	push(sh, base, "ours")

	follow(sh, rig.Page(t, "docs/ci.md", "registry.example.com", host), "", "In each job")

	envelope := sh.Run("cosign", "verify-attestation", "--key", "cosign.pub", "--trusted-root", "no-root.json",
		"--insecure-ignore-tlog", "--type", "slsaprovenance1", base+"-rtk0.50.0")
	statement := string(kit.Decode[struct{ Payload []byte }]([]byte(envelope)).Payload)
	baseDigest := strings.TrimPrefix(sh.Run("crane", "digest", base), "sha256:")
	rtkDigest := kit.Digest(kit.Must(os.ReadFile(rig.RTK(t)))).Hex
	for _, want := range []string{"https://slsa.dev/provenance/v1", baseDigest, rtkDigest} {
		if !strings.Contains(statement, want) {
			t.Errorf("the attestation lacks %s:\n%s", want, statement)
		}
	}
}
