package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// mirroredNames lists a layout, which need not exist yet.
func mirroredNames(dir string) (names []string) {
	data, err := os.ReadFile(filepath.Join(dir, "index.json"))
	if err != nil {
		return nil
	}
	for _, desc := range kit.Decode[v1.IndexManifest](data).Manifests {
		names = append(names, desc.Annotations["org.opencontainers.image.ref.name"])
	}
	slices.Sort(names)
	return names
}

func TestMirrorKeepsALayout(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "2")
	dir := r.path("layout")
	args := []string{r.src.Ref("app"), "oci:" + dir, "--copy-base", "--prune"}

	r.withRTK("mirror", append(args, "--dry-run")...).ok().counts("4 0 0 0 0 0")
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("a dry run made the layout")
	}
	r.withRTK("mirror", args...).ok().counts("4 0 0 0 0 0")
	before := kit.Must(os.Stat(dir + "/index.json"))
	r.anew()
	r.withRTK("mirror", args...).ok().counts("0 0 4 0 0 0")
	r.wantNone(r.src.Requests(), `^GET .*/(manifests|blobs)/`)
	if !os.SameFile(before, kit.Must(os.Stat(dir+"/index.json"))) {
		t.Error("the second run wrote index.json")
	}

	r.src.Untag("app:1")
	r.src.Put("app:3", markedImage("3"))
	r.src.Put("app:bad", markedImage("bad"))
	refuseMatching(r.src, "manifests/bad", 400)
	r.withRTK("mirror", args...).exits(1).counts("2 0 2 1 1 0")
	r.src.Untag("app:bad")
	r.withRTK("mirror", args...).ok().counts("0 0 4 0 0 1")
	if got, want := mirroredNames(dir), []string{"1", "2", "2" + twinSuffix, "3", "3" + twinSuffix}; !slices.Equal(got, want) {
		t.Errorf("the layout has %q, want %q", got, want)
	}
}

func TestMirrorCarriesTwinsAcrossAnAirGap(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "2")
	layout := "oci:" + r.path("layout")
	r.withRTK("mirror", r.src.Ref("app"), layout).ok()
	r.withRTK("mirror", r.src.Ref("app"), layout, "--include", "2", "--copy-base").ok()

	r.withRTK("mirror", layout, r.dst.Ref("other")).ok().counts("1 0 0 2 0").row("skipped", "--copy-twins")
	// The folder has no rtk to download, and none is needed.
	far := []string{"mirror", layout, r.dst.Ref("app"), "--copy-twins", "--copy-base", "--prune",
		"--rtk-version", kit.StandInVersion, "--rtk-sha256", kit.Digest(nil).Hex, "--rtk-url", t.TempDir()}
	r.run(far...).ok().counts("3 0 0 0 0 0")
	r.run(far...).ok().counts("0 0 3 0 0 0")

	r.wantTags("1+", "2", "2+")
	r.mirror().ok().counts("0 0 2 0 0")
}

func TestMirrorReadsAnArchiveByItsTags(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t)
	r.stdin = kit.Tar(kit.LayoutFiles(
		markedImage("1").Named("example.com/a:1"), markedImage("unnamed"),
		markedImage("a").Named("example.com/a:same"), markedImage("b").Named("example.com/b:same"),
	)...)

	r.withRTK("mirror", "-", r.dst.Ref("app")).exits(1, "several images there have the tag same").counts("1 0 0 1 1").row("skipped", "no tag")

	r.wantTags("1+")
}
