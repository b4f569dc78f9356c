//go:build e2e

package verify

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

func TestTheRealARM64RTK(t *testing.T) {
	sh, rtk := rig.NewShell(t), rig.Tool(t, "arm64/rtk")
	sh.Env = append(sh.Env, "RTK_INJECT_RTK_FILE="+rtk, "RTK_TELEMETRY_DISABLED=1")
	digest := kit.Digest(kit.Must(os.ReadFile(rtk))).String()
	if !slices.ContainsFunc(verify.Pins(), func(p verify.Pin) bool {
		return p.Version == "0.50.0" && p.Arch == "arm64" && p.Binary.String() == digest
	}) {
		t.Fatalf("%s is not the pinned digest", digest)
	}
	sh.Run("umoci", "init", "--layout", "images")
	for _, release := range []string{"bookworm", "trixie"} {
		sh.Run("umoci", "new", "--image", "images:"+release)
		sh.Run("umoci", "raw", "add-layer", "--image", "images:"+release, rig.Tool(t, "arm64/"+release+".tar"))
		sh.Run("umoci", "config", "--image", "images:"+release, "--architecture", "arm64")
	}
	// qemu is static, so the image alone supplies the loader and the libraries.
	emulate := func(tag string, args ...string) rig.Result {
		root := sh.Path("root-" + tag)
		if _, err := os.Stat(root); err != nil {
			sh.Run("umoci", "raw", "unpack", "--image", "images:"+tag, root)
			sh.Run("cp", rig.Tool(t, "arm64/qemu-aarch64-static"), root+"/qemu")
			sh.Run("cp", rtk, root+"/by-hand")
		}
		return sh.Try("unshare", append([]string{"--net", "chroot", root, "/qemu"}, args...)...)
	}

	sh.Run("rtk-inject", "add", "--verify", "oci:images:trixie", "oci:images:twin")
	want(t, emulate("twin", "/usr/local/bin/rtk", "--version"), 0, "rtk 0.50.0")
	if r := emulate("twin", "/usr/local/bin/rtk", "rewrite", "cat a.txt"); !strings.Contains(r.Stdout, "rtk read a.txt") {
		t.Errorf("rewrite gave %+v", r)
	}

	want(t, sh.Try("rtk-inject", "add", "oci:images:bookworm"), 1, "needs GLIBC_2.39")
	want(t, emulate("bookworm", "/by-hand", "--version"), 1, "GLIBC_2.39' not found")
}
