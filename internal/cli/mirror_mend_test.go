package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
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
	r := newMirrorRig(t, "1")
	r.dst.Immutable = true
	r.mirror().ok()
	lost := loseTopLayer(r.dst, "1"+twinSuffix)

	r.mirror().ok().counts("0 0 1 0 0")
	r.mirror("--verify").exits(1, "--force sends what it lacks")
	r.add(r.src.Ref("app:1"), r.dst.Ref("app"), "--verify").exits(1, "--force sends what it lacks")
	r.anew()
	r.mirror("--force", "--dry-run").ok()
	r.wantNone(r.dst.Requests(), kit.Writes)
	r.mirror("--force").ok().counts("0 0 1 0 0")

	r.mirror("--verify").ok()
	r.withRTK("verify", r.dst.Ref("app:1"+twinSuffix)).ok()

	layout := []string{r.src.Ref("app"), "oci:" + r.path("layout"), "--copy-base"}
	r.withRTK("mirror", layout...).ok()
	for _, hex := range []string{lost, r.dst.Get("app:1" + twinSuffix).Digest.Hex, markedImage("1").Digest.Hex} {
		blob := r.path("layout/blobs/sha256/" + hex)
		if err := os.Remove(blob); err != nil {
			t.Fatal(err)
		}
		r.withRTK("mirror", append(layout, "--force")...).ok()
		if _, err := os.Stat(blob); err != nil {
			t.Error(err)
		}
	}
}

func TestTheFirstNameSpeaksForAnAdd(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "2")
	add := func(tag string, more ...string) outcome { return r.add(append(more, r.src.Ref("app:"+tag))...) }

	add("1", "--tag", "newest").ok("created ")
	add("2", "--tag", "newest").ok("created ")
	add("1", "--tag", "another,newest").ok("updated ")
	add("1", "--tag", "newest").ok("unchanged ")
}

func TestARerunNamesThePlatformsThatTheTwinLacks(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t)
	r.src.Put("app:1", kit.Index(nil, markedImage("i"), kit.Attestation(markedImage("i")), kit.Image{Platform: "linux/s390x"}.Build()))
	add := func(more ...string) outcome { return r.add(append(more, r.src.Ref("app:1"), r.dst.Ref("app"))...) }
	r.mirror().ok("dropped linux/s390x")

	r.mirror().ok("dropped linux/s390x").counts("0 0 1 0 0")
	r.anew()
	if out := add().ok("unchanged", "dropped linux/s390x"); strings.Count(out.stderr, "warning") != 1 {
		t.Errorf("want one warning:\n%s", out.stderr)
	}

	add("--unsupported", "keep").ok("updated")
	add("--unsupported", "keep").ok("unchanged", "kept linux/s390x without rtk")
	add("--platform", "linux/amd64").ok("updated")
	if out := add("--platform", "linux/amd64").ok("unchanged"); strings.Contains(out.stderr, "warning") {
		t.Errorf("a platform that was not asked for draws a warning:\n%s", out.stderr)
	}
}

func TestMirrorLosesNoWarning(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t)
	var want []string
	for i := range 120 {
		platform := fmt.Sprint("plan9/cpu", i)
		r.src.Put(fmt.Sprint("app:", i), kit.Index(nil, markedImage("i"), kit.Image{Platform: platform}.Build()))
		want = append(want, "dropped "+platform+":")
	}
	r.src.Put("app:alias", r.src.Get("app:7"))

	r.mirror().ok(append(want, "app:7: dropped", "app:alias: dropped")...)
}

func TestMirrorGivesSignaturesOneRow(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "sha256-"+strings.Repeat("a", 64)+".sig", "sha256-"+strings.Repeat("b", 64))

	out := r.mirror().ok().counts("1 0 0 2 0").row("skipped", "signatures", ": 2")

	if strings.Contains(out.stdout, "sha256-") {
		t.Errorf("a signature has a row of its own:\n%s", out.stdout)
	}
	same(t, "lines of --json", len(r.mirror("--json").ok().mirrorResults()), 3)
}
