package mirror_test

import (
	"net/http"
	"os"
	"slices"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestMirrorCheckSaysWhyATwinIsOutOfDate(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "current", "moved", "option", "rtk")
	r.Src.Put("app:index", kit.Index(nil, clitest.MarkedImage("i"), kit.Image{Platform: "linux/s390x"}.Build()))
	r.Src.Put("app:windows", kit.Image{Platform: "windows/amd64"}.Build())
	r.Src.Put("app:chart", kit.Artifact("application/x-config", "application/x-chart", "x"))
	r.Mirror("--same-tag").OK()
	r.Mirror("--same-tag", "--include", "option", "--env", "A=b").OK()
	r.Mirror("--same-tag", "--include", "rtk", "--rtk-version", "0.1.0").OK()
	r.Src.Put("app:moved", clitest.MarkedImage("elsewhere"))
	r.Src.Put("app:new", clitest.MarkedImage("new"))
	r.Anew()

	r.Mirror("--same-tag", "--check").Exits(3, "4 out of date").Counts("1 3 2 2 0").
		Row("missing", "app:new").Row("stale", "app:moved", "the base has moved").
		Row("stale", "app:option", "an option").Row("stale", "app:rtk", "it has rtk 0.1.0").Row("MISSING", "STALE")

	requests := slices.Concat(r.Src.Requests(), r.Dst.Requests())
	r.WantNone(requests, kit.Writes)
	for _, layer := range slices.Concat(r.Dst.Get("app:moved").Manifest().Layers, clitest.MarkedImage("new").Manifest().Layers) {
		r.WantNone(requests, layer.Digest.Hex)
	}
	result := r.Mirror("--same-tag", "--check", "--json", "--include", "moved").Exits(3).MirrorResults()[0]
	clitest.Same(t, "--json", []string{string(result.Status), string(result.Plan), result.Reason}, []string{"stale", "updated", "the base has moved"})
	clitest.Same(t, "the digest that is there", result.Digest, r.Dst.Get("app:moved").Digest.String())
	r.Mirror("--same-tag").OK().Counts("1 3 2 2 0")
	r.Mirror("--same-tag", "--check").OK().Counts("0 0 6 2 0")
}

func TestMirrorCheckAgreesWithARun(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*clitest.MirrorRig){
		"nothing":     func(*clitest.MirrorRig) {},
		"an orphan":   func(r *clitest.MirrorRig) { r.Src.Untag("app:2") },
		"a lost copy": func(r *clitest.MirrorRig) { r.Dst.Untag("app:2") },
		"a new artifact": func(r *clitest.MirrorRig) {
			r.Src.Put("app:3", kit.Artifact("application/x-config", "application/x", "x"))
		},
		"a new Windows": func(r *clitest.MirrorRig) { r.Src.Put("app:3", kit.Image{Platform: "windows/amd64"}.Build()) },
		"a twin as base": func(r *clitest.MirrorRig) {
			r.Add(r.Src.Ref("app:1"), r.Src.Ref("app:3"), "--env", "A=b").OK()
			r.Mirror("--copy-base", "--prune").OK()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := clitest.NewMirrorRig(t, "1", "2")
			r.Mirror("--copy-base", "--prune").OK()
			change(r)
			r.Anew()

			checked := r.Mirror("--copy-base", "--prune", "--check")

			r.WantNone(r.Dst.Requests(), kit.Writes)
			r.Mirror("--copy-base", "--prune").OK()
			writes := kit.Matching(r.Dst.Requests(), "^(PUT|DELETE) .*/manifests/")
			if want := 3 * min(len(writes), 1); checked.Code != want {
				t.Errorf("the check exits %d, and the run made the writes %q\n%s", checked.Code, writes, checked.Stdout)
			}
		})
	}
}

func TestMirrorCheckNeedsNoRTKAndMakesNoLayout(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "denied")
	args := []string{"mirror", r.Src.Ref("app"), "oci:" + r.Path("layout"), "--check", "--rtk-url", t.TempDir()}

	r.Run(args...).Exits(3).Counts("2 0 0 0 0")
	clitest.RefuseMatching(r.Src, "manifests/denied", http.StatusForbidden)
	r.Run(args...).Exits(1).Counts("1 0 0 0 1")

	if _, err := os.Stat(r.Path("layout")); err == nil {
		t.Error("a check made the layout")
	}
}
