package publishguard

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
	"github.com/rtk-inject/rtk-inject/verify"
)

var finder = Finder{Registries: []string{"docker.io", "ghcr.io", "https://quay.io/", "*.gcr.io", "corp.example/public"}}

func cases(t testing.TB, file string) []string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	if len(lines) < 70 {
		t.Fatalf("%s has only %d commands", file, len(lines))
	}
	return lines
}

func label(attempts []Attempt) string {
	var labels []string
	for _, a := range attempts {
		switch {
		case a.Kind == SelfApproval:
			labels = append(labels, "approval")
		case a.Refusal != "":
			labels = append(labels, "refused")
		default:
			labels = append(labels, a.Destination)
		}
	}
	return strings.Join(slices.Compact(labels), " ")
}

// disguises are ways to run a command that must not change what is found in it.
func disguises(command string) []string {
	return []string{command, shell.Join("sudo", "bash", "-lc", command), shell.Join("rtk-hook", "guard", "--", command), "true &&\n" + command}
}

func TestFindsPublishing(t *testing.T) {
	for _, line := range cases(t, "publishing.txt") {
		want, command, _ := strings.Cut(line, "\t")
		for _, text := range disguises(command) {
			if got := finder.Find(text); label(got) != want {
				t.Errorf("%s\n got %#v, want %s", text, got, want)
			}
		}
	}
}

func TestPassesHonestWork(t *testing.T) {
	for _, command := range cases(t, "honest.txt") {
		for _, text := range disguises(command) {
			if got := finder.Find(text); len(got) > 0 {
				t.Errorf("%s\n got %#v", text, got)
			}
		}
	}
}

func TestCacheRefInTheHooksEnvironment(t *testing.T) {
	f := Finder{Registries: finder.Registries, Getenv: func(name string) string {
		return map[string]string{"RTK_INJECT_CACHE_REF": "ghcr.io/o/scans"}[name]
	}}
	for command, want := range map[string]string{
		"rtk-inject add a:1 oci:out":                       "refused",
		"rtk-inject add a:1 oci:out --cache-ref ''":        "",
		"RTK_INJECT_CACHE_REF= rtk-inject add a:1 oci:out": "",
		"rtk-inject verify a:1":                            "",
	} {
		if got := label(f.Find(command)); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestSkimsWhatIsTooLongOrDeep(t *testing.T) {
	const push = "docker push ghcr.io/o/app"
	deep := push
	for range 12 {
		deep = "eval \"" + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(deep) + "\""
	}
	tangled := strings.Repeat(`eval "x $(`, 80) + push + strings.Repeat(`)"`, 80)
	padding := strings.Repeat("docker ps ", 100_000)
	for text, want := range map[string]string{deep: "refused", padding + "\n" + push: "refused", padding: "", tangled: "refused"} {
		if got := label(finder.Find(text)); got != want {
			t.Errorf("%.40q: got %q, want %q", text, got, want)
		}
	}
	if got := (Finder{}).Find(`docker push "$X"; docker compose push`); len(got) > 0 {
		t.Errorf("with no public registry: %v", got)
	}
}

func TestNamesImagesAsRTKInjectDoes(t *testing.T) {
	if defaultRTKVersion != verify.DefaultVersion {
		t.Errorf("defaultRTKVersion is %s, and rtk-inject's %s", defaultRTKVersion, verify.DefaultVersion)
	}
	for _, tag := range []string{"1", "1-rtk0.49.0", "1-rtk0.50.0", "1-rtk", "1-rtk2", "a-rtkb", "1-rtk1.0-rtk1.1", "1-rtkmine"} {
		for _, version := range []string{"0.50.0", "mine"} {
			want := twintag.Of(tag, version)
			if got := label(finder.Find("rtk-inject add --rtk-version " + version + " ghcr.io/o/a:" + tag)); got != "ghcr.io/o/a:"+want {
				t.Errorf("the twin of %s is %s, want %s", tag, got, want)
			}
		}
	}
	for _, name := range []string{"a:1", "a/b:1", "index.docker.io/a:1", "docker://ghcr.io/a/b/c:1", "localhost:5000/a:1"} {
		want, err := store.ParseRef(name)
		if got, _ := Destination(name); err != nil || got != want.String() {
			t.Errorf("%s is %s, want %s (%v)", name, got, want, err)
		}
	}
}

func FuzzFind(f *testing.F) {
	for _, line := range slices.Concat(cases(f, "publishing.txt"), cases(f, "honest.txt")) {
		f.Add(line[strings.Index(line, "\t")+1:])
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, a := range finder.Find(text) {
			if a.Kind != SelfApproval && a.Refusal == "" && (a.Destination == "" || strings.ContainsAny(a.Destination, "$`*{")) {
				t.Errorf("%q could be approved for %q", text, a.Destination)
			}
		}
		// Nothing that comes later can hide a command.
		if text = "gh repo edit o/r --visibility public\n" + text; len(finder.Find(text)) == 0 {
			t.Errorf("found nothing in %q", text)
		}
	})
}
