package cli

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// meanwhile does something after a registry has answered the first request that
// matches, and before the client has that answer.
func meanwhile(s *kit.Server, pattern string, do func()) {
	re, once := regexp.MustCompile(pattern), sync.OnceFunc(do)
	s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		next.ServeHTTP(w, req)
		if re.MatchString(req.Method + " " + req.URL.Path) {
			once()
		}
	})
}

func TestMirrorTakesNoArtifactForABase(t *testing.T) {
	t.Parallel()
	signature := "sha256-" + strings.Repeat("a", 64)
	chart := kit.Artifact("application/vnd.cncf.helm.config.v1+json", "application/x-chart", "x")
	for tag, content := range map[string]func(*mirrorRig) kit.Content{
		signature + ".sig": func(*mirrorRig) kit.Content { return markedImage("signature") },
		signature:          func(*mirrorRig) kit.Content { return kit.Index(nil, chart) },
		"chart":            func(*mirrorRig) kit.Content { return chart },
		"charts":           func(*mirrorRig) kit.Content { return kit.Index(nil, chart) },
		"latest-rtk":       func(r *mirrorRig) kit.Content { return r.dst.Get("app:gone" + twinSuffix) },
	} {
		r := newPruneRig(t)
		r.src.Put("app:"+tag, content(r))

		r.mirror("--prune").exits(1, "no base tag at all")
		r.mirror("--prune", "--include", "gone").exits(1, "no base tag at all")

		r.wantTags("gone+")
		r.src.Put("app:unselected", markedImage("a base"))
		r.mirror("--prune", "--include", "gone").ok().row("pruned", "gone")
	}
}

func TestMirrorPrunesNothingWhereATagFailed(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*mirrorRig){
		"the write":   func(r *mirrorRig) { refuseMatching(r.dst, "PUT .*/manifests/renamed", http.StatusForbidden) },
		"the look-up": func(r *mirrorRig) { refuseMatching(r.src, "manifests/renamed", http.StatusForbidden) },
		"the read":    func(r *mirrorRig) { refuseMatching(r.src, "GET .*/blobs/", http.StatusForbidden) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newPruneRig(t, "live")
			r.src.Put("app:renamed", markedImage("gone"))
			harm(r)

			r.mirror("--prune").exits(1).row("skipped", "gone", "not pruned")

			r.wantTags("live+", "gone+")
		})
	}
}

func TestMirrorPruneSeesWhatAnotherJobTags(t *testing.T) {
	t.Parallel()
	for name, tag := range map[string]func(*mirrorRig, kit.Content){
		"a new tag":   func(r *mirrorRig, twin kit.Content) { r.dst.Put("app:new", twin) },
		"a moved tag": func(r *mirrorRig, twin kit.Content) { r.dst.Put("app:production", twin) },
		"a new index": func(r *mirrorRig, twin kit.Content) { r.dst.Put("app:new", kit.Index(nil, twin)) },
		"its own tag": func(r *mirrorRig, _ kit.Content) { r.dst.Put("app:gone"+twinSuffix, markedImage("another")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newPruneRig(t, "live")
			r.dst.Put("app:production", markedImage("earlier"))
			twin := r.dst.Get("app:gone" + twinSuffix)
			meanwhile(r.dst, "HEAD .*/production", func() { tag(r, twin) })

			r.mirror("--prune").ok().row("skipped", "gone", "not pruned")

			r.wantNone(r.dst.Requests(), "^DELETE")
		})
	}
}

func TestMirrorPruneKeepsWhatAnotherJobTagsInALayout(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "live", "gone")
	layout := "oci:" + r.path("layout")
	r.withRTK("mirror", r.src.Ref("app"), layout).ok()
	r.src.Untag("app:gone")
	meanwhile(r.src, "HEAD .*/gone", func() { r.add(layout+":gone"+twinSuffix, layout+":production") })

	r.withRTK("mirror", r.src.Ref("app"), layout, "--prune").ok()

	same(t, "the layout", mirroredNames(r.path("layout")), []string{"live" + twinSuffix, "production"})
}

