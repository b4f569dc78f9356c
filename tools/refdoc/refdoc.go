// Package refdoc turns the commands' own definitions into the command
// reference, man pages and completions. Only tests import it, so none of it is
// in the shipped binaries.
package refdoc

import (
	"embed"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
)

// Program is a command with its subcommands.
type Program struct {
	Command
	Commands []Command
}

// Command is one section of the reference.
type Command struct {
	Name     string // without the program's: "cache prune"
	Usage    string
	Summary  string
	Details  string // indented lines keep their layout
	Examples string
	Choices  []string // the values of the first operand, if they are fixed
	Flags    []Flag
}

// Flag is a flag of a command.
type Flag struct {
	Name, Shorthand string
	Value           string // the placeholder; "" for a switch
	Optional        bool   // the value may be left out
	Help            string
}

// Spelling returns the flag as it is typed: "-p, --platform OS/ARCH".
func (f Flag) Spelling() string {
	s := "--" + f.Name
	if f.Shorthand != "" {
		s = "-" + f.Shorthand + ", " + s
	}
	if f.Optional {
		return s + "[=" + f.Value + "]"
	}
	return strings.TrimSpace(s + " " + f.Value)
}

var update = flag.Bool("update-reference", false, "write the generated documents")

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"blocks": blocks, "dedent": dedent, "markdown": markdown, "cell": cell, "anchor": anchor, "roff": roff,
	"quote": quote, "zshHelp": zshHelp, "join": strings.Join, "upper": strings.ToUpper,
}).ParseFS(templateFiles, "templates/*"))

// Check fails unless the program's page, its man page and its completions for
// the given shells are current. Under `make docs` it writes them instead. It is
// called from a package in cmd/.
func Check(t *testing.T, p Program, shells ...string) {
	t.Helper()
	check(t, p, "markdown", "docs/reference/"+p.Name+".md")
	check(t, p, "man", "packaging/generated/"+p.Name+".1")
	for _, shell := range shells {
		check(t, p, shell, "packaging/generated/"+p.Name+"."+shell)
	}
}

func check(t *testing.T, p Program, format, name string) {
	t.Helper()
	var want strings.Builder
	if err := templates.ExecuteTemplate(&want, format+".tmpl", p); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join("..", "..", name)
	if *update {
		if err := os.WriteFile(path, []byte(want.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Errorf("%v; run `make docs`", err)
	} else if diff := cmp.Diff(string(got), want.String()); diff != "" {
		t.Errorf("%s is stale; run `make docs` (-have +want):\n%s", name, diff)
	}
}
