package cli

import (
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestAddToScratch(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t, kit.ELF{}, kit.ELF{Arch: "arm64"}), kit.Serve(t, &kit.Registry{})
	copyFlag := "--copy=" + c.write("config.toml", []byte("a = 1\n")) + ":/etc/rtk/"
	c.add("scratch", reg.Ref("tools:1"), copyFlag).ok("created", "linux/amd64, linux/arm64")
	c.add("scratch", reg.Ref("tools:1"), copyFlag).ok("unchanged")

	twin := reg.Get("tools:1")
	for _, image := range twin.Children() {
		layers := image.Manifest().Layers
		same(t, "layers", len(layers), 2)
		same(t, "rtk's layer", describe(kit.Untar(image.Blobs[layers[0].Digest])),
			[]string{"usr/ 755 0:0", "usr/local/ 755 0:0", "usr/local/bin/ 755 0:0", "usr/local/bin/rtk 755 0:0"})
		same(t, "variables", image.Config().Config.Env, []string{"RTK_TELEMETRY_DISABLED=1"})
	}
	for _, blob := range twin.Blobs {
		if strings.Contains(string(blob), baseDigest) {
			t.Errorf("a base that is nowhere is named in %s", blob)
		}
	}

	digest := c.add("scratch", reg.Ref("tools:2"), "--verify").digest()
	same(t, "the twin of the twin", c.add(reg.Ref("tools:1"), reg.Ref("tools:3")).digest(), digest)
	same(t, "the digest that people pin", digest, "sha256:bf06ea8e2a0bb5b1d3da8554696c37d994d491207f74c6fe66ea932900e2d697")

	c.withRTK("verify", reg.Ref("tools:2"), "--base", "scratch").ok()
	c.withRTK("verify", reg.Ref("tools:1"), "--base", "scratch", copyFlag).ok()
	c.withRTK("verify", reg.Ref("tools:1"), "--base", "scratch").exits(exitRefused)

	c.add("scratch").exits(2, "name a DST")
	c.add("scratch", reg.Ref("tools")).exits(2, "name a DST with a tag")
	c.add("scratch", "docker-archive:"+c.path("one.tar")+":localhost/tools:1", "--platform", "linux/arm64").ok("linux/arm64")
}

func TestScratchHasNoPlatformThatNeedsLibraries(t *testing.T) {
	t.Parallel()
	c := newCLI(t, kit.ELF{}, kit.ELF{Arch: "arm64", Loader: "/lib/ld-linux-aarch64.so.1"})
	c.add("scratch", "oci:"+c.path("out")+":1").ok("dropped linux/arm64", "for linux/amd64\n")
	c.add("scratch", "oci:"+c.path("out")+":2", "--unsupported", "fail").exits(1, "linux/arm64")
	c.add("scratch", "oci:"+c.path("out")+":3", "--unsupported", "keep").exits(2, "nothing to keep")
}
