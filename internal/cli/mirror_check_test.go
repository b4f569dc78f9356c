package cli

import (
	"net/http"
	"os"
	"slices"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestMirrorCheckSaysWhyATwinIsOutOfDate(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "current", "moved", "option", "rtk")
	r.src.Put("app:index", kit.Index(nil, markedImage("i"), kit.Image{Platform: "linux/s390x"}.Build()))
	r.src.Put("app:windows", kit.Image{Platform: "windows/amd64"}.Build())
	r.src.Put("app:chart", kit.Artifact("application/x-config", "application/x-chart", "x"))
	r.mirror("--same-tag").ok()
	r.mirror("--same-tag", "--include", "option", "--env", "A=b").ok()
	r.mirror("--same-tag", "--include", "rtk", "--rtk-version", "0.1.0").ok()
	r.src.Put("app:moved", markedImage("elsewhere"))
	r.src.Put("app:new", markedImage("new"))
	r.anew()

	r.mirror("--same-tag", "--check").exits(3, "4 out of date").counts("1 3 2 2 0").
		row("missing", "app:new").row("stale", "app:moved", "the base has moved").
		row("stale", "app:option", "an option").row("stale", "app:rtk", "it has rtk 0.1.0").row("MISSING", "STALE")

	requests := slices.Concat(r.src.Requests(), r.dst.Requests())
	r.wantNone(requests, kit.Writes)
	for _, layer := range slices.Concat(r.dst.Get("app:moved").Manifest().Layers, markedImage("new").Manifest().Layers) {
		r.wantNone(requests, layer.Digest.Hex)
	}
	result := r.mirror("--same-tag", "--check", "--json", "--include", "moved").exits(3).mirrorResults()[0]
	same(t, "--json", []string{string(result.Status), string(result.Plan), result.Reason}, []string{"stale", "updated", "the base has moved"})
	r.mirror("--same-tag").ok().counts("1 3 2 2 0")
	r.mirror("--same-tag", "--check").ok().counts("0 0 6 2 0")
}

func TestMirrorCheckAgreesWithARun(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*mirrorRig){
		"nothing":        func(*mirrorRig) {},
		"an orphan":      func(r *mirrorRig) { r.src.Untag("app:2") },
		"a lost copy":    func(r *mirrorRig) { r.dst.Untag("app:2") },
		"a foreign twin": func(r *mirrorRig) { r.dst.Put("app:2"+twinSuffix, markedImage("theirs")) },
		"a new artifact": func(r *mirrorRig) { r.src.Put("app:3", kit.Artifact("application/x-config", "application/x", "x")) },
		"a new Windows":  func(r *mirrorRig) { r.src.Put("app:3", kit.Image{Platform: "windows/amd64"}.Build()) },
		"a twin as base": func(r *mirrorRig) {
			r.add(r.src.Ref("app:1"), r.src.Ref("app:3"), "--env", "A=b").ok()
			r.mirror("--copy-base").ok()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newMirrorRig(t, "1", "2")
			r.mirror("--copy-base").ok()
			change(r)
			r.anew()

			checked := r.mirror("--copy-base", "--prune", "--check")

			r.wantNone(r.dst.Requests(), kit.Writes)
			r.mirror("--copy-base", "--prune").ok()
			writes := kit.Matching(r.dst.Requests(), "^(PUT|DELETE) .*/manifests/")
			if want := 3 * min(len(writes), 1); checked.code != want {
				t.Errorf("the check exits %d, and the run made the writes %q\n%s", checked.code, writes, checked.stdout)
			}
		})
	}
}

func TestMirrorCheckNeedsNoRTKAndMakesNoLayout(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "denied")
	args := []string{"mirror", r.src.Ref("app"), "oci:" + r.path("layout"), "--check", "--rtk-url", t.TempDir()}

	r.run(args...).exits(3).counts("2 0 0 0 0")
	refuseMatching(r.src, "manifests/denied", http.StatusForbidden)
	r.run(args...).exits(1).counts("1 0 0 0 1")

	if _, err := os.Stat(r.path("layout")); err == nil {
		t.Error("a check made the layout")
	}
}
