package mirror_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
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
	r := clitest.NewMirrorRig(t, "1", "2")
	dir := r.Path("layout")
	args := []string{r.Src.Ref("app"), "oci:" + dir, "--copy-base", "--prune"}

	r.WithRTK("mirror", append(args, "--dry-run")...).OK().Counts("4 0 0 0 0 0")
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("a dry run made the layout")
	}
	r.WithRTK("mirror", args...).OK().Counts("4 0 0 0 0 0")
	before := kit.Must(os.Stat(dir + "/index.json"))
	r.Anew()
	r.WithRTK("mirror", args...).OK().Counts("0 0 4 0 0 0")
	r.WantNone(r.Src.Requests(), `^GET .*/(manifests|blobs)/`)
	if !os.SameFile(before, kit.Must(os.Stat(dir+"/index.json"))) {
		t.Error("the second run wrote index.json")
	}

	r.Src.Untag("app:1")
	r.Src.Put("app:3", clitest.MarkedImage("3"))
	r.Src.Put("app:bad", clitest.MarkedImage("bad"))
	clitest.RefuseMatching(r.Src, "manifests/bad", 400)
	r.WithRTK("mirror", args...).Exits(1).Counts("2 0 2 1 1 0")
	r.Src.Untag("app:bad")
	r.WithRTK("mirror", args...).OK().Counts("0 0 4 0 0 1")
	if got, want := mirroredNames(dir), []string{"1", "2", "2" + clitest.TwinSuffix, "3", "3" + clitest.TwinSuffix, recordTag}; !slices.Equal(got, want) {
		t.Errorf("the layout has %q, want %q", got, want)
	}
}

func TestMirrorCarriesTwinsAcrossAnAirGap(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	layout := "oci:" + r.Path("layout")
	r.WithRTK("mirror", r.Src.Ref("app"), layout).OK()
	r.WithRTK("mirror", r.Src.Ref("app"), layout, "--include", "2", "--copy-base").OK()

	r.WithRTK("mirror", layout, r.Dst.Ref("other")).OK().Counts("1 0 0 2 0").Row("skipped", "--copy-twins")
	// The folder has no rtk to download, and none is needed.
	far := []string{"mirror", layout, r.Dst.Ref("app"), "--copy-twins", "--copy-base", "--prune",
		"--rtk-version", kit.StandInVersion, "--rtk-sha256", kit.Digest(nil).Hex, "--rtk-url", t.TempDir()}
	r.Run(far...).OK().Counts("3 0 0 0 0 0")
	r.Run(far...).OK().Counts("0 0 3 0 0 0")

	r.WantTags("1+", "2", "2+")
	r.Mirror().OK().Counts("0 0 2 0 0")
}

func TestMirrorReadsAnArchiveByItsTags(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	r.Stdin = kit.Tar(kit.LayoutFiles(
		clitest.MarkedImage("1").Named("example.com/a:1"), clitest.MarkedImage("unnamed"),
		clitest.MarkedImage("a").Named("example.com/a:same"), clitest.MarkedImage("b").Named("example.com/b:same"),
	)...)

	r.WithRTK("mirror", "-", r.Dst.Ref("app")).Exits(1, "several images there have the tag same").Counts("1 0 0 1 1").Row("skipped", "no tag")

	r.WantTags("1+")
}
