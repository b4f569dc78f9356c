package mirror_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// loseTopLayer has a registry lose rtk's layer of the twin app:TAG, and returns its digest.
func loseTopLayer(reg *kit.Server, tag string) string {
	twin := reg.Get("app:" + tag)
	layers := twin.Manifest().Layers
	lost := layers[len(layers)-1].Digest
	delete(twin.Blobs, lost)
	reg.Empty("app")
	reg.Put("app:"+tag, twin)
	return lost.Hex
}

func TestMirrorForceMendsATwinThatLostALayer(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Dst.Immutable = true
	r.Mirror().OK()
	lost := loseTopLayer(r.Dst, "1"+clitest.TwinSuffix)

	r.Mirror().OK().Counts("0 0 1 0 0")
	r.Mirror("--verify").Exits(1, "--force uploads the missing parts again")
	r.Add(r.Src.Ref("app:1"), r.Dst.Ref("app"), "--verify").Exits(1, "--force uploads the missing parts again")
	r.Anew()
	r.Mirror("--force", "--dry-run").OK()
	r.WantNone(r.Dst.Requests(), kit.Writes)
	r.Mirror("--force").OK().Counts("0 0 1 0 0")

	r.Mirror("--verify").OK()
	r.WithRTK("verify", r.Dst.Ref("app:1"+clitest.TwinSuffix)).OK()

	layout := []string{r.Src.Ref("app"), "oci:" + r.Path("layout"), "--copy-base"}
	r.WithRTK("mirror", layout...).OK()
	for _, hex := range []string{lost, r.Dst.Get("app:1" + clitest.TwinSuffix).Digest.Hex, clitest.MarkedImage("1").Digest.Hex} {
		blob := r.Path("layout/blobs/sha256/" + hex)
		if err := os.Remove(blob); err != nil {
			t.Fatal(err)
		}
		r.WithRTK("mirror", append(layout, "--force")...).OK()
		if _, err := os.Stat(blob); err != nil {
			t.Error(err)
		}
	}
}

func TestTheFirstNameSpeaksForAnAdd(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	add := func(tag string, more ...string) clitest.Outcome { return r.Add(append(more, r.Src.Ref("app:"+tag))...) }

	add("1", "--tag", "newest").OK("created ")
	add("2", "--tag", "newest").OK("created ")
	add("1", "--tag", "another,newest").OK("updated ")
	add("1", "--tag", "newest").OK("unchanged ")
}

func TestARerunNamesThePlatformsThatTheTwinLacks(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	r.Src.Put("app:1", kit.Index(nil, clitest.MarkedImage("i"), kit.Attestation(clitest.MarkedImage("i")), kit.Image{Platform: "linux/s390x"}.Build()))
	add := func(more ...string) clitest.Outcome {
		return r.Add(append(more, r.Src.Ref("app:1"), r.Dst.Ref("app"))...)
	}
	r.Mirror().OK("dropped linux/s390x")

	r.Mirror().OK("dropped linux/s390x").Counts("0 0 1 0 0")
	r.Anew()
	if out := add().OK("unchanged", "dropped linux/s390x"); strings.Count(out.Stderr, "warning") != 1 {
		t.Errorf("want one warning:\n%s", out.Stderr)
	}

	add("--unsupported", "keep").OK("updated")
	add("--unsupported", "keep").OK("unchanged", "kept linux/s390x without rtk")
	add("--platform", "linux/amd64").OK("updated")
	if out := add("--platform", "linux/amd64").OK("unchanged"); strings.Contains(out.Stderr, "warning") {
		t.Errorf("a platform that was not asked for draws a warning:\n%s", out.Stderr)
	}
}

func TestMirrorLosesNoWarning(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	var want []string
	for i := range 120 {
		platform := fmt.Sprint("plan9/cpu", i)
		r.Src.Put(fmt.Sprint("app:", i), kit.Index(nil, clitest.MarkedImage("i"), kit.Image{Platform: platform}.Build()))
		want = append(want, "dropped "+platform+":")
	}
	r.Src.Put("app:alias", r.Src.Get("app:7"))

	r.Mirror().OK(append(want, "app:7: dropped", "app:alias: dropped")...)
}

func TestMirrorGivesSignaturesOneRow(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "sha256-"+strings.Repeat("a", 64)+".sig", "sha256-"+strings.Repeat("b", 64))

	out := r.Mirror().OK().Counts("1 0 0 2 0").Row("skipped", "signatures", ": 2")

	if strings.Contains(out.Stdout, "sha256-") {
		t.Errorf("a signature has a row of its own:\n%s", out.Stdout)
	}
	clitest.Same(t, "lines of --json", len(r.Mirror("--json").OK().MirrorResults()), 3)
}
