package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestAddWarnsOfAReferenceThatIsNotExpanded(t *testing.T) {
	t.Parallel()
	c, base := clitest.New(t), handMade(kit.Object{"Env": []string{"PATH=/usr/local/bin:/bin", "A=it's"}}).Build()
	for _, variable := range []string{"B=${A}/b", "B=$HOME/c"} {
		_, out := c.TwinOf(base, "--env", variable)
		out.OK("the value of B is stored with its $ as it is")
	}
	if _, out := c.TwinOf(base, "--env", `PS1=\$ `, "--env", "PRICE=$5"); strings.Contains(out.Stderr, "warning") {
		t.Errorf("a plain dollar sign gave:\n%s", out.Stderr)
	}
}

func TestAddNamesTheSettingsThatAnUpgradeLoses(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, handMade(kit.Object{"Env": []string{"PATH=/bin"}}).Build())
	c.Add(reg.Ref("app:1"), reg.Ref("app:twin"), "--env", "TZ=UTC", "--env", "A=1", "--label", "team=x").OK()
	const lost = "made with the variable TZ, the label team, and this one is not"

	c.Add(reg.Ref("app:twin"), reg.Ref("app:next"), "--env", "A=2", "--label", "other=x").OK(lost, "--env")
	c.Add(reg.Ref("app:1"), reg.Ref("app:twin"), "--env", "A=2").OK(lost)
	if out := c.Add(reg.Ref("app:1"), reg.Ref("app:twin"), "--env", "A=3").OK("updated"); strings.Contains(out.Stderr, "warning") {
		t.Errorf("nothing was lost, and yet:\n%s", out.Stderr)
	}
}

func TestAddConvertsToOCI(t *testing.T) {
	t.Parallel()
	amd64, s390x := kit.Image{Docker: true}.Build(), kit.Image{Docker: true, Platform: "linux/s390x"}.Build()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Index(nil, amd64, s390x))
	add := func(flags ...string) clitest.Outcome {
		return c.Add(append(flags, "--unsupported", "keep", reg.Ref("app:1"), reg.Ref("twin:1"))...)
	}
	plain := add().Digest()
	converted := add("--format", "oci", "--verify").OK("updated").Digest()
	add("--format", "oci").OK("unchanged")

	twin := reg.Get("twin:1")
	clitest.Same(t, "the index's type", twin.MediaType, types.OCIImageIndex)
	for i, child := range twin.Children() {
		base := []kit.Content{amd64, s390x}[i]
		clitest.Same(t, "the entry's type", child.MediaType, types.OCIManifestSchema1)
		clitest.Same(t, "the base's layer", child.Manifest().Layers[0].Digest, base.Manifest().Layers[0].Digest)
		if manifest := string(child.Blobs[child.Digest]); strings.Contains(manifest, "vnd.docker") {
			t.Errorf("a Docker type is left in %s", manifest)
		}
	}
	clitest.Same(t, "the kept platform's config", twin.Children()[1].RawConfig(), s390x.RawConfig())
	clitest.Same(t, "mirror's digest", func() string {
		c.WithRTK("mirror", "--format", "oci", "--unsupported", "keep", reg.Ref("app"), reg.Ref("copy")).OK()
		return reg.Get("copy:1" + clitest.TwinSuffix).Digest.String()
	}(), converted)
	clitest.Same(t, "the digest without the flag", add().OK("updated").Digest(), plain)
	add("--format", "v2s2").Exits(2, "the only one is oci")
}

func TestAddForceMendsALayout(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	src, dst := stored(c, kit.Image{}.Build().Named("1")), c.Path("out")
	digest := c.Add(src, dst).Digest()
	blob := func(digest string) string { return filepath.Join(dst, "blobs", strings.Replace(digest, ":", "/", 1)) }
	ours := blob(kit.Decode[v1.Manifest](kit.Must(os.ReadFile(blob(digest)))).Layers[1].Digest.String())
	clitest.Same(t, "removing rtk's layer", os.Remove(ours), nil)

	c.Add(src, dst, "--verify").Exits(1, "--force")
	clitest.Same(t, "the digest", c.Add(src, dst, "--force").Digest(), digest)
	c.WithRTK("verify", dst).OK()
}
