package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestAddWarnsThatNothingIsExpanded(t *testing.T) {
	t.Parallel()
	c, base := newCLI(t), handMade(kit.Object{"Env": []string{"PATH=/usr/local/bin:/bin", "A=it's"}}).Build()
	for variable, want := range map[string]string{
		"PATH=/opt/tools:$PATH": "--env 'PATH=/opt/tools:/usr/local/bin:/bin'",
		"B=${A}/b":              `--env 'B=it'\''s/b'`,
		"C=$HOME/c":             "write the value out",
	} {
		_, out := c.twinOf(base, "--env", variable)
		out.ok("nothing in an image's variables is expanded", want)
	}
	if _, out := c.twinOf(base, "--env", `PS1=\$ `, "--env", "PRICE=$5"); strings.Contains(out.stderr, "warning") {
		t.Errorf("a plain dollar sign gave:\n%s", out.stderr)
	}
}

func TestAddNamesTheSettingsThatAnUpgradeLoses(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), serveBase(t, handMade(kit.Object{"Env": []string{"PATH=/bin"}}).Build())
	c.add(reg.Ref("app:1"), reg.Ref("app:twin"), "--env", "TZ=UTC", "--env", "A=1", "--label", "team=x").ok()
	const lost = "made with the variable TZ, the label team, and this one is not"

	c.add(reg.Ref("app:twin"), reg.Ref("app:next"), "--env", "A=2").ok(lost, "--env")
	c.add(reg.Ref("app:1"), reg.Ref("app:twin"), "--env", "A=2").ok(lost)
	if out := c.add(reg.Ref("app:1"), reg.Ref("app:twin"), "--env", "A=3").ok("updated"); strings.Contains(out.stderr, "warning") {
		t.Errorf("nothing was lost, and yet:\n%s", out.stderr)
	}
}

func TestAddConvertsToOCI(t *testing.T) {
	t.Parallel()
	amd64, s390x := kit.Image{Docker: true}.Build(), kit.Image{Docker: true, Platform: "linux/s390x"}.Build()
	c, reg := newCLI(t), serveBase(t, kit.Index(nil, amd64, s390x))
	add := func(flags ...string) outcome {
		return c.add(append(flags, "--unsupported", "keep", reg.Ref("app:1"), reg.Ref("twin:1"))...)
	}
	plain := add().digest()
	converted := add("--format", "oci", "--verify").ok("updated").digest()
	add("--format", "oci").ok("unchanged")

	twin := reg.Get("twin:1")
	same(t, "the index's type", twin.MediaType, types.OCIImageIndex)
	for i, child := range twin.Children() {
		base := []kit.Content{amd64, s390x}[i]
		same(t, "the entry's type", child.MediaType, types.OCIManifestSchema1)
		same(t, "the base's layer", child.Manifest().Layers[0].Digest, base.Manifest().Layers[0].Digest)
		if manifest := string(child.Blobs[child.Digest]); strings.Contains(manifest, "vnd.docker") {
			t.Errorf("a Docker type is left in %s", manifest)
		}
	}
	same(t, "the kept platform's config", twin.Children()[1].RawConfig(), s390x.RawConfig())
	same(t, "mirror's digest", func() string {
		c.withRTK("mirror", "--format", "oci", "--unsupported", "keep", reg.Ref("app"), reg.Ref("copy")).ok()
		return reg.Get("copy:1" + twinSuffix).Digest.String()
	}(), converted)
	same(t, "the digest without the flag", add().ok("updated").digest(), plain)
	add("--format", "v2s2").exits(2, "the only one is oci")
}

func TestAddForceMendsALayout(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	src, dst := c.stored(kit.Image{}.Build().Named("1")), c.path("out")
	digest := c.add(src, dst).digest()
	blob := func(digest string) string { return filepath.Join(dst, "blobs", strings.Replace(digest, ":", "/", 1)) }
	ours := blob(kit.Decode[v1.Manifest](kit.Must(os.ReadFile(blob(digest)))).Layers[1].Digest.String())
	same(t, "removing rtk's layer", os.Remove(ours), nil)

	c.add(src, dst, "--verify").exits(1, "--force")
	same(t, "the digest", c.add(src, dst, "--force").digest(), digest)
	c.withRTK("verify", dst).ok()
}
