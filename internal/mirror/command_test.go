package mirror_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestMirrorGivesTheDigestsOfAdd(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{
		nil, {"--env", "A=b", "--label", "c=d"}, {"--no-scan"}, {"--platform", "linux/amd64"}, {"--unsupported", "keep"}, {"--base-name"},
	} {
		r := clitest.NewMirrorRig(t, "1")
		r.Src.Put("app:alias", clitest.MarkedImage("1"))
		r.Src.Put("app:docker", kit.Image{Docker: true}.Build())
		r.Src.Put("app:index", kit.Index(nil, clitest.MarkedImage("i"), kit.Image{Platform: "linux/s390x"}.Build()))

		r.Mirror(options...).OK().Counts("4 0 0 0 0")

		for _, tag := range r.Src.Tags("app") {
			want := r.Add(append([]string{r.Src.Ref("app:" + tag), r.Dst.Ref("other")}, options...)...).Digest()
			if got := r.Dst.Get("app:" + tag + clitest.TwinSuffix).Digest.String(); got != want {
				t.Errorf("%q: the twin of %s is %s, and add's is %s", options, tag, got, want)
			}
		}
	}
}

func TestMirrorSkipsWhatCannotBePatched(t *testing.T) {
	t.Parallel()
	signature, long := "sha256-"+strings.Repeat("a", 64)+".sig", strings.Repeat("x", 128)
	r := clitest.NewMirrorRig(t, "good", signature, long, "old-rtk0.1.0", "not-ours-rtk")
	r.Src.Put("app:chart", kit.Artifact("application/vnd.cncf.helm.config.v1+json", "application/x-chart", "x"))
	r.Src.Put("app:windows", kit.Image{Platform: "windows/amd64"}.Build())
	r.Src.Put("app:blocked", kit.Image{Layers: [][]kit.File{{kit.Text("usr", "a file")}}}.Build())
	r.Add(r.Src.Ref("app:good"), "--tag", "latest-rtk").OK()

	r.Mirror("-v").OK().Counts("2 0 0 8 0").
		Row("skipped", signature, "signature").Row("skipped", long, "too long").
		Row("skipped", "old-rtk0.1.0", "already a twin").Row("skipped", "latest-rtk", "already a twin").
		Row("skipped", "chart", "helm").Row("skipped", "windows", "only to Linux").Row("skipped", "blocked", "not a folder")

	r.WantTags("good+", "not-ours-rtk+")
	r.Mirror("--include", "windows", "--unsupported", "fail").Exits(1, "only to Linux").Counts("0 0 0 0 1")
}

func TestMirrorGoesOnPastABadTag(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "a", "denied", "z")
	broken := clitest.MarkedImage("broken")
	delete(broken.Blobs, broken.Manifest().Layers[1].Digest)
	r.Src.Put("app:broken", broken)
	r.Src.Put("app:a-alias", clitest.MarkedImage("a"))
	clitest.RefuseMatching(r.Src, "manifests/denied", http.StatusForbidden)
	clitest.RefuseMatching(r.Dst, "PUT .*/manifests/a"+clitest.TwinSuffix, http.StatusBadRequest)

	r.Mirror("--jobs", "1").Exits(1, "app:broken", "app:denied", "3 failed").Counts("2 0 0 0 3")

	r.WantTags("a-alias+", "z+")
}

func TestMirrorAgainReadsNoBaseAndWritesNothing(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	r.Src.Put("app:index", kit.Index(nil, clitest.MarkedImage("i"), kit.Image{Platform: "linux/s390x"}.Build()))
	r.Mirror("--copy-base", "--prune").OK().Counts("6 0 0 0 0 0")
	r.Anew()

	r.Mirror("--copy-base", "--prune").OK().Counts("0 0 6 0 0 0")

	r.WantNone(r.Src.Requests(), `^GET .*/(manifests|blobs)/`)
	r.WantNone(r.Dst.Requests(), kit.Writes)
	for _, tag := range r.Src.Tags("app") {
		if r.Dst.Get("app:"+tag).Digest != r.Src.Get("app:"+tag).Digest {
			t.Errorf("the copy of %s has another digest", tag)
		}
	}
}

