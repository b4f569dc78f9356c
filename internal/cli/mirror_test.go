package cli

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// mirrorRig is two registries, each with a repository named app.
type mirrorRig struct {
	*cli
	src, dst *kit.Server
}

// newMirrorRig gives each tag an image of its own, over one shared layer.
func newMirrorRig(t testing.TB, tags ...string) *mirrorRig {
	r := &mirrorRig{newCLI(t), kit.Serve(t, &kit.Registry{}), kit.Serve(t, &kit.Registry{})}
	for _, tag := range tags {
		r.src.Put("app:"+tag, markedImage(tag))
	}
	return r
}

func markedImage(mark string) kit.Content {
	return kit.Image{Layers: [][]kit.File{kit.UsualLayer("shared"), {kit.Text("mark", mark)}}}.Build()
}

func (r *mirrorRig) mirror(args ...string) outcome {
	return r.withRTK("mirror", append([]string{r.src.Ref("app"), r.dst.Ref("app")}, args...)...)
}

// anew empties the cache and the registries' logs.
func (r *mirrorRig) anew() {
	r.cache = r.t.TempDir()
	r.src.Requests()
	r.dst.Requests()
}

// wantTags compares the destination's tags, with "+" for the twin's suffix.
func (r *mirrorRig) wantTags(want ...string) {
	r.t.Helper()
	got := strings.Fields(strings.ReplaceAll(strings.Join(r.dst.Tags("app"), " "), twinSuffix, "+"))
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.t.Fatalf("the destination has the tags %q, want %q", got, want)
	}
}

func (r *mirrorRig) wantNone(requests []string, pattern string) {
	r.t.Helper()
	if found := kit.Matching(requests, pattern); len(found) > 0 {
		r.t.Fatalf("unwanted requests: %q", found)
	}
}

// refuseMatching answers the requests that match with a status that is not retried.
func refuseMatching(s *kit.Server, pattern string, status int) {
	re := regexp.MustCompile(pattern)
	s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if re.MatchString(req.Method + " " + req.URL.RequestURI()) {
			w.WriteHeader(status)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// counts wants the table's last line: created, updated, unchanged, skipped, failed.
func (o outcome) counts(want string) outcome {
	o.t.Helper()
	lines := strings.Split(strings.TrimSpace(o.stdout), "\n")
	if _, got, _ := strings.Cut(strings.Join(strings.Fields(lines[len(lines)-1]), " "), " "); got != want {
		o.t.Fatalf("%q: the counts are %q, want %q\n%.3000s%.3000s", o.args, got, want, o.stdout, o.stderr)
	}
	return o
}

// row wants a line of the table with all the phrases.
func (o outcome) row(phrases ...string) outcome {
	o.t.Helper()
	for line := range strings.Lines(o.stdout) {
		if !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(line, p) }) {
			return o
		}
	}
	o.t.Fatalf("%q: no row has %q:\n%s", o.args, phrases, o.stdout)
	return o
}

func (o outcome) mirrorResults() (results []mirrorResult) {
	for line := range strings.Lines(o.stdout) {
		results = append(results, kit.Decode[mirrorResult]([]byte(line)))
	}
	slices.SortFunc(results, func(a, b mirrorResult) int { return strings.Compare(a.Source+a.Reference, b.Source+b.Reference) })
	return results
}

func TestMirrorGivesTheDigestsOfAdd(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{
		nil, {"--env", "A=b", "--label", "c=d"}, {"--no-scan"}, {"--platform", "linux/amd64"}, {"--unsupported", "keep"}, {"--base-name"},
	} {
		r := newMirrorRig(t, "1")
		r.src.Put("app:alias", markedImage("1"))
		r.src.Put("app:docker", kit.Image{Docker: true}.Build())
		r.src.Put("app:index", kit.Index(nil, markedImage("i"), kit.Image{Platform: "linux/s390x"}.Build()))

		r.mirror(options...).ok().counts("4 0 0 0 0")

		for _, tag := range r.src.Tags("app") {
			want := r.add(append([]string{r.src.Ref("app:" + tag), r.dst.Ref("other")}, options...)...).digest()
			if got := r.dst.Get("app:" + tag + twinSuffix).Digest.String(); got != want {
				t.Errorf("%q: the twin of %s is %s, and add's is %s", options, tag, got, want)
			}
		}
	}
}

