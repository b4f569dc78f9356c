package agent

import (
	"io/fs"
	"os"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

// In Claude Code's shell, grep is a function that skips ignored files, and so is
// rg where there is no ripgrep. rtk would run the programs instead. Claude Code
// also takes exit 1 for "nothing found" only if the last command is one of these.
const claudeAnswersWithExit1 = "grep egrep fgrep rg find diff test ["

// loneSearch reports whether the script is one grep or rg, which may run twice.
func loneSearch(script *shell.Script, dir string) bool {
	if len(script.File.Stmts) != 1 || len(script.Commands) != 1 || !runs(script, "grep rg") {
		return false
	}
	stmt := script.File.Stmts[0]
	if _, isCall := stmt.Cmd.(*syntax.CallExpr); !isCall || stmt.Semicolon.IsValid() {
		return false
	}
	for _, arg := range script.Commands[0].Args() {
		if info, err := os.Stat(inDir(dir, arg)); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
			return false
		}
	}
	return script.Source(stmt) == strings.TrimSpace(script.Text) // no comment
}

// ifSearchersAgree runs the rewrite only if the shell's own searcher succeeds, and
// the program quickly finds the same lines. The original stays the last command.
func ifSearchersAgree(script *shell.Script, rewrite string) string {
	const sorted = ` </dev/null | env LC_ALL=C sed 's|^\./||' | env LC_ALL=C sort`
	search := script.Commands[0].Source
	own := `"$({ ` + search + ` || echo failed; } 2>&1` + sorted + `)"`
	program := `"$(timeout 2 ` + search + ` 2>/dev/null` + sorted + `)"`
	return "test " + own + " = " + program + " && " + strings.TrimSpace(rewrite) + " || " + strings.TrimSpace(script.Text)
}

// withoutInput does what Claude Code does, but only for a line that redirects no
// input itself, as a guard does. A command such as `rg x` would wait for ever.
func withoutInput(script *shell.Script, rewrite string) string {
	readsFiles := len(script.Commands) == 1 && isReader(script.Commands[0], commonReaders)
	if readsFiles || !strings.Contains(rewrite, "<") || strings.Contains(script.Text, "<") {
		return rewrite
	}
	return "exec </dev/null\n" + rewrite
}
