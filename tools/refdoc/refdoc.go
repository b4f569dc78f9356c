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
	SameAs   string // the command whose section of the page describes this one too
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

// root is the top of the checkout, seen from a package two folders below it.
const root = "../.."

// Check fails unless the program's page, its man page and its completions for
// the given shells are current. Under `make docs` it writes them instead.
func Check(t *testing.T, p Program, shells ...string) {
	t.Helper()
	page := "docs/reference/" + p.Name + ".md"
	check(t, page, fillPage(t, page, p))
	check(t, "packaging/generated/"+p.Name+".1", render(t, "man.tmpl", p))
	for _, shell := range shells {
		check(t, "packaging/generated/"+p.Name+"."+shell, render(t, shell+".tmpl", p))
	}
}

// fillPage returns a reference page with its generated parts brought up to date. The
// program and each command have one, between two comments. The rest is written by hand.
func fillPage(t *testing.T, name string, p Program) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	page := string(data)
	fill := func(part, text string) {
		begin, end := "<!-- `make docs` writes this part: "+part+" -->\n", "\n<!-- end -->\n"
		before, rest, _ := strings.Cut(page, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			t.Fatalf("%s needs these two lines:\n%s%s", name, begin, end)
		}
		page = before + begin + strings.TrimSpace(text) + "\n" + end + after
	}
	fill(p.Name, render(t, "markdown program", p))
	describedBy := map[Flag]string{}
	for _, command := range p.Commands {
		if command.SameAs == "" {
			fill(command.Name, render(t, "markdown command", newSection(command, describedBy)))
		}
	}
	return page
}

// section is a command on the page, where a flag is described only once.
type section struct {
	Command
	// Shared lists the flags that an earlier command describes, by that command's name.
	Shared map[string][]string
}

// newSection moves the flags that are in describedBy to Shared, and adds the others to it.
func newSection(command Command, describedBy map[Flag]string) section {
	s := section{Command: command, Shared: map[string][]string{}}
	s.Flags = nil
	for _, f := range command.Flags {
		if earlier, found := describedBy[f]; found {
			s.Shared[earlier] = append(s.Shared[earlier], "`--"+f.Name+"`")
		} else {
			s.Flags, describedBy[f] = append(s.Flags, f), command.Name
		}
	}
	return s
}

func render(t *testing.T, template string, data any) string {
	t.Helper()
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, template, data); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func check(t *testing.T, name, want string) {
	t.Helper()
	path := filepath.Join(root, name)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Errorf("%v; run `make docs`", err)
	} else if diff := cmp.Diff(string(got), want); diff != "" {
		t.Errorf("%s is stale; run `make docs` (-have +want):\n%s", name, diff)
	}
}
