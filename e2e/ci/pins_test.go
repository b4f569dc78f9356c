//go:build e2e

package ci

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Only GitHub has the archives that the real pins name, so this builds an
// rtk-inject whose pins are those of stand-in releases.
func TestPinCheck(t *testing.T) {
	sh := rig.NewShell(t)
	withGo(sh)
	server := kit.Unstarted(t, http.FileServer(http.Dir(sh.Path("releases"))))
	server.Start()
	sh.Env = append(sh.Env, "RTK_INJECT_RTK_FILE=", "RTK_INJECT_RTK_URL="+server.URL, "CGO_ENABLED=0")

	const amd64, arm64 = "rtk-x86_64-unknown-linux-musl.tar.gz", "rtk-aarch64-unknown-linux-gnu.tar.gz"
	publish := func(version, asset, binary string) string {
		archive := kit.Gzip(kit.Tar(kit.Text("rtk", binary)))
		sh.Write(filepath.Join("releases", "v"+version, asset), string(archive))
		return fmt.Sprintf("%s %s %s ", version, asset, kit.Digest(archive).Hex)
	}
	check := func(pins ...string) rig.Result {
		overlay := kit.Object{"Replace": kit.Object{filepath.Join(rig.Root(), "verify/pins.txt"): sh.Write("pins.txt", strings.Join(pins, "\n"))}}
		sh.Run("go", "build", "-C", rig.Root(), "-trimpath", "-buildvcs=false", "-ldflags=-s -w",
			"-overlay", sh.Write("overlay.json", string(kit.JSON(overlay))), "-o", sh.Path("pinned"), "./cmd/rtk-inject")
		return sh.Try(filepath.Join(rig.Root(), "scripts/check-pins.sh"), sh.Path("pinned"))
	}

	one, two := kit.Digest([]byte("one")).Hex, kit.Digest([]byte("two")).Hex
	pins := []string{publish("0.1.0", amd64, "one") + one, publish("0.1.0", arm64, "two")}
	want := fmt.Sprintf("ok   0.1.0 %s: binary sha256:%s\nok   0.1.0 %s: binary sha256:%s\n", amd64, one, arm64, two)
	if got := check(pins...); got.Code != 0 || got.Stdout != want {
		t.Errorf("want:\n%sgot %+v", want, got)
	}

	publish("0.1.0", amd64, "replaced")
	got := check(append(pins, publish("0.2.0", amd64, "one")+two, "0.3.0 "+amd64+" "+one)...)
	for _, text := range []string{"FAIL 0.1.0 " + amd64, "checksum mismatch", "ok   0.1.0 " + arm64, "FAIL 0.2.0", "the binary is sha256:" + one, "FAIL 0.3.0", "404"} {
		if got.Code != 1 || !strings.Contains(got.Stdout, text) {
			t.Errorf("want exit 1 and %q, got %+v", text, got)
		}
	}
}
