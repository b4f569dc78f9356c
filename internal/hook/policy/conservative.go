package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const (
	maxConservativeRewrite = 16 << 10

	sourceExtensions = ".bash .c .cc .cfg .cjs .conf .cpp .cs .css .cxx .fish .go .h .hpp .htm .html .ini .java .js .jsx " +
		".kt .kts .lua .md .mdx .mjs .php .pl .proto .py .rb .rs .rst .scala .scss .sh .sql .svelte .swift .toml .ts .tsx " +
		".vue .xml .yaml .yml .zsh"
)

// Unwrap returns the SCRIPT of a command that is exactly `SHELL -c SCRIPT` or
// `SHELL -lc SCRIPT`, and any other command as it is. A SCRIPT that expands
// something keeps its shell, since another one may expand it otherwise.
func Unwrap(script *shell.Script) *shell.Script {
	if !script.Simple() {
		return script
	}
	c := script.Commands[0]
	if !c.IsShell() || len(c.Assigns)+len(c.Wrappers) > 0 || len(c.Words) != 3 ||
		!oneOf(c.Words[1].Text, "-c -lc") || strings.ContainsAny(c.Words[2].Text, "$`{") {
		return script
	}
	if inner, err := shell.Parse(c.Words[2].Text); err == nil {
		return inner
	}
	return script
}

// PassThrough names the class of a command whose exact output the conservative
// policy keeps. The command is to run in dir.
func PassThrough(script *shell.Script, dir string) string {
	if HasControl(script) {
		return "shell control"
	}
	return first(script, func(c shell.Command) string {
		for _, w := range c.Wrappers {
			if oneOf(w.Name, "rtk timeout sudo") {
				return w.Name
			}
		}
		return class(c, dir)
	})
}

// Unsafe says why the conservative policy refuses a rewrite.
func Unsafe(rewrite *shell.Script) string {
	switch {
	case len(rewrite.Text) > maxConservativeRewrite:
		return "the rewrite is over 16 KiB"
	case strings.ContainsFunc(rewrite.Text, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return "the rewrite holds a control character"
	case HasControl(rewrite):
		return "the rewrite holds shell control"
	}
	return ""
}

// HasControl counts control marks even inside quotes.
func HasControl(script *shell.Script) bool {
	if strings.ContainsAny(script.Text, "|<>`;&\r\n") || strings.Contains(script.Text, "$(") {
		return true
	}
	if len(script.File.Stmts) == 1 {
		if _, timed := script.File.Stmts[0].Cmd.(*syntax.TimeClause); timed {
			return strings.Contains(script.Text, "(")
		}
	}
	return !script.Simple()
}

func class(c shell.Command, dir string) string {
	program, args := c.Program(), c.Args()
	switch {
	case oneOf(program, "rtk timeout git find jq docker docker-compose"):
		return program
	case c.IsShell():
		return "nested shell"
	case oneOf(program, "htop less more nano nvim screen ssh tmux top vi vim watch"):
		return "interactive"
	case oneOf(program, "aws az curl gcloud gh helm ip journalctl kubectl podman ps rsync scp ss sudo systemctl terraform tofu"):
		return "live control"
	case oneOf(program, "base64 file hexdump xxd"):
		return "binary output"
	case oneOf(program, "grep rg"):
		return "search"
	case program == "tree", program == "ls" && slices.ContainsFunc(args, isRecursive):
		return "tree listing"
	case oneOf(program, "cat head sed") && slices.ContainsFunc(args, func(arg string) bool { return needsExactText(arg, dir) }):
		return "source or outside file"
	case asksForMachineOutput(args):
		return "machine output"
	case buildsOrTests(program, args):
		return "build or test"
	}
	return ""
}

func isRecursive(arg string) bool {
	return arg == "--recursive" || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "R")
}

func needsExactText(file, dir string) bool {
	return strings.HasPrefix(file, "~") || filepath.IsAbs(file) && !InProject(file, dir) || IsSource(file, dir)
}

// IsSource goes by the extension, and takes a program without one for a script.
func IsSource(file, dir string) bool {
	if ext := filepath.Ext(file); ext != "" {
		return oneOf(strings.ToLower(ext), sourceExtensions)
	}
	return proc.IsProgram(shell.In(dir, file))
}

// InProject takes the project to be dir's git work tree, or else dir.
func InProject(file, dir string) bool {
	root, err := filepath.Abs(dir)
	if err != nil {
		return false
	}
	rel, err := filepath.Rel(shell.ProjectRoot(root, ".git"), file)
	return err == nil && filepath.IsLocal(rel)
}

func asksForMachineOutput(args []string) bool {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if oneOf(name, "--json -json --porcelain --machine-readable -ojson -oyaml") {
			return true
		}
		if !joined && oneOf(name, "-o --output --format") {
			value = at(args, i+1)
		}
		if format, _, _ := strings.Cut(value, "="); strings.HasPrefix(name, "-") && oneOf(format, "json yaml jsonpath") {
			return true
		}
	}
	return false
}

func buildsOrTests(program string, args []string) bool {
	switch {
	case oneOf(program, "pytest jest vitest rspec mvn mvnw gradle gradlew"):
		return true
	case oneOf(program, "cargo go"):
		return anyOf(args, "build check test nextest")
	case oneOf(program, "npm pnpm yarn bun make"):
		return slices.ContainsFunc(args, func(arg string) bool {
			script, _, _ := strings.Cut(arg, ":")
			return oneOf(script, "build lint test check ci")
		})
	case strings.HasPrefix(program, "python"):
		i := slices.Index(args, "-m")
		return i >= 0 && oneOf(at(args, i+1), "pytest unittest")
	}
	return program == "rake" && slices.Contains(args, "test")
}