func TestMirrorFollowsMovedTagsAndChangedOptions(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "a", "b", "c")
	r.Mirror().OK()
	r.Src.Put("app:a", clitest.MarkedImage("c"))
	r.Src.Put("app:0", clitest.MarkedImage("c"))
	r.Anew()

	r.Mirror().OK().Counts("1 1 2 0 0")

	r.WantNone(r.Src.Requests(), `^GET .*/(manifests|blobs)/`) // c's twin serves for both
	if r.Dst.Get("app:a"+clitest.TwinSuffix).Digest != r.Dst.Get("app:c"+clitest.TwinSuffix).Digest {
		t.Error("the twin of a has not moved with it")
	}
	r.Src.Put("app:b", clitest.MarkedImage("new"))
	r.Mirror().OK().Counts("0 1 3 0 0")
	r.Mirror("--env", "A=b", "--no-clobber").Exits(3, "already exists").Counts("0 0 0 0 4")
	r.Mirror("--env", "A=b").OK().Counts("0 4 0 0 0")
	r.Src.Put("app:b", kit.Image{Platform: "windows/amd64"}.Build())
	r.Mirror("--env", "A=b").OK().Row("skipped", "b"+clitest.TwinSuffix+" stays as it was")
}

func TestMirrorVerifiesWhatItWrites(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "good")
	// --no-scan would replace the link with a folder.
	r.Src.Put("app:linked", kit.Image{Layers: [][]kit.File{{kit.Dir("opt"), kit.Dir("usr"), kit.Symlink("usr/local", "/opt")}}}.Build())

	r.Mirror("--verify", "--no-scan").Exits(3, "verified", "nothing was written").Counts("1 0 0 0 1")

	r.WantTags("good+")
	r.Anew()
	r.Mirror("--verify", "--no-scan", "--include", "good").OK().Counts("0 0 1 0 0")
	r.WantNone(r.Src.Requests(), `^GET .*/(manifests|blobs)/`)
	r.Src.Put("app:good-alias", clitest.MarkedImage("good"))
	r.Mirror("--verify", "--no-scan", "--include", "good*").OK("verified").Counts("1 0 1 0 0")
}

func TestMirrorInPlace(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	r.Dst = r.Src

	r.Mirror("--copy-base").OK().Counts("2 0 0 0 0")
	r.Mirror("--copy-base", "--latest", "2").OK().Counts("0 0 2 2 0")

	r.WantTags("1", "2", "1+", "2+")
}

func TestMirrorMovesEachBlobOnce(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	for i := range 60 {
		r.Src.Put(fmt.Sprint("app:", i), clitest.MarkedImage(fmt.Sprint(i%20)))
	}

	r.Mirror().OK().Counts("60 0 0 0 0")

	upload := regexp.MustCompile(`uploads/.*digest=([^&]*).*`)
	requests := slices.Concat(kit.Matching(r.Src.Requests(), "^GET"), kit.Matching(r.Dst.Requests(), "^PUT"))
	seen := map[string]bool{}
	for _, request := range requests {
		if request = upload.ReplaceAllString(request, "$1"); seen[request] {
			t.Errorf("repeated: %s", request)
		}
		seen[request] = true
	}
	// The listing, 20 manifests, configs and top layers, and the shared layer come
	// down. The 21 layers, rtk's, 20 configs and 60 tags go up.
	if want := 1 + 3*20 + 1 + 21 + 1 + 20 + 60; len(requests) != want {
		t.Errorf("%d transfers, want %d", len(requests), want)
	}
}