func TestNoClobberLosesARace(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"add", "mirror"} {
		for _, kind := range []string{"registry", "oci:", "oci-archive:", "docker-archive:"} {
			if command == "mirror" && strings.Contains(kind, "archive") {
				continue
			}
			t.Run(command+" "+kind, func(t *testing.T) {
				r := newMirrorRig(t, "1")
				rival := serveBase(t, markedImage("rival"))
				src, dst := r.src.Ref("app"), kind+r.path("out")
				if kind == "registry" {
					dst = r.dst.Ref("app")
				}
				name := dst + ":1" + twinSuffix
				if kind == "docker-archive:" {
					name = dst + ":example.com/app:1" + twinSuffix
				}
				if command == "add" {
					src, dst = src+":1", name
				}
				var winner outcome
				meanwhile(r.src, "GET .*/blobs/", func() { winner = r.add(rival.Ref("app:1"), name, "--no-clobber") })

				out := r.withRTK(command, src, dst, "--no-clobber").exits(3, "already exists")

				if strings.Contains(out.stdout, "created") {
					t.Errorf("the loser reports a write:\n%s", out.stdout)
				}
				winner.ok()
				r.withRTK("verify", name, "--base", rival.Ref("app:1")).ok()
			})
		}
	}
}

func TestMirrorKeepsACopiedTwinOfAnotherRecipe(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "live", "gone")
	layout := "oci:" + r.path("layout")
	outside := []string{r.src.Ref("app"), layout, "--copy-base", "--prune", "--env", "TZ=UTC"}
	inside := []string{layout, r.dst.Ref("app"), "--copy-twins"}
	r.withRTK("mirror", outside...).ok()
	r.withRTK("mirror", inside...).ok()
	r.src.Untag("app:gone")
	r.withRTK("mirror", outside...).ok().row("pruned", "gone")
	hasTZ := func() bool { return slices.Contains(r.dst.Get("app:gone"+twinSuffix).Config().Config.Env, "TZ=UTC") }

	r.withRTK("mirror", inside...).ok().row("skipped", "gone", "another recipe", "--force")
	same(t, "TZ is kept", hasTZ(), true)

	r.withRTK("mirror", append(inside, "--env", "TZ=UTC")...).ok().counts("0 0 2 0 0")
	r.withRTK("mirror", append(inside, "--force")...).ok("the variable TZ").counts("0 1 1 0 0")
	same(t, "TZ is kept by force", hasTZ(), false)
}

func TestMirrorReportsNoTagThatALayoutLacks(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	dir := r.path("layout")
	kit.WriteLayout(dir, markedImage("other").Named("other"))
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()

	out := r.withRTK("mirror", r.src.Ref("app"), "oci:"+dir, "--timeout", "500ms").exits(1)

	if strings.Contains(out.stdout, "created") {
		t.Errorf("a tag is reported that was never committed:\n%s", out.stdout)
	}
}

func TestMirrorStopsAmidAThousandLayouts(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
	config := "defaults: {source: '" + r.src.Ref("app") + "', prune: true}\nrepositories:\n"
	for i := range 1000 {
		config += fmt.Sprintf("- destination: oci:layouts/%d\n", i)
	}
	cmd := r.process("mirror", "--config", r.write("mirror.yaml", []byte(config)))
	asked := make(chan struct{})
	tell := sync.OnceFunc(func() { close(asked) })
	r.src.Intercept(func(_ http.ResponseWriter, req *http.Request, _ http.Handler) {
		tell()
		<-req.Context().Done()
	})
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	<-asked

	_ = cmd.Process.Signal(syscall.SIGTERM)

	_ = cmd.Wait()
	same(t, "the exit code", cmd.ProcessState.ExitCode(), 1)
	if _, err := os.Stat(r.path("layouts")); err == nil {
		t.Error("a layout was made")
	}
}