func TestMirrorSkipsWhatCannotBePatched(t *testing.T) {
	t.Parallel()
	signature, long := "sha256-"+strings.Repeat("a", 64)+".sig", strings.Repeat("x", 128)
	r := newMirrorRig(t, "good", signature, long, "old-rtk0.1.0", "not-ours-rtk")
	r.src.Put("app:chart", kit.Artifact("application/vnd.cncf.helm.config.v1+json", "application/x-chart", "x"))
	r.src.Put("app:windows", kit.Image{Platform: "windows/amd64"}.Build())
	r.src.Put("app:blocked", kit.Image{Layers: [][]kit.File{{kit.Text("usr", "a file")}}}.Build())
	r.add(r.src.Ref("app:good"), "--tag", "latest-rtk").ok()

	r.mirror("-v").ok().counts("2 0 0 8 0").
		row("skipped", signature, "signature").row("skipped", long, "too long").
		row("skipped", "old-rtk0.1.0", "already a twin").row("skipped", "latest-rtk", "already a twin").
		row("skipped", "chart", "helm").row("skipped", "windows", "only to Linux").row("skipped", "blocked", "not a folder")

	r.wantTags("good+", "not-ours-rtk+")
	r.mirror("--include", "windows", "--unsupported", "fail").exits(1, "only to Linux").counts("0 0 0 0 1")
}

func TestMirrorGoesOnPastABadTag(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "a", "denied", "z")
	broken := markedImage("broken")
	delete(broken.Blobs, broken.Manifest().Layers[1].Digest)
	r.src.Put("app:broken", broken)
	r.src.Put("app:a-alias", markedImage("a"))
	refuseMatching(r.src, "manifests/denied", http.StatusForbidden)
	refuseMatching(r.dst, "PUT .*/manifests/a"+twinSuffix, http.StatusBadRequest)

	r.mirror("--jobs", "1").exits(1, "app:broken", "app:denied", "3 failed").counts("2 0 0 0 3")

	r.wantTags("a-alias+", "z+")
}

func TestMirrorAgainReadsNoBaseAndWritesNothing(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "2")
	r.src.Put("app:index", kit.Index(nil, markedImage("i"), kit.Image{Platform: "linux/s390x"}.Build()))
	r.mirror("--copy-base").ok().counts("6 0 0 0 0")
	r.anew()

	r.mirror("--copy-base", "--prune").ok().counts("0 0 6 0 0 0")

	r.wantNone(r.src.Requests(), `^GET .*/(manifests|blobs)/`)
	r.wantNone(r.dst.Requests(), kit.Writes)
	for _, tag := range r.src.Tags("app") {
		if r.dst.Get("app:"+tag).Digest != r.src.Get("app:"+tag).Digest {
			t.Errorf("the copy of %s has another digest", tag)
		}
	}
}

func TestMirrorFollowsMovedTagsAndChangedOptions(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "a", "b", "c")
	r.mirror().ok()
	r.src.Put("app:a", markedImage("c"))
	r.src.Put("app:0", markedImage("c"))
	r.anew()

	r.mirror().ok().counts("1 1 2 0 0")

	r.wantNone(r.src.Requests(), `^GET .*/(manifests|blobs)/`) // c's twin serves for both
	if r.dst.Get("app:a"+twinSuffix).Digest != r.dst.Get("app:c"+twinSuffix).Digest {
		t.Error("the twin of a has not moved with it")
	}
	r.src.Put("app:b", markedImage("new"))
	r.mirror().ok().counts("0 1 3 0 0")
	r.mirror("--env", "A=b", "--no-clobber").exits(3, "already exists").counts("0 0 0 0 4")
	r.mirror("--env", "A=b").ok().counts("0 4 0 0 0")
	r.src.Put("app:b", kit.Image{Platform: "windows/amd64"}.Build())
	r.mirror("--env", "A=b").ok().row("skipped", "b"+twinSuffix+" stays as it was")
}

