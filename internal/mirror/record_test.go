package mirror_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const recordTag = "rtk-inject-mirror"

func TestPruneKeepsATagThatAUserPinned(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Mirror("--same-tag", "--prune").OK()
	r.Dst.Put("app:prod-pinned", r.Dst.Get("app:1"))
	r.Src.Put("app:1", clitest.MarkedImage("moved"))

	r.Mirror("--same-tag", "--prune").OK().Row("skipped", "prod-pinned", "--prune-unrecorded")

	r.WantNone(r.Dst.Requests(), "^DELETE")
	r.Mirror("--same-tag", "--prune-unrecorded").Exits(2, "only together with --prune")
	r.Mirror("--same-tag", "--prune", "--prune-unrecorded").OK().Row("pruned", "prod-pinned")
	r.WantTags("1")
}

func TestPruneKeepsTwinsThatOthersWrote(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "2", "replaced", "unselected")
	for _, tag := range []string{"theirs", "unselected"} {
		r.Src.Put("other:"+tag, clitest.MarkedImage("other "+tag))
	}
	r.WithRTK("mirror", r.Src.Ref("other"), r.Dst.Ref("app"), "--prune").OK()
	r.Add(r.Src.Ref("app:2"), r.Dst.Ref("app:2-agent"+clitest.TwinSuffix), "--env", "A=b").OK()
	r.Mirror("--prune", "--include", "2", "--include", "replaced").OK()
	r.Mirror("--prune", "--latest", "1").OK()
	r.Add(r.Src.Ref("app:2"), r.Dst.Ref("app:replaced"+clitest.TwinSuffix), "--env", "A=c").OK()
	r.Src.Untag("app:replaced")
	r.Src.Untag("app:unselected")

	r.Mirror("--prune").OK().Counts("0 0 1 4 0 0")

	r.WantNone(r.Dst.Requests(), "^DELETE")
	r.Src.Untag("other:theirs")
	r.WithRTK("mirror", r.Src.Ref("other"), r.Dst.Ref("app"), "--prune").OK().Row("pruned", "theirs")
	r.WantTags("2+", "2-agent+", "replaced+", "unselected+")
}

func TestPruneRecordsTheUnselectedTwinsOfItsBases(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	r.Mirror("--rtk-version", "0.1.0").OK()
	r.Mirror().OK()
	r.Mirror("--prune", "--dry-run").OK()
	r.Mirror("--prune", "--check").OK()
	clitest.Same(t, "a record without a real prune", slices.Contains(r.Dst.Tags("app"), recordTag), false)

	r.Mirror("--prune", "--latest", "1").OK()
	r.Src.Untag("app:1")

	r.Mirror("--prune", "--latest", "1").OK().Counts("0 0 1 0 0 2")
	r.WantTags("2+", "2-rtk0.1.0")
}

func TestABadRecordOnlyMakesPruneKeepMore(t *testing.T) {
	t.Parallel()
	record := func(version int, content string) func(*clitest.MirrorRig) {
		layerType := fmt.Sprintf("application/vnd.rtk-inject.mirror.v%d+jsonl.gzip", version)
		return func(r *clitest.MirrorRig) {
			r.Dst.Put("app:"+recordTag, kit.Artifact("application/vnd.unknown.config.v1+json", types.MediaType(layerType), content))
		}
	}
	for name, c := range map[string]struct {
		harm     func(*clitest.MirrorRig)
		warning  string
		replaced bool
	}{
		"lost":       {func(r *clitest.MirrorRig) { r.Dst.Untag("app:" + recordTag) }, "", true},
		"damaged":    {record(1, "junk"), "damaged", true},
		"newer":      {record(2, ""), "newer rtk-inject", false},
		"an image":   {func(r *clitest.MirrorRig) { r.Dst.Put("app:"+recordTag, clitest.MarkedImage("x")) }, "something else", false},
		"unreadable": {func(r *clitest.MirrorRig) { clitest.RefuseMatching(r.Dst, recordTag, http.StatusForbidden) }, "403", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPruneRig(t, "live")
			c.harm(r)

			r.Mirror("--prune").OK(c.warning).Row("skipped", "gone", "--prune-unrecorded")

			r.WantTags("live+", "gone+")
			clitest.Same(t, "replaced", len(kit.Matching(r.Dst.Requests(), "^PUT .*"+recordTag)) > 0, c.replaced)
		})
	}
}

func TestPruneGoesOnWithARecordThatItCannotWrite(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	clitest.RefuseMatching(r.Dst, "^PUT .*"+recordTag, http.StatusForbidden)
	r.Src.Put("app:brief", clitest.MarkedImage("brief"))

	r.Mirror("--prune").OK("was not updated").Row("pruned", "gone")
	r.Src.Untag("app:brief")
	r.Mirror("--prune").OK().Row("skipped", "brief")
}

