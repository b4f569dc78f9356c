package mirror_test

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
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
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
	for tag, content := range map[string]func(*clitest.MirrorRig) kit.Content{
		signature + ".sig": func(*clitest.MirrorRig) kit.Content { return clitest.MarkedImage("signature") },
		signature:          func(*clitest.MirrorRig) kit.Content { return kit.Index(nil, chart) },
		"chart":            func(*clitest.MirrorRig) kit.Content { return chart },
		"charts":           func(*clitest.MirrorRig) kit.Content { return kit.Index(nil, chart) },
		"latest-rtk":       func(r *clitest.MirrorRig) kit.Content { return r.Dst.Get("app:gone" + clitest.TwinSuffix) },
	} {
		r := newPruneRig(t)
		r.Src.Put("app:"+tag, content(r))

		r.Mirror("--prune").Exits(1, "no base tag at all")
		r.Mirror("--prune", "--include", "gone").Exits(1, "no base tag at all")

		r.WantTags("gone+")
		r.Src.Put("app:unselected", clitest.MarkedImage("a base"))
		r.Mirror("--prune", "--include", "gone").OK().Row("pruned", "gone")
	}
}

func TestMirrorPrunesNothingWhereATagFailed(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*clitest.MirrorRig){
		"the write": func(r *clitest.MirrorRig) {
			clitest.RefuseMatching(r.Dst, "PUT .*/manifests/renamed", http.StatusForbidden)
		},
		"the look-up": func(r *clitest.MirrorRig) { clitest.RefuseMatching(r.Src, "manifests/renamed", http.StatusForbidden) },
		"the read":    func(r *clitest.MirrorRig) { clitest.RefuseMatching(r.Src, "GET .*/blobs/", http.StatusForbidden) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newPruneRig(t, "live")
			r.Src.Put("app:renamed", clitest.MarkedImage("gone"))
			harm(r)

			r.Mirror("--prune").Exits(1).Row("skipped", "gone", "not pruned")

			r.WantTags("live+", "gone+")
		})
	}
}

func TestMirrorPruneSeesWhatAnotherJobTags(t *testing.T) {
	t.Parallel()
	for name, tag := range map[string]func(*clitest.MirrorRig, kit.Content){
		"a new tag":   func(r *clitest.MirrorRig, twin kit.Content) { r.Dst.Put("app:new", twin) },
		"a moved tag": func(r *clitest.MirrorRig, twin kit.Content) { r.Dst.Put("app:production", twin) },
		"a new index": func(r *clitest.MirrorRig, twin kit.Content) { r.Dst.Put("app:new", kit.Index(nil, twin)) },
		"its own tag": func(r *clitest.MirrorRig, _ kit.Content) {
			r.Dst.Put("app:gone"+clitest.TwinSuffix, clitest.MarkedImage("another"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPruneRig(t, "live")
			r.Dst.Put("app:production", clitest.MarkedImage("earlier"))
			twin := r.Dst.Get("app:gone" + clitest.TwinSuffix)
			meanwhile(r.Dst, "HEAD .*/production", func() { tag(r, twin) })

			r.Mirror("--prune").OK().Row("skipped", "gone", "not pruned")

			r.WantNone(r.Dst.Requests(), "^DELETE")
		})
	}
}

func TestMirrorPruneKeepsWhatAnotherJobTagsInALayout(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "live", "gone")
	layout := "oci:" + r.Path("layout")
	r.WithRTK("mirror", r.Src.Ref("app"), layout, "--prune").OK()
	r.Src.Untag("app:gone")
	meanwhile(r.Src, "HEAD .*/gone", func() { r.Add(layout+":gone"+clitest.TwinSuffix, layout+":production") })

	r.WithRTK("mirror", r.Src.Ref("app"), layout, "--prune").OK()

	clitest.Same(t, "the layout", mirroredNames(r.Path("layout")), []string{"live" + clitest.TwinSuffix, "production", recordTag})
}

