//go:build e2e

package extras

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

// pinRipgrep packs Debian's ripgrep, which is dynamically linked, and writes tools.yaml.
func pinRipgrep(sh *rig.Shell) (version string) {
	sh.T.Helper()
	version = strings.Fields(sh.Run("/usr/bin/rg", "--version"))[1]
	sum := sh.Script("tar -C /usr -czf rg.tar.gz bin/rg && sha256sum rg.tar.gz | cut -c1-64")
	sh.Write("tools.yaml", `version: 1
tools:
  rg:
    version: `+version+`
    builds:
      - {platform: linux/amd64, from: rg.tar.gz, member: bin/rg, sha256: `+sum+`}
`)
	return version
}

func TestRealRipgrep(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	pinRipgrep(sh)
	sh.Script("umask 002 && mkdir notes && echo needle >notes/a && ln -s a notes/link")

	image := twinOfDebian(sh, "--verify", "--tools", "tools.yaml", "--copy", "notes:/bin/notes")

	got := sh.Run("podman", "run", "--rm", "--network", "none", "--user", "4321", image, "bash", "-lc",
		"rg needle /usr/bin/notes; readlink /bin /bin/notes/link; stat -c '%a %u %Y' /bin/notes /bin/notes/a")
	if want := "/usr/bin/notes/a:needle\nusr/bin\na\n755 0 0\n644 0 0"; got != want {
		t.Errorf("the container printed %q, want %q", got, want)
	}

	sh.Script(`mkdir -p root/bin && cp /bin/busybox root/bin && tar -C root -cf root.tar bin
		umoci init --layout busybox && umoci new --image busybox:1 && umoci raw add-layer --image busybox:1 root.tar`)
	r := sh.Try("rtk-inject", "add", "--tools", "tools.yaml", "oci:busybox:1")
	if r.Code != 1 || !strings.Contains(r.Stderr, "rg cannot run") || !strings.Contains(r.Stderr, "lacks the loader") {
		t.Errorf("on busybox: %+v", r)
	}
}

func TestRealScannersReadTheSBOM(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("micromamba"); err != nil && os.Getenv("CI") == "" {
		t.Skip("syft and trivy are installed with micromamba")
	}
	sh := rig.NewShell(t)
	ripgrep := "rg " + pinRipgrep(sh)
	sh.Run("rtk-inject", "add", "--sbom", "--tools", "tools.yaml", sh.Debian(), "oci:twin:1")
	sh.Env = append(sh.Env, "SYFT_CHECK_FOR_APP_UPDATE=false")
	rig.Offline(t)

	lists := func(scanner, report, query string, want ...string) {
		t.Helper()
		var found []string
		for _, p := range gjson.Get(report, query).Array() {
			found = append(found, p.Get("0").String()+" "+p.Get("1").String())
		}
		for _, name := range want {
			if !slices.Contains(found, name) {
				t.Errorf("%s does not list %s, but %q", scanner, name, found)
			}
		}
	}
	syft := sh.Run(rig.Tool(t, "scanners/bin/syft"), "scan", "oci-dir:twin", "--select-catalogers", "+sbom-cataloger",
		"--select-catalogers", "-file,-binary", "--output", "json") // these two only take time
	lists("syft", syft, "artifacts.#.[name,version]", "rtk 0.50.0", ripgrep)
	trivy := sh.Run(rig.Tool(t, "scanners/bin/trivy"), "image", "--input", "twin", "--format", "cyclonedx",
		"--offline-scan", "--skip-version-check", "--disable-telemetry")
	lists("trivy", trivy, "components.#.[name,version]", "rtk 0.50.0")
}

func TestCopyingAGigabyteTakesLittleMemory(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	// A quarter does not compress, so neither form of the layer would fit in the bound.
	sh.Script("mkdir big && head -c 256M /dev/urandom >big/random && truncate -s 768M big/zeros")
	cmd := sh.Command("rtk-inject", "add", "--copy", "big:/big", sh.Debian(), "oci:twin:1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if t.Logf("the peak was %d MiB", peak); peak > 150 {
		t.Error("want at most 150 MiB")
	}
}
