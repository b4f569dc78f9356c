package cli_test

import (
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestAddToScratch(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"}), kit.Serve(t, &kit.Registry{})
	copyFlag := "--copy=" + c.Write("config.toml", []byte("a = 1\n")) + ":/etc/rtk/"
	c.Add("scratch", reg.Ref("tools:1"), copyFlag).OK("created", "linux/amd64, linux/arm64")
	c.Add("scratch", reg.Ref("tools:1"), copyFlag).OK("unchanged")

	twin := reg.Get("tools:1")
	for _, image := range twin.Children() {
		layers := image.Manifest().Layers
		clitest.Same(t, "layers", len(layers), 2)
		clitest.Same(t, "rtk's layer", clitest.Describe(kit.Untar(image.Blobs[layers[0].Digest])),
			[]string{"usr/ 755 0:0", "usr/local/ 755 0:0", "usr/local/bin/ 755 0:0", "usr/local/bin/rtk 755 0:0"})
		clitest.Same(t, "variables", image.Config().Config.Env, []string{"RTK_TELEMETRY_DISABLED=1"})
	}
	for _, blob := range twin.Blobs {
		if strings.Contains(string(blob), clitest.BaseDigestKey) {
			t.Errorf("a base that is nowhere is named in %s", blob)
		}
	}

	digest := c.Add("scratch", reg.Ref("tools:2"), "--verify").Digest()
	clitest.Same(t, "the twin of the twin", c.Add(reg.Ref("tools:1"), reg.Ref("tools:3")).Digest(), twin.Digest.String())
	clitest.Same(t, "the digest that people pin", digest, "sha256:bf06ea8e2a0bb5b1d3da8554696c37d994d491207f74c6fe66ea932900e2d697")

	c.WithRTK("verify", reg.Ref("tools:2"), "--base", "scratch").OK()
	c.WithRTK("verify", reg.Ref("tools:1"), "--base", "scratch", copyFlag).OK()
	c.WithRTK("verify", reg.Ref("tools:1"), "--base", "scratch").Exits(clitest.Refused)

	c.Add("scratch").Exits(2, "name a DST")
	c.Add("scratch", reg.Ref("tools")).Exits(2, "name a DST with a tag")
	c.Add("scratch", "docker-archive:"+c.Path("one.tar")+":localhost/tools:1", "--platform", "linux/arm64").OK("linux/arm64")
}

func TestScratchHasNoPlatformThatNeedsLibraries(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64", Loader: "/lib/ld-linux-aarch64.so.1"})
	c.Add("scratch", "oci:"+c.Path("out")+":1").OK("dropped linux/arm64", "for linux/amd64\n")
	c.Add("scratch", "oci:"+c.Path("out")+":2", "--unsupported", "fail").Exits(1, "linux/arm64")
	c.Add("scratch", "oci:"+c.Path("out")+":3", "--unsupported", "keep").Exits(2, "nothing to keep")
}
