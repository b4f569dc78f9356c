//go:build e2e

package verify

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	pins "github.com/rtk-inject/rtk-inject/verify"
)

var containerfile = filepath.Join(rig.Root(), "container", "Containerfile")

// build serves asset in place of the release, and builds localhost/built.
func build(sh *rig.Shell, file, base string, asset []byte, args ...string) rig.Result {
	server := kit.Unstarted(sh.T, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v0.50.0/rtk-x86_64-unknown-linux-musl.tar.gz" {
			sh.T.Errorf("the builder asked for %s", r.URL.Path)
		}
		_, _ = w.Write(asset)
	}))
	server.Start()
	defer server.Close()
	return sh.Try("buildah", append(append([]string{
		"bud", "--pull-never", "--network", "none", "-f", file, "-t", "localhost/built",
		"--build-arg", "BASE_IMAGE=" + base, "--build-arg", "RTK_URL=" + server.URL,
	}, args...), filepath.Dir(containerfile))...)
}

func TestContainerfileOnDebian(t *testing.T) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	sh.LoadDebian("localhost/debian:12")

	want(t, build(sh, containerfile, "localhost/debian:12", kit.Must(os.ReadFile(rig.RTK(t)))), 0)

	// With no rtk file and no way to a download.
	sh.Env = append(sh.Env, "RTK_INJECT_RTK_FILE=", "RTK_INJECT_RTK_URL="+sh.Path("nothing"))
	r := sh.Try("bash", "-c", "podman save localhost/built | rtk-inject verify - --run --base "+sh.Debian())
	want(t, r, 0, "plus rtk, and nothing else", "work in /bin/bash -l")
	want(t, sh.Try("rtk-inject", "verify", sh.Debian()), 3, "no rtk on PATH")
}

func TestContainerfileOnSmallBases(t *testing.T) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	load := func(name string, settings kit.Object, extra ...kit.File) string {
		image := busybox(sh, name, settings, append(extra, kit.Dir("srv"))...)
		sh.Run("podman", "tag", sh.Run("podman", "pull", "--quiet", "oci:"+name+":1"), "localhost/"+name)
		return image
	}
	verify := func(base string) {
		t.Helper()
		want(t, sh.Try("bash", "-c", "podman save localhost/built | rtk-inject verify - --run --base "+base), 0, "USER app", "nothing else")
	}
	settings := kit.Object{"User": "app", "Env": []string{"PATH=/usr/local/bin:/bin"}}
	base, rtk := load("small", settings), kit.Must(os.ReadFile(rig.RTK(t)))

	// The release archive is not at hand. A repack is refused, and stands in for
	// it in a copy of the file that has the repack's digest.
	repack := kit.Gzip(kit.Tar(kit.Program("rtk", rtk).With(0o700, 1001, 118)))
	want(t, build(sh, containerfile, "localhost/small", repack), 1, "error: checksum mismatch: got "+kit.Digest(repack).Hex)
	text := string(kit.Must(os.ReadFile(containerfile)))
	for _, pin := range pins.Pins() {
		text = strings.ReplaceAll(text, pin.Archive.Encoded(), kit.Digest(repack).Hex)
	}
	want(t, build(sh, sh.Write("Containerfile", text), "localhost/small", repack), 0)
	verify(base)

	base = load("distroless", settings, kit.Text(".wh.bin", ""))
	want(t, build(sh, containerfile, "localhost/distroless", rtk, "--build-arg", "TOOLS_IMAGE=localhost/small", "--format", "docker"), 0)
	verify(base)

	load("narrow", kit.Object{"Env": []string{"PATH=/bin"}})
	want(t, build(sh, containerfile, "localhost/narrow", rtk), 1, "\nerror: PATH lacks")
}
