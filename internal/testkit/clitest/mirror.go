package clitest

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/mirror"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// MirrorRig is two registries, each with a repository named app.
type MirrorRig struct {
	*CLI
	Src, Dst *kit.Server
}

// NewMirrorRig gives each tag an image of its own, over one shared layer.
func NewMirrorRig(t testing.TB, tags ...string) *MirrorRig {
	r := &MirrorRig{New(t), kit.Serve(t, &kit.Registry{}), kit.Serve(t, &kit.Registry{})}
	for _, tag := range tags {
		r.Src.Put("app:"+tag, MarkedImage(tag))
	}
	return r
}

// MarkedImage returns an image that shares its first layer with every other marked image.
func MarkedImage(mark string) kit.Content {
	return kit.Image{Layers: [][]kit.File{kit.UsualLayer("shared"), {kit.Text("mark", mark)}}}.Build()
}

// Mirror mirrors app from the source to the destination.
func (r *MirrorRig) Mirror(args ...string) Outcome {
	return r.WithRTK("mirror", append([]string{r.Src.Ref("app"), r.Dst.Ref("app")}, args...)...)
}

// Anew empties the cache and the registries' logs.
func (r *MirrorRig) Anew() {
	r.Cache = r.T.TempDir()
	r.Src.Requests()
	r.Dst.Requests()
}

// WantTags compares the destination's tags, with "+" for the twin's suffix. It ignores the record of --prune.
func (r *MirrorRig) WantTags(want ...string) {
	r.T.Helper()
	got := strings.Fields(strings.ReplaceAll(strings.Join(r.Dst.Tags("app"), " "), TwinSuffix, "+"))
	got = slices.DeleteFunc(got, func(tag string) bool { return tag == "rtk-inject-mirror" })
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.T.Fatalf("the destination has the tags %q, want %q", got, want)
	}
}

// WantNone requires that no request matches the pattern.
func (r *MirrorRig) WantNone(requests []string, pattern string) {
	r.T.Helper()
	if found := kit.Matching(requests, pattern); len(found) > 0 {
		r.T.Fatalf("unwanted requests: %q", found)
	}
}

// RefuseMatching answers the requests that match with a status that is not retried.
func RefuseMatching(s *kit.Server, pattern string, status int) {
	re := regexp.MustCompile(pattern)
	s.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if re.MatchString(req.Method + " " + req.URL.RequestURI()) {
			w.WriteHeader(status)
			return
		}
		next.ServeHTTP(w, req)
	})
}

// Counts requires the table's last line: created, updated, unchanged, skipped, failed.
func (o Outcome) Counts(want string) Outcome {
	o.T.Helper()
	lines := strings.Split(strings.TrimSpace(o.Stdout), "\n")
	if _, got, _ := strings.Cut(strings.Join(strings.Fields(lines[len(lines)-1]), " "), " "); got != want {
		o.T.Fatalf("%q: the counts are %q, want %q\n%.3000s%.3000s", o.Args, got, want, o.Stdout, o.Stderr)
	}
	return o
}

// Row requires a line of the table with all the phrases.
func (o Outcome) Row(phrases ...string) Outcome {
	o.T.Helper()
	for line := range strings.Lines(o.Stdout) {
		if !slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(line, p) }) {
			return o
		}
	}
	o.T.Fatalf("%q: no row has %q:\n%s", o.Args, phrases, o.Stdout)
	return o
}

// MirrorResult is a line of `mirror --json`.
type MirrorResult struct {
	Reference, Digest, Source, BaseDigest, Reason string
	Status, Plan                                  mirror.Status
	Kind                                          mirror.Kind
	Platforms, Warnings                           []string
}

// MirrorResults decodes the lines of `mirror --json`, sorted by source.
func (o Outcome) MirrorResults() (results []MirrorResult) {
	for line := range strings.Lines(o.Stdout) {
		results = append(results, kit.Decode[MirrorResult]([]byte(line)))
	}
	slices.SortFunc(results, func(a, b MirrorResult) int { return strings.Compare(a.Source+a.Reference, b.Source+b.Reference) })
	return results
}
