package cli

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestMirrorSameTagGivesTheTwinItsBasesTag(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "2")
	r.src.Put("app:index", kit.Index(nil, markedImage("i")))

	r.mirror("--same-tag").ok().counts("3 0 0 0 0")

	r.wantTags("1", "2", "index")
	same(t, "the digest", r.dst.Get("app:1").Digest.String(), r.add(r.src.Ref("app:1"), r.dst.Ref("other")).digest())
	r.anew()
	r.mirror("--same-tag").ok().counts("0 0 3 0 0")
	r.wantNone(r.src.Requests(), `^GET .*/(manifests|blobs)/`)
	r.src.Put("app:2", markedImage("moved"))
	r.mirror("--same-tag").ok().counts("0 1 2 0 0")
	r.mirror("--same-tag", "--rtk-version", "9.9.9").ok().counts("0 3 0 0 0")
	r.wantTags("1", "2", "index")
}

func TestMirrorSameTagReplacesOnlyOurOwn(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "free", "plain", "foreign", "bundle", "chart")
	r.mirror("--same-tag", "--include", "free").ok()
	r.src.Put("app:windows", kit.Image{Platform: "windows/amd64"}.Build())
	theirs := map[string]kit.Content{
		"plain": markedImage("plain"), "foreign": markedImage("theirs"), "windows": r.src.Get("app:windows"),
		"bundle": kit.Index(nil, r.dst.Get("app:free")), "chart": kit.Artifact("application/x-config", "application/x-chart", "x"),
	}
	for tag, content := range theirs {
		r.dst.Put("app:"+tag, content)
	}

	r.mirror("--same-tag").exits(3, "did not make it", "--force").counts("0 0 1 1 4")

	for tag, content := range theirs {
		same(t, tag, r.dst.Get("app:"+tag).Digest, content.Digest)
	}
	refuseMatching(r.dst, "(HEAD|GET) .*/manifests/foreign", http.StatusForbidden)
	r.mirror("--same-tag", "--include", "foreign").exits(1, "cannot be read")
	r.dst.Intercept(nil)
	r.mirror("--same-tag", "--force").ok().counts("0 4 1 1 0")
}

func TestMirrorSameTagKeepsWhatIsPushedMeanwhile(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	meanwhile(r.src, "GET .*/blobs/", func() { r.dst.Put("app:1", markedImage("theirs")) })

	r.mirror("--same-tag").exits(3, "another writer")

	same(t, "the tag", r.dst.Get("app:1").Digest, markedImage("theirs").Digest)
}

func TestMirrorSameTagNeverWritesOverItsSource(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	kit.WriteLayout(r.path("layout"), markedImage("1").Named("1"))
	list := r.write("images.txt", []byte(r.src.Ref("app:1")))
	crossed := r.write("crossed.txt", []byte(r.src.Ref("app:1")+"\n"+r.dst.Ref("mirror/app:2")))
	for _, args := range [][]string{
		{r.src.Ref("app"), "docker://" + r.src.Ref("app")},
		{r.src.Ref("app"), strings.Replace(r.src.Ref("app"), "127.0.0.1", "localhost", 1)},
		{"oci:" + r.path("layout"), r.dir + "/./layout/"},
		{"--images", list, r.src.Host},
		{"--images", crossed, r.dst.Ref("mirror")},
	} {
		r.withRTK("mirror", append(args, "--same-tag", "--force")...).exits(2, "would replace their bases")
	}
	r.mirror("--same-tag", "--copy-base").exits(2, "cannot have the same tag")
	r.wantNone(slices.Concat(r.src.Requests(), r.dst.Requests()), ".")
}

func TestMirrorSameTagPrunesOnlyOurOrphans(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "live", "gone", "pinned")
	r.mirror("--same-tag").ok()
	r.src.Untag("app:gone")
	r.src.Untag("app:pinned")
	r.dst.Put("app:theirs", markedImage("theirs"))
	r.dst.Put("app:production", r.dst.Get("app:live"))
	r.mirror("--prune", "--dry-run").ok().counts("1 0 0 0 0 0")

	r.mirror("--same-tag", "--prune", "--exclude", "pinned").ok().counts("0 0 1 1 0 1").row("production", "shares its digest")

	r.wantTags("live", "pinned", "theirs", "production")
}

func TestMirrorSameTagCrossesAnAirGap(t *testing.T) {
	t.Parallel()
	for _, outside := range [][]string{{"--same-tag"}, {"--copy-base"}} {
		r := newMirrorRig(t, "1")
		layout := "oci:" + r.path("layout")
		r.withRTK("mirror", append(outside, r.src.Ref("app"), layout, "--env", "TZ=UTC")...).ok()
		inside := []string{layout, r.dst.Ref("app"), "--copy-twins", "--same-tag", "--prune"}

		r.withRTK("mirror", inside...).ok().counts("1 0 0 0 0 0")
		r.withRTK("mirror", inside...).ok().counts("0 0 1 0 0 0")

		r.mirror("--same-tag", "--env", "TZ=UTC").ok().counts("0 0 1 0 0")
	}
}

func TestMirrorCopiesATwinUnderAPlainTagAsItIs(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	r.src.Put("app:index", kit.Index(nil, markedImage("i")))
	r.withRTK("mirror", r.src.Ref("app"), r.src.Ref("gap"), "--same-tag", "--sbom").ok()
	inside := []string{r.src.Ref("gap"), r.dst.Ref("app"), "--copy-twins"}

	r.withRTK("mirror", inside...).ok().counts("2 0 0 0 0")
	r.withRTK("mirror", append(inside, "--copy-base")...).ok().counts("2 0 2 0 0")
	r.withRTK("mirror", append(inside, "--rtk-version", "9.9.9")...).exits(1, "it is a twin with rtk", "copies it")

	r.wantTags("1", "1+", "index", "index+")
	for _, tag := range []string{"1", "index"} {
		same(t, tag, r.dst.Get("app:"+tag+twinSuffix).Digest, r.src.Get("gap:"+tag).Digest)
	}
}

func TestMirrorCopyTwinsReadsNoBaseOfACurrentTwin(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	r.mirror("--copy-twins").ok()
	r.anew()

	r.mirror("--copy-twins").ok().counts("0 0 1 0 0")

	r.wantNone(r.src.Requests(), `^GET .*/(manifests|blobs)/`)
}

func TestMirrorSameTagSuggestsNoCopyOfTheBase(t *testing.T) {
	t.Parallel()
	out := newMirrorRig(t).mirror("--same-tag", "--copy-signatures").exits(2, "pass --copy-twins")
	if strings.Contains(out.stderr, "--copy-base") {
		t.Errorf("the hint names a flag that would be refused:\n%s", out.stderr)
	}
}
