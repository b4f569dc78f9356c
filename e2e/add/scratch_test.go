//go:build e2e

package add

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// The first three blocks of docs/scratch.md, as written but for the registry.
func TestScratchAsTheManualShowsIt(t *testing.T) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	host := sh.Registry()
	sh.PushDebian(host + "/app:1.0")
	sh.Env = append(sh.Env, "CONTAINERS_REGISTRIES_CONF="+sh.Write("registries.conf", "[[registry]]\nlocation = '"+host+"'\ninsecure = true\n"))
	page := string(kit.Must(os.ReadFile(filepath.Join(rig.Root(), "docs/scratch.md"))))
	parts := strings.Split(strings.ReplaceAll(page, "registry.example.com", host), "```")
	block := func(i int) string {
		_, text, _ := strings.Cut(parts[2*i+1], "\n")
		return text
	}

	sh.Script(block(0))
	sh.Write("build/Containerfile", "FROM "+host+"/app:1.0\n"+block(1))
	sh.Run("buildah", "bud", "--quiet", "--tag", "localhost/copied:1", "build")
	if got := sh.InContainer("localhost/copied:1", "rtk --version; echo $RTK_TELEMETRY_DISABLED"); got != "rtk 0.50.0\n1" {
		t.Errorf("after COPY --from: %q", got)
	}
	if got := sh.Script(block(2)); got != "rtk 0.50.0" {
		t.Errorf("through an image mount: %q", got)
	}
}
