package container_test

import (
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const module = "github.com/rtk-inject/rtk-inject/"

func goList(args ...string) string {
	return strings.ReplaceAll(string(kit.Must(exec.Command("go", append([]string{"list"}, args...)...).Output())), module, "./")
}

// Whoever imports container gets no command line, server, hook or test kit with it.
func TestLinksOnlyWhatItNeeds(t *testing.T) {
	t.Parallel()
	want := strings.Fields(`
		container container/store layer verify
		internal/agentconf internal/artifact internal/attachments internal/audit internal/box internal/cache
		internal/extras internal/flight internal/ggcr internal/oci internal/oci/rawjson internal/registry
		internal/rootfs internal/scancache internal/shell internal/text internal/transport internal/twin internal/twintag
		internal/version internal/yamlconf/strict`)
	var got []string
	for pkg := range strings.FieldsSeq(goList("-deps", ".")) {
		if own, isOwn := strings.CutPrefix(pkg, "./"); isOwn {
			got = append(got, own)
		} else if strings.Contains(pkg, "spf13/") || strings.Contains(pkg, "prometheus/") {
			t.Errorf("container links %s", pkg)
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("container links\n%s\nwant\n%s", got, want)
	}
}

// The parts of the tree, as in docs/architecture.md. Each list runs from the
// highest level to the lowest, and a name also stands for the packages under it.
var (
	imageLevels = []string{
		"cmd/rtk-inject", "internal/cli", "internal/status", "internal/mirror internal/serve internal/host", "container",
		"internal/audit", "internal/extras internal/scancache", "layer", "internal/rootfs internal/box internal/attachments internal/artifact",
		"verify container/store", "internal/registry internal/twin internal/ggcr internal/cache", "internal/oci internal/transport",
	}
	hookLevels   = []string{"cmd/rtk-hook", "internal/hook/doctor", "hook", "internal/hook"}
	sharedLevels = []string{
		"internal/agentconf internal/hermes internal/loginshell", "internal/yamlconf",
		"internal/shell internal/flight internal/oci/rawjson internal/twintag internal/version", "internal/text",
	}
)

// place returns the name of a package's part, its level counted from the top, and
// the name under which it is listed. The longest matching name counts.
func place(pkg string) (part string, level int, listed string) {
	for partName, levels := range map[string][]string{"image": imageLevels, "hook": hookLevels, "shared": sharedLevels} {
		for i, names := range levels {
			for name := range strings.FieldsSeq(names) {
				if strings.HasPrefix(pkg+"/", "./"+name+"/") && len(name) > len(listed) {
					part, level, listed = partName, i, name
				}
			}
		}
	}
	return part, level, listed
}

func TestImportsRunOnlyDownwards(t *testing.T) {
	t.Parallel()
	for line := range strings.Lines(goList("-f", `{{.ImportPath}} {{join .Imports " "}}`, "../...")) {
		pkg, imports, _ := strings.Cut(line, " ")
		if strings.HasPrefix(pkg, "./internal/testkit") || strings.HasPrefix(pkg, "./tools/") || strings.HasPrefix(pkg, "./e2e/") {
			continue
		}
		part, level, listed := place(pkg)
		if part == "" {
			t.Errorf("%s has no level; give it one here and in docs/architecture.md", pkg)
			continue
		}
		for imported := range strings.FieldsSeq(imports) {
			itsPart, itsLevel, itsName := place(imported)
			isBelow := itsName == listed || itsPart == part && itsLevel > level || itsPart == "shared" && part != "shared"
			if strings.HasPrefix(imported, "./") && !isBelow {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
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