func TestMirrorDryRunShowsTheExactPlan(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "gone", "moved", "same")
	r.Mirror("--prune").OK()
	r.Src.Untag("app:gone")
	r.Src.Put("app:moved", clitest.MarkedImage("elsewhere"))
	r.Src.Put("app:new", clitest.MarkedImage("new"))
	r.Src.Put("app:new-alias", clitest.MarkedImage("new"))
	r.Anew()
	flags := []string{"--prune", "--copy-base", "--json"}

	r.Mirror("--dry-run", "--prune").OK("dry run").Counts("2 1 1 0 0 1").Row("would create", "new").Row("would update", "moved").Row("would prune", "gone")
	plan := r.Mirror(append(flags, "--dry-run")...).OK().MirrorResults()

	r.WantNone(r.Dst.Requests(), kit.Writes)
	for i, result := range plan {
		if result.Status != "unchanged" && result.Status != "planned" {
			t.Errorf("a dry run has the status %s", result.Status)
		} else if result.Plan != "" {
			plan[i].Status, plan[i].Plan = result.Plan, ""
		}
	}
	if diff := cmp.Diff(plan, r.Mirror(flags...).OK().MirrorResults()); diff != "" {
		t.Errorf("the run differs from its plan:\n%s", diff)
	}
}

func TestMirrorSelects(t *testing.T) {
	t.Parallel()
	tags := strings.Fields("3.9 3.10 3.10-slim 3.11.2 3.12-slim 3.9-slim 4.0.0-rc1 v4.1 22.04 latest build-9 build-10 99.0-rtk0.1.0")
	for flags, want := range map[string]string{
		"--include 3.10":                                "3.10+",
		"--include 3.1? --include lat*":                 "3.10+ latest+",
		"--include 3.* --exclude *-slim":                "3.9+ 3.10+ 3.11.2+",
		`--include /^\d+\.\d$/`:                         "3.9+",
		"--include [!0-9b]*":                            "v4.1+ latest+",
		"--semver >=3.10,<5":                            "3.10+ 3.11.2+ v4.1+",
		"--semver >=4.0.0-0,<5":                         "4.0.0-rc1+ v4.1+",
		"--semver >=3.10 --include *-slim":              "3.10-slim+ 3.12-slim+",
		"--latest 2":                                    "22.04+ v4.1+",
		"--latest 1 --include build-*":                  "build-10+",
		"--latest 2 --semver 3.x --exclude 3.11*":       "3.9+ 3.10+",
		"--latest 1 --semver <3.12 --include /-slim$/ ": "3.10-slim+",
	} {
		t.Run(flags, func(t *testing.T) {
			r := clitest.NewMirrorRig(t, tags...)
			r.Mirror(strings.Fields(flags)...).OK()
			r.WantTags(strings.Fields(want)...)
		})
	}
	clitest.NewMirrorRig(t, "1").Mirror("--include", "2").OK("no tag of")
}

func TestMirrorRefusesWrongUsageBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	for line, want := range map[string]string{
		"SRC":                         "an argument is missing",
		"SRC DST --config x":          "too many",
		"SRC:1 DST":                   "--include",
		"SRC DST:1":                   "repository alone",
		"SRC -":                       "is an archive",
		"SRC oci-archive:x.tar":       "is an archive",
		"SRC DST --include [":         "bad pattern",
		"SRC DST --exclude ^v1":       "between slashes",
		"SRC DST --exclude .*-rc":     "between slashes",
		"SRC DST --include /(/":       "missing closing",
		"SRC DST --semver new":        "not a semver range",
		"SRC DST --latest -1":         "number of tags",
		"SRC DST --jobs 0":            "--jobs",
		"SRC DST --shard 2/2":         "I from 0",
		"SRC DST --shard 0/2 --prune": "--prune cannot be combined with --shard",
		"SRC DST --unsupported x":     "not a policy",
		"--config /no/such/file":      "no such file",
	} {
		line = strings.NewReplacer("SRC", r.Src.Ref("app"), "DST", r.Dst.Ref("app")).Replace(line)
		r.WithRTK("mirror", strings.Fields(line)...).Exits(2, want)
	}
	r.WantNone(slices.Concat(r.Src.Requests(), r.Dst.Requests()), ".")
}

func TestMirrorFailsABaseWithNoRoomForRTKOnRequest(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	r.Src.Put("app:1", kit.Image{Layers: [][]kit.File{{kit.Dir("usr/local/bin/rtk")}, kit.UsualLayer("top")}}.Build())

	r.Mirror().OK().Row("skipped", "it is a folder")
	r.Mirror("--unsupported", "fail").Exits(1, "it is a folder")

	r.WantTags()
}