func TestNoClobberLosesARace(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"add", "mirror"} {
		for _, kind := range []string{"registry", "oci:", "oci-archive:", "docker-archive:"} {
			if command == "mirror" && strings.Contains(kind, "archive") {
				continue
			}
			t.Run(command+" "+kind, func(t *testing.T) {
				r := clitest.NewMirrorRig(t, "1")
				rival := clitest.ServeBase(t, clitest.MarkedImage("rival"))
				src, dst := r.Src.Ref("app"), kind+r.Path("out")
				if kind == "registry" {
					dst = r.Dst.Ref("app")
				}
				name := dst + ":1" + clitest.TwinSuffix
				if kind == "docker-archive:" {
					name = dst + ":example.com/app:1" + clitest.TwinSuffix
				}
				if command == "add" {
					src, dst = src+":1", name
				}
				var winner clitest.Outcome
				meanwhile(r.Src, "GET .*/blobs/", func() { winner = r.Add(rival.Ref("app:1"), name, "--no-clobber") })

				out := r.WithRTK(command, src, dst, "--no-clobber").Exits(3, "already exists")

				if strings.Contains(out.Stdout, "created") {
					t.Errorf("the loser reports a write:\n%s", out.Stdout)
				}
				winner.OK()
				r.WithRTK("verify", name, "--base", rival.Ref("app:1")).OK()
			})
		}
	}
}

func TestMirrorKeepsACopiedTwinOfAnotherRecipe(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "live", "gone")
	layout := "oci:" + r.Path("layout")
	outside := []string{r.Src.Ref("app"), layout, "--copy-base", "--prune", "--env", "TZ=UTC"}
	inside := []string{layout, r.Dst.Ref("app"), "--copy-twins"}
	r.WithRTK("mirror", outside...).OK()
	r.WithRTK("mirror", inside...).OK()
	r.Src.Untag("app:gone")
	r.WithRTK("mirror", outside...).OK().Row("pruned", "gone")
	hasTZ := func() bool {
		return slices.Contains(r.Dst.Get("app:gone"+clitest.TwinSuffix).Config().Config.Env, "TZ=UTC")
	}

	r.WithRTK("mirror", inside...).OK().Row("skipped", "gone", "other options", "--force")
	clitest.Same(t, "TZ is kept", hasTZ(), true)

	r.WithRTK("mirror", append(inside, "--env", "TZ=UTC")...).OK().Counts("0 0 2 0 0")
	r.WithRTK("mirror", append(inside, "--force")...).OK("the variable TZ").Counts("0 1 1 0 0")
	clitest.Same(t, "TZ is kept by force", hasTZ(), false)
}

func TestMirrorReportsNoTagThatALayoutLacks(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	dir := r.Path("layout")
	kit.WriteLayout(dir, clitest.MarkedImage("other").Named("other"))
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()

	out := r.WithRTK("mirror", r.Src.Ref("app"), "oci:"+dir, "--timeout", "500ms").Exits(1)

	if strings.Contains(out.Stdout, "created") {
		t.Errorf("a tag is reported that was never committed:\n%s", out.Stdout)
	}
}

func TestMirrorStopsAmidAThousandLayouts(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	config := "defaults: {source: '" + r.Src.Ref("app") + "', prune: true}\nrepositories:\n"
	for i := range 1000 {
		config += fmt.Sprintf("- destination: oci:layouts/%d\n", i)
	}
	cmd := r.Process("mirror", "--config", r.Write("mirror.yaml", []byte(config)))
	asked := make(chan struct{})
	tell := sync.OnceFunc(func() { close(asked) })
	r.Src.Intercept(func(_ http.ResponseWriter, req *http.Request, _ http.Handler) {
		tell()
		<-req.Context().Done()
	})
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	<-asked

	_ = cmd.Process.Signal(syscall.SIGTERM)

	_ = cmd.Wait()
	clitest.Same(t, "the exit code", cmd.ProcessState.ExitCode(), 1)
	if _, err := os.Stat(r.Path("layouts")); err == nil {
		t.Error("a layout was made")
	}
}
