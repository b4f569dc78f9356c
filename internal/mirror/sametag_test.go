package mirror_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestMirrorSameTagGivesTheTwinItsBasesTag(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	r.Src.Put("app:index", kit.Index(nil, clitest.MarkedImage("i")))

	r.Mirror("--same-tag").OK().Counts("3 0 0 0 0")

	r.WantTags("1", "2", "index")
	clitest.Same(t, "the digest", r.Dst.Get("app:1").Digest.String(), r.Add(r.Src.Ref("app:1"), r.Dst.Ref("other")).Digest())
	r.Anew()
	r.Mirror("--same-tag").OK().Counts("0 0 3 0 0")
	r.WantNone(r.Src.Requests(), `^GET .*/(manifests|blobs)/`)
	r.Src.Put("app:2", clitest.MarkedImage("moved"))
	r.Mirror("--same-tag").OK().Counts("0 1 2 0 0")
	r.Mirror("--same-tag", "--rtk-version", "9.9.9").OK().Counts("0 3 0 0 0")
	r.WantTags("1", "2", "index")
}

func TestMirrorSameTagReplacesOnlyOurOwn(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "free", "plain", "foreign", "bundle", "chart")
	r.Mirror("--same-tag", "--include", "free").OK()
	r.Src.Put("app:windows", kit.Image{Platform: "windows/amd64"}.Build())
	theirs := map[string]kit.Content{
		"plain": clitest.MarkedImage("plain"), "foreign": clitest.MarkedImage("theirs"), "windows": r.Src.Get("app:windows"),
		"bundle": kit.Index(nil, r.Dst.Get("app:free")), "chart": kit.Artifact("application/x-config", "application/x-chart", "x"),
	}
	for tag, content := range theirs {
		r.Dst.Put("app:"+tag, content)
	}

	r.Mirror("--same-tag").Exits(3, "did not make it", "--force").Counts("0 0 1 1 4")

	for tag, content := range theirs {
		clitest.Same(t, tag, r.Dst.Get("app:"+tag).Digest, content.Digest)
	}
	clitest.RefuseMatching(r.Dst, "(HEAD|GET) .*/manifests/foreign", http.StatusForbidden)
	r.Mirror("--same-tag", "--include", "foreign").Exits(1, "cannot be read")
	r.Dst.Intercept(nil)
	r.Mirror("--same-tag", "--force").OK().Counts("0 4 1 1 0")
}

func TestMirrorSameTagKeepsWhatIsPushedMeanwhile(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	meanwhile(r.Src, "GET .*/blobs/", func() { r.Dst.Put("app:1", clitest.MarkedImage("theirs")) })

	r.Mirror("--same-tag").Exits(3, "another writer")

	clitest.Same(t, "the tag", r.Dst.Get("app:1").Digest, clitest.MarkedImage("theirs").Digest)
}

func TestMirrorSameTagNeverWritesOverItsSource(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	kit.WriteLayout(r.Path("layout"), clitest.MarkedImage("1").Named("1"))
	list := r.Write("images.txt", []byte(r.Src.Ref("app:1")))
	crossed := r.Write("crossed.txt", []byte(r.Src.Ref("app:1")+"\n"+r.Dst.Ref("mirror/app:2")))
	for _, args := range [][]string{
		{r.Src.Ref("app"), "docker://" + r.Src.Ref("app")},
		{r.Src.Ref("app"), strings.Replace(r.Src.Ref("app"), "127.0.0.1", "localhost", 1)},
		{"oci:" + r.Path("layout"), r.Dir + "/./layout/"},
		{"--images", list, r.Src.Host},
		{"--images", crossed, r.Dst.Ref("mirror")},
	} {
		r.WithRTK("mirror", append(args, "--same-tag", "--force")...).Exits(2, "would replace their bases")
	}
	r.Mirror("--same-tag", "--copy-base").Exits(2, "cannot have the same tag")
	r.WantNone(slices.Concat(r.Src.Requests(), r.Dst.Requests()), ".")
}

func TestMirrorSameTagPrunesOnlyOurOrphans(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "live", "gone", "pinned")
	r.Mirror("--same-tag", "--prune").OK()
	r.Src.Untag("app:gone")
	r.Src.Untag("app:pinned")
	r.Dst.Put("app:theirs", clitest.MarkedImage("theirs"))
	r.Dst.Put("app:production", r.Dst.Get("app:live"))
	r.Mirror("--prune", "--dry-run").OK().Counts("1 0 0 0 0 0")

	r.Mirror("--same-tag", "--prune", "--prune-unrecorded", "--exclude", "pinned").OK().Counts("0 0 1 1 0 1").Row("production", "shares its digest")

	r.WantTags("live", "pinned", "theirs", "production")
}

func TestMirrorSameTagCrossesAnAirGap(t *testing.T) {
	t.Parallel()
	for _, outside := range [][]string{{"--same-tag"}, {"--copy-base"}} {
		r := clitest.NewMirrorRig(t, "1")
		layout := "oci:" + r.Path("layout")
		r.WithRTK("mirror", append(outside, r.Src.Ref("app"), layout, "--env", "TZ=UTC")...).OK()
		inside := []string{layout, r.Dst.Ref("app"), "--copy-twins", "--same-tag", "--prune"}

		r.WithRTK("mirror", inside...).OK().Counts("1 0 0 0 0 0")
		r.WithRTK("mirror", inside...).OK().Counts("0 0 1 0 0 0")

		r.Mirror("--same-tag", "--env", "TZ=UTC").OK().Counts("0 0 1 0 0")
	}
}

func TestMirrorCopiesATwinUnderAPlainTagAsItIs(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Src.Put("app:index", kit.Index(nil, clitest.MarkedImage("i")))
	r.WithRTK("mirror", r.Src.Ref("app"), r.Src.Ref("gap"), "--same-tag", "--sbom").OK()
	inside := []string{r.Src.Ref("gap"), r.Dst.Ref("app"), "--copy-twins"}

	r.WithRTK("mirror", inside...).OK().Counts("2 0 0 0 0")
	r.WithRTK("mirror", append(inside, "--copy-base")...).OK().Counts("2 0 2 0 0")
	r.WithRTK("mirror", append(inside, "--rtk-version", "9.9.9")...).Exits(1, "it is a twin with rtk", "copies it")

	r.WantTags("1", "1+", "index", "index+")
	for _, tag := range []string{"1", "index"} {
		clitest.Same(t, tag, r.Dst.Get("app:"+tag+clitest.TwinSuffix).Digest, r.Src.Get("gap:"+tag).Digest)
	}
}

func TestMirrorCopyTwinsReadsNoBaseOfACurrentTwin(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Mirror("--copy-twins").OK()
	r.Anew()

	r.Mirror("--copy-twins").OK().Counts("0 0 1 0 0")

	r.WantNone(r.Src.Requests(), `^GET .*/(manifests|blobs)/`)
}

func TestMirrorSameTagSuggestsNoCopyOfTheBase(t *testing.T) {
	t.Parallel()
	out := clitest.NewMirrorRig(t).Mirror("--same-tag", "--copy-signatures").Exits(2, "pass --copy-twins")
	if strings.Contains(out.Stderr, "--copy-base") {
		t.Errorf("the hint names a flag that would be refused:\n%s", out.Stderr)
	}
}
