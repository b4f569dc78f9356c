// Package released gives tests the top-level testdata folder: what released
// versions wrote and offered, which every later one must keep.
package released

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// dir is found before any test changes the working folder.
var dir = func() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, "testdata")
		}
	}
	return "testdata" // a test binary that runs as the command, and needs none
}()

// Path returns the path of a file in testdata, which the test must not change.
func Path(name string) string { return filepath.Join(dir, name) }

// Copy copies a folder of testdata into the folder to, and returns that.
func Copy(t testing.TB, name, to string) string {
	t.Helper()
	if err := os.CopyFS(to, os.DirFS(Path(name))); err != nil {
		t.Fatal(err)
	}
	return to
}

// Lines returns the rest of each line of a file that starts with prefix. There
// must be one.
func Lines(t testing.TB, name, prefix string) []string {
	t.Helper()
	data, err := os.ReadFile(Path(name))
	var lines []string
	for line := range strings.Lines(string(data)) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			lines = append(lines, strings.TrimSpace(rest))
		}
	}
	if len(lines) == 0 {
		t.Fatalf("%s has no line that starts with %q (%v)", name, prefix, err)
	}
	return lines
}

// WantMembers checks that the outputs of a command's --json have, between
// them, each member that was released, with its type.
func WantMembers(t testing.TB, command string, outputs ...string) {
	t.Helper()
	seen := map[string]bool{}
	for line := range strings.Lines(strings.Join(outputs, "")) {
		collect(seen, "", gjson.Parse(line))
	}
	for _, member := range Lines(t, "v1/members.txt", command+": ") {
		if !seen[member] {
			t.Errorf("%s --json has lost %q:\n%s", command, member, strings.Join(outputs, ""))
		}
	}
}

// collect notes each scalar as "PATH TYPE", such as ".checks[].name string".
func collect(seen map[string]bool, path string, value gjson.Result) {
	switch {
	case value.IsArray():
		for _, element := range value.Array() {
			collect(seen, path+"[]", element)
		}
	case value.IsObject():
		for name, member := range value.Map() {
			collect(seen, path+"."+name, member)
		}
	case value.IsBool():
		seen[path+" boolean"] = true
	default:
		seen[path+" "+strings.ToLower(value.Type.String())] = true
	}
}
