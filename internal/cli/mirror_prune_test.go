package cli

import (
	"net/http"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// newPruneRig has mirrored its tags and one more, "gone", which the source then lost.
func newPruneRig(t *testing.T, tags ...string) *mirrorRig {
	r := newMirrorRig(t, append(tags, "gone")...)
	r.mirror().ok()
	r.src.Untag("app:gone")
	r.anew()
	return r
}

func TestMirrorPrunesOnlyOurOwnOrphans(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live", "unselected", "protected", "older")
	r.src.Untag("app:protected")
	r.src.Untag("app:older")
	r.dst.Put("app:older-rtk0.1.0", r.dst.Get("app:older"+twinSuffix))
	r.dst.Put("app:foreign"+twinSuffix, markedImage("foreign"))
	r.dst.Put("app:bundle"+twinSuffix, kit.Index(nil, r.dst.Get("app:live"+twinSuffix)))
	r.dst.Put("app:plain", markedImage("plain"))
	r.mirror().ok()
	r.wantNone(r.dst.Requests(), "^DELETE")

	r.mirror("--prune", "--exclude", "unselected", "--exclude", "protected").ok().
		counts("0 0 1 2 0 3").row("skipped", "foreign", "did not make it").row("skipped", "bundle", "did not make it")

	r.wantTags("live+", "unselected+", "protected+", "foreign+", "bundle+", "plain")
}

func TestMirrorDoesNotPruneByMistake(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	config := r.write("mirror.yaml", []byte("repositories:\n- {source: '"+r.src.Ref("app")+"', destination: '"+r.dst.Ref("app")+"', prune: true}\n"))
	r.withRTK("mirror", "--config", config, "--prune=false", "--shard", "0/1").ok()

	r.withRTK("mirror", r.dst.Ref("app"), r.dst.Ref("app"), "--prune").exits(1, "no base tag at all")
	r.src.Untag("app:live")
	r.mirror("--prune").exits(1, "no base tag at all")

	r.wantNone(r.dst.Requests(), "^DELETE")
}

func TestMirrorNeverPrunesADigestThatIsInUse(t *testing.T) {
	t.Parallel()
	for user, setUp := range map[string]func(r *mirrorRig, twin kit.Content){
		"renamed" + twinSuffix: func(r *mirrorRig, _ kit.Content) { r.src.Put("app:renamed", markedImage("gone")) },
		"production":           func(r *mirrorRig, twin kit.Content) { r.dst.Put("app:production", twin) },
		"index":                func(r *mirrorRig, twin kit.Content) { r.dst.Put("app:index", kit.Index(nil, twin)) },
		"nested":               func(r *mirrorRig, twin kit.Content) { r.dst.Put("app:nested", kit.Index(nil, kit.Index(nil, twin))) },
	} {
		r := newPruneRig(t, "live")
		setUp(r, r.dst.Get("app:gone"+twinSuffix))

		r.mirror("--prune", "--dry-run").ok().row("skipped", "gone", user+" shares its digest")
		r.mirror("--prune").ok().row("skipped", "gone", user+" shares its digest")

		r.wantNone(r.dst.Requests(), "^DELETE")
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
	for want, harm := range map[string]func(*mirrorRig){
		"repository unknown": func(r *mirrorRig) { r.src.Empty("app") },
		"list tags, page 2":  func(r *mirrorRig) { r.src.PageSize = 1; refuseMatching(r.src, "last=", http.StatusNotFound) },
		"the tag b but":      func(r *mirrorRig) { listOnly(r.src, "a") },
		"did not list it":    func(r *mirrorRig) { listOnly(r.src) },
		"the tag b-rtk":      func(r *mirrorRig) { listOnly(r.dst, "a"+twinSuffix, "gone"+twinSuffix) },
		"nothing was pruned": func(r *mirrorRig) { r.dst.PageSize = 1; refuseMatching(r.dst, "last=", http.StatusBadRequest) },
		"app:gone":           func(r *mirrorRig) { refuseMatching(r.src, "manifests/gone", http.StatusForbidden) },
		"app:unreadable": func(r *mirrorRig) {
			r.dst.Put("app:unreadable", markedImage("x"))
			refuseMatching(r.dst, "manifests/unreadable", http.StatusForbidden)
		},
	} {
		r := newPruneRig(t, "a", "b")
		harm(r)

		r.mirror("--prune").exits(1, want)

		r.wantNone(r.dst.Requests(), "^DELETE")
	}
}

func TestMirrorPrunesPastABrokenOrphan(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	broken := markedImage("broken")
	delete(broken.Blobs, broken.Manifest().Config.Digest)
	r.dst.Put("app:broken"+twinSuffix, broken)

	r.mirror("--prune").exits(1, "cannot be read").counts("0 0 1 0 1 1")

	r.wantTags("live+", "broken+")
}

func TestMirrorSaysWhenTheRegistryDoesNotDelete(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	refuseMatching(r.dst, "^DELETE", http.StatusMethodNotAllowed)

	r.mirror("--prune").exits(1, "does not delete", "storage.delete.enabled").counts("0 0 1 0 1 0")
}

func TestMirrorPrunesInPlace(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "live", "gone")
	r.dst = r.src
	r.mirror("--prune").ok()
	r.src.Untag("app:gone")

	r.mirror("--prune").ok().row("pruned", "gone")

	r.wantTags("live", "live+")
}