func TestMirrorVerifiesWhatItWrites(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "good")
	// --no-scan would replace the link with a folder.
	r.src.Put("app:linked", kit.Image{Layers: [][]kit.File{{kit.Dir("opt"), kit.Dir("usr"), kit.Symlink("usr/local", "/opt")}}}.Build())

	r.mirror("--verify", "--no-scan").exits(3, "verified", "nothing was written").counts("1 0 0 0 1")

	r.wantTags("good+")
	r.anew()
	r.mirror("--verify", "--no-scan", "--include", "good").ok().counts("0 0 1 0 0")
	r.wantNone(r.src.Requests(), `^GET .*/(manifests|blobs)/`)
	r.src.Put("app:good-alias", markedImage("good"))
	r.mirror("--verify", "--no-scan", "--include", "good*").ok("verified").counts("1 0 1 0 0")
}

func TestMirrorInPlace(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1", "2")
	r.dst = r.src

	r.mirror("--copy-base").ok().counts("2 0 0 0 0")
	r.mirror("--copy-base", "--latest", "2").ok().counts("0 0 2 2 0")

	r.wantTags("1", "2", "1+", "2+")
}

func TestMirrorMovesEachBlobOnce(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t)
	for i := range 60 {
		r.src.Put(fmt.Sprint("app:", i), markedImage(fmt.Sprint(i%20)))
	}

	r.mirror().ok().counts("60 0 0 0 0")

	upload := regexp.MustCompile(`uploads/.*digest=([^&]*).*`)
	requests := slices.Concat(kit.Matching(r.src.Requests(), "^GET"), kit.Matching(r.dst.Requests(), "^PUT"))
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
	r := newMirrorRig(t, "gone", "moved", "same")
	r.mirror().ok()
	r.src.Untag("app:gone")
	r.src.Put("app:moved", markedImage("elsewhere"))
	r.src.Put("app:new", markedImage("new"))
	r.src.Put("app:new-alias", markedImage("new"))
	r.anew()
	flags := []string{"--prune", "--copy-base", "--json"}

	r.mirror("--dry-run", "--prune").ok("dry run").counts("2 1 1 0 0 1").row("would create", "new").row("would update", "moved").row("would prune", "gone")
	plan := r.mirror(append(flags, "--dry-run")...).ok().mirrorResults()

	r.wantNone(r.dst.Requests(), kit.Writes)
	for i, result := range plan {
		if result.Status != "unchanged" && result.Status != "planned" {
			t.Errorf("a dry run has the status %s", result.Status)
		} else if result.Plan != "" {
			plan[i].Status, plan[i].Plan = result.Plan, ""
		}
	}
	if diff := cmp.Diff(plan, r.mirror(flags...).ok().mirrorResults()); diff != "" {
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
			r := newMirrorRig(t, tags...)
			r.mirror(strings.Fields(flags)...).ok()
			r.wantTags(strings.Fields(want)...)
		})
	}
	newMirrorRig(t, "1").mirror("--include", "2").ok("no tag of")
}

func TestMirrorRefusesWrongUsageBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	r := newMirrorRig(t, "1")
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
		"SRC DST --semver new":        "no semver range",
		"SRC DST --latest -1":         "number of tags",
		"SRC DST --jobs 0":            "--jobs",
		"SRC DST --shard 2/2":         "I from 0",
		"SRC DST --shard 0/2 --prune": "--prune cannot go with --shard",
		"SRC DST --unsupported x":     "no policy",
		"--config /no/such/file":      "no such file",
	} {
		line = strings.NewReplacer("SRC", r.src.Ref("app"), "DST", r.dst.Ref("app")).Replace(line)
		r.withRTK("mirror", strings.Fields(line)...).exits(2, want)
	}
	r.wantNone(slices.Concat(r.src.Requests(), r.dst.Requests()), ".")
}