func TestTheNextPruneFinishesOneThatWasStopped(t *testing.T) {
	t.Parallel()
	for _, hasAPI := range []bool{true, false} {
		r := clitest.NewMirrorRig(t, "live")
		r.Dst.Referrers = hasAPI
		r.Src.Put("app:gone", kit.Index(nil, clitest.MarkedImage("entry")))
		r.Mirror("--prune").OK()
		r.Src.Untag("app:gone")
		twin, live := r.Dst.Get("app:gone"+clitest.TwinSuffix), r.Dst.Get("app:live"+clitest.TwinSuffix)
		entry := twin.Children()[0]
		for _, subject := range []kit.Content{twin, entry, live} {
			signStandIn(t, r.Dst.Ref("app"), subject)
		}
		cmd := r.Process("mirror", r.Src.Ref("app"), r.Dst.Ref("app"), "--prune")
		started := make(chan *os.Process, 1)
		meanwhile(r.Dst, "DELETE .*"+twin.Digest.Hex, func() { _ = (<-started).Kill() })
		kit.Must(0, cmd.Start())
		started <- cmd.Process
		_ = cmd.Wait()
		clitest.Same(t, "signatures that the kill has left", len(signaturesOf(t, r.Dst.Ref("app"), entry)), 2)

		r.Mirror("--prune").OK().Counts("0 0 1 0 0 4")

		clitest.Same(t, "signatures of the entry", len(signaturesOf(t, r.Dst.Ref("app"), entry)), 0)
		clitest.Same(t, "signatures of the live twin", len(signaturesOf(t, r.Dst.Ref("app"), live)), 2)
		r.Anew()
		r.Mirror("--prune").OK().Counts("0 0 1 0 0 0")
		r.WantNone(r.Dst.Requests(), kit.Writes)
	}
}

// cutListing makes a registry list 10,000 tags and give no sign of more, as Google's does.
func cutListing(s *kit.Server) {
	listed := s.Tags("app")
	for len(listed) < 10_000 {
		listed = append(listed, fmt.Sprint("other-", len(listed)))
	}
	s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if strings.HasSuffix(req.URL.Path, "/tags/list") {
			_, _ = w.Write(kit.JSON(kit.Object{"tags": listed}))
		} else {
			next.ServeHTTP(w, req)
		}
	})
}

func TestNothingIsDeletedByAListThatMayBeCutShort(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	cutListing(r.Dst)
	r.Dst.Put("app:unlisted", r.Dst.Get("app:gone"+clitest.TwinSuffix))

	r.Mirror("--prune").Exits(1, "exactly 10000 tags")
	r.Mirror("--rtk-version", "0.1.0", "--retire", kit.StandInVersion).Exits(1, "exactly 10000 tags")

	r.WantNone(r.Dst.Requests(), "^DELETE")
}

func TestASourceThatMayBeCutShortIsMirroredButNotRankedOrPruned(t *testing.T) {
	t.Parallel()
	r := newPruneRig(t, "live")
	r.Src.Put("app:new", clitest.MarkedImage("new"))
	cutListing(r.Src)

	r.Mirror("--exclude", "other-*", "--latest", "1").Exits(1, "which tags are the newest")
	r.Mirror("--exclude", "other-*").OK("exactly 10000 tags").Counts("1 0 1 0 0")
	r.Mirror("--exclude", "other-*", "--prune").Exits(1, "nothing was deleted")

	r.WantTags("live+", "new+", "gone+")
}

func TestMirrorTakesNoTagOfOursForAnImage(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "rtk-inject-future", "rtk-inject")

	r.Mirror("--copy-base").OK().Counts("2 0 0 1 0").Row("skipped", "reserved")

	r.WantTags("1", "1+")
}

func TestEveryVendorKeepsTheRecordUpToDate(t *testing.T) {
	t.Parallel()
	for _, vendor := range kit.Vendors {
		if vendor.NoDelete || vendor.KeepsTagged || vendor.Withholds != nil {
			continue // these refuse the deletion, which TestVendorsMirrorAndPrune checks
		}
		t.Run(vendor.Name, func(t *testing.T) {
			t.Parallel()
			r := clitest.NewMirrorRig(t, "1", "gone")
			r.Dst = vendor.Serve(t)
			login := kit.JSON(kit.Object{
				"auths":       kit.Object{r.Dst.Host: kit.Object{"auth": []byte(kit.VendorUser + ":" + kit.VendorPassword)}},
				"HttpHeaders": kit.Object{kit.GatewayHeader: kit.GatewayKey},
			})
			mirror := func(args ...string) clitest.Outcome {
				cmd := r.Process("mirror", append(args, r.Src.Ref("app"), r.Dst.Ref("key/app"), "--prune")...)
				cmd.Env = append(cmd.Env, "DOCKER_AUTH_CONFIG="+string(login))
				out := r.Wait(cmd).OK()
				clitest.Same(t, "stderr", strings.Contains(out.Stderr, "warning"), false)
				return out
			}
			mirror("--rtk-version", "0.1.0")
			r.Src.Untag("app:gone")

			mirror("--retire", "0.1.0").Counts("1 0 0 0 0 1 1")

			clitest.Same(t, "tags", r.Dst.Tags("key/app"), []string{"1" + clitest.TwinSuffix, recordTag})
			clitest.Same(t, "lines of the record", strings.Count(linesOf(r.Dst.Get("key/app:"+recordTag)), "\n"), 1)
		})
	}
}
