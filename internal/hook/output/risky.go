package output

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Risky says why a command may print very long lines although it limits their
// number, or returns "". It also returns "" for a command that might behave
// differently in the new shell that the output limiter starts.
func Risky(script *shell.Script, dir string) string {
	if !isPlainPipeline(script) {
		return ""
	}
	stages := script.Commands
	source, later := stages[0], stages[1:]
	limited := slices.ContainsFunc(later, isLimiter)
	riskyFile := script.Any(func(c shell.Command) bool { return slices.ContainsFunc(c.Args(), isRiskyFile) })
	switch {
	case source.Program() == "codex" && slices.Contains(source.Args(), "debug") && slices.Contains(source.Args(), "prompt-input"):
		if len(later) == 0 || limited || slices.ContainsFunc(later, func(c shell.Command) bool { return shell.OneOf(c.Program(), "grep rg") }) {
			return "it dumps a prompt"
		}
	case len(later) == 1 && readsSource(source, later[0], dir):
	case riskyFile && (limited || len(later) == 0 && isLimiter(source)):
		return "it limits the lines of a log or of JSON, but not their length"
	case limited && shell.OneOf(source.Program(), "awk cat find git grep jq nl rg sed"):
		return "it limits the lines of " + source.Program() + ", but not their length"
	}
	return ""
}

// isPlainPipeline allows only pipes between commands that expand no variable.
func isPlainPipeline(script *shell.Script) bool {
	plain := len(script.File.Stmts) == 1 && len(script.Commands) > 0 && !strings.Contains(script.Text, "**")
	syntax.Walk(script.File, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			plain = plain && !node.Background && !node.Negated
		case *syntax.BinaryCmd:
			plain = plain && (node.Op == syntax.Pipe || node.Op == syntax.PipeAll)
		case nil, *syntax.File, *syntax.CallExpr, *syntax.TimeClause, *syntax.Assign,
			*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		default:
			plain = false
		}
		return plain
	})
	return plain && !script.Any(func(c shell.Command) bool { return c.IsShell() || shell.OneOf(c.Program(), "rtk-hook cd") })
}

func isLimiter(c shell.Command) bool {
	return shell.OneOf(c.Program(), "head tail") || c.Program() == "sed" && slices.ContainsFunc(c.Args(), func(arg string) bool {
		return shell.OneOf(arg, "--quiet --silent") || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "n")
	})
}

func isRiskyFile(word string) bool {
	word = strings.ToLower(word)
	return shell.OneOf(filepath.Ext(word), ".json .jsonl .ndjson .log") || strings.Contains(word, ".log.")
}

// readsSource recognises `cat FILE | head` and `nl -ba FILE | sed -n A,Bp`, on one of
// the project's source files.
func readsSource(source, limiter shell.Command, dir string) bool {
	var file string
	switch args, limit := source.Args(), limiter.Args(); {
	case source.Program() == "cat" && len(args) == 1 && limiter.Program() == "head":
		file = args[0]
	case source.Program() == "nl" && len(args) == 2 && args[0] == "-ba" && limiter.Program() == "sed" &&
		len(limit) == 2 && limit[0] == "-n" && strings.TrimLeft(limit[1], "0123456789,") == "p":
		file = args[1]
	default:
		return false
	}
	if strings.HasPrefix(file, "~") {
		return false
	}
	file, _ = filepath.Abs(shell.In(dir, file)) // "" is in no project
	return inProject(file, dir) && isSource(file, dir) && !isRiskyFile(file)
}
