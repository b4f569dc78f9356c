package output

import (
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const sourceExtensions = ".bash .c .cc .cfg .cjs .conf .cpp .cs .css .cxx .fish .go .h .hpp .htm .html .ini .java .js .jsx " +
	".kt .kts .lua .md .mdx .mjs .php .pl .proto .py .rb .rs .rst .scala .scss .sh .sql .svelte .swift .toml .ts .tsx " +
	".vue .xml .yaml .yml .zsh"

// hasOperators reports whether a script is more than one simple command. An operator
// such as | or > counts even inside quotes.
func hasOperators(script *shell.Script) bool {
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

// isSource reports whether a file holds source code, going by its extension. An
// executable without an extension counts as a script.
func isSource(file, dir string) bool {
	if ext := filepath.Ext(file); ext != "" {
		return shell.OneOf(strings.ToLower(ext), sourceExtensions)
	}
	return proc.IsProgram(shell.In(dir, file))
}

// inProject reports whether a file is in the git work tree that contains dir. Outside
// a work tree, dir itself is the project.
func inProject(file, dir string) bool {
	root, err := filepath.Abs(dir)
	if err != nil {
		return false
	}
	rel, err := filepath.Rel(shell.ProjectRoot(root, ".git"), file)
	return err == nil && filepath.IsLocal(rel)
}
