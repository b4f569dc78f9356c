package container_test

import (
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Whoever imports container gets no command line, server, hook or test kit with it.
func TestLinksOnlyWhatItNeeds(t *testing.T) {
	for pkg := range strings.FieldsSeq(string(kit.Must(exec.Command("go", "list", "-deps", ".").Output()))) {
		for _, unwanted := range []string{"spf13/", "prometheus/", "rtk-inject/hook", "internal/testkit", "internal/serve", "internal/mirror", "internal/host"} {
			if strings.Contains(pkg, unwanted) {
				t.Errorf("container links %s", pkg)
			}
		}
	}
}

func TestExamplesCanBeCopied(t *testing.T) {
	files := kit.Must(filepath.Glob("../*/example*_test.go"))
	if len(files) < 4 {
		t.Fatalf("found only %q", files)
	}
	for _, file := range files {
		for _, spec := range kit.Must(parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)).Imports {
			if strings.Contains(spec.Path.Value, "/internal/") {
				t.Errorf("%s imports %s", file, spec.Path.Value)
			}
		}
	}
}
