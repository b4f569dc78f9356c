package mirror_test

import (
	"net/http"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// newPruneRig has mirrored and recorded its tags and one more, "gone", which the source then lost.
func newPruneRig(t *testing.T, tags ...string) *clitest.MirrorRig {
	r := clitest.NewMirrorRig(t, append(tags, "gone")...)
	r.Mirror("--prune").OK()
	r.Src.Untag("app:gone")
	r.Anew()
	return r
}

func TestMirrorPrunesOnlyOurOwnOrphans(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live", "unselected", "protected", "older")
	r.Src.Untag("app:protected")
	r.Src.Untag("app:older")
	r.Dst.Put("app:older-rtk0.1.0", r.Dst.Get("app:older"+clitest.TwinSuffix))
	r.Dst.Put("app:foreign"+clitest.TwinSuffix, clitest.MarkedImage("foreign"))
	r.Dst.Put("app:bundle"+clitest.TwinSuffix, kit.Index(nil, r.Dst.Get("app:live"+clitest.TwinSuffix)))
	r.Dst.Put("app:plain", clitest.MarkedImage("plain"))
	r.Mirror().OK()
	r.WantNone(r.Dst.Requests(), "^DELETE")

	r.Mirror("--prune", "--prune-unrecorded", "--exclude", "unselected", "--exclude", "protected").OK().
		Counts("0 0 1 2 0 3").Row("skipped", "foreign", "did not make it").Row("skipped", "bundle", "did not make it")

	r.WantTags("live+", "unselected+", "protected+", "foreign+", "bundle+", "plain")
}

func TestMirrorDoesNotPruneByMistake(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	config := r.Write("mirror.yaml", []byte("repositories:\n- {source: '"+r.Src.Ref("app")+"', destination: '"+r.Dst.Ref("app")+"', prune: true}\n"))
	r.WithRTK("mirror", "--config", config, "--prune=false", "--shard", "0/1").OK()

	r.WithRTK("mirror", r.Dst.Ref("app"), r.Dst.Ref("app"), "--prune").Exits(1, "no base tag at all")
	r.Src.Untag("app:live")
	r.Mirror("--prune").Exits(1, "no base tag at all")

	r.WantNone(r.Dst.Requests(), "^DELETE")
}

func TestMirrorNeverPrunesADigestThatIsInUse(t *testing.T) {
	t.Parallel()
	for user, setUp := range map[string]func(r *clitest.MirrorRig, twin kit.Content){
		"renamed" + clitest.TwinSuffix: func(r *clitest.MirrorRig, _ kit.Content) { r.Src.Put("app:renamed", clitest.MarkedImage("gone")) },
		"production":                   func(r *clitest.MirrorRig, twin kit.Content) { r.Dst.Put("app:production", twin) },
		"index":                        func(r *clitest.MirrorRig, twin kit.Content) { r.Dst.Put("app:index", kit.Index(nil, twin)) },
		"nested": func(r *clitest.MirrorRig, twin kit.Content) {
			r.Dst.Put("app:nested", kit.Index(nil, kit.Index(nil, twin)))
		},
	} {
		r := newPruneRig(t, "live")
		setUp(r, r.Dst.Get("app:gone"+clitest.TwinSuffix))

		r.Mirror("--prune", "--dry-run").OK().Row("skipped", "gone", user+" shares its digest")
		r.Mirror("--prune").OK().Row("skipped", "gone", user+" shares its digest")

		r.WantNone(r.Dst.Requests(), "^DELETE")
	}
}

func TestMirrorPrunesNothingWithoutTheWholePicture(t *testing.T) {
	t.Parallel()
	listOnly := func(s *kit.Server, tags ...string) {
		s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if strings.HasSuffix(req.URL.Path, "/tags/list") {
				_, _ = w.Write(kit.JSON(kit.Object{"tags": tags}))
				return
			}
			next.ServeHTTP(w, req)
		})
	}
	for want, harm := range map[string]func(*clitest.MirrorRig){
		"repository unknown": func(r *clitest.MirrorRig) { r.Src.Empty("app") },
		"list tags, page 2": func(r *clitest.MirrorRig) {
			r.Src.PageSize = 1
			clitest.RefuseMatching(r.Src, "last=", http.StatusNotFound)
		},
		"the tag b but":   func(r *clitest.MirrorRig) { listOnly(r.Src, "a") },
		"did not list it": func(r *clitest.MirrorRig) { listOnly(r.Src) },
		"the tag b-rtk":   func(r *clitest.MirrorRig) { listOnly(r.Dst, "a"+clitest.TwinSuffix, "gone"+clitest.TwinSuffix) },
		"nothing was deleted": func(r *clitest.MirrorRig) {
			r.Dst.PageSize = 1
			clitest.RefuseMatching(r.Dst, "last=", http.StatusBadRequest)
		},
		"app:gone": func(r *clitest.MirrorRig) { clitest.RefuseMatching(r.Src, "manifests/gone", http.StatusForbidden) },
		"app:unreadable": func(r *clitest.MirrorRig) {
			r.Dst.Put("app:unreadable", clitest.MarkedImage("x"))
			clitest.RefuseMatching(r.Dst, "manifests/unreadable", http.StatusForbidden)
		},
	} {
		r := newPruneRig(t, "a", "b")
		harm(r)

		r.Mirror("--prune").Exits(1, want)

		r.WantNone(r.Dst.Requests(), "^DELETE")
	}
}

func TestMirrorPrunesPastABrokenOrphan(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	broken := clitest.MarkedImage("broken")
	delete(broken.Blobs, broken.Manifest().Config.Digest)
	r.Dst.Put("app:broken"+clitest.TwinSuffix, broken)

	r.Mirror("--prune").Exits(1, "cannot be read").Counts("0 0 1 0 1 1")

	r.WantTags("live+", "broken+")
}

func TestMirrorSaysWhenTheRegistryDoesNotDelete(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	clitest.RefuseMatching(r.Dst, "^DELETE", http.StatusMethodNotAllowed)

	r.Mirror("--prune").Exits(1, "does not delete", "storage.delete.enabled").Counts("0 0 1 0 1 0")
}

func TestMirrorPrunesInPlace(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "live", "gone")
	r.Dst = r.Src
	r.Mirror("--prune").OK()
	r.Src.Untag("app:gone")

	r.Mirror("--prune").OK().Row("pruned", "gone")

	r.WantTags("live", "live+")
}
