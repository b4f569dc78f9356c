package output

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// LongLineRisk says why a command should run under the output limiter. That is so if it
// limits how many lines it prints, as head does, but one of those lines may be huge. The
// result is "" for any other command, and for one that might behave differently in the new
// shell that the limiter starts.
func LongLineRisk(script *shell.Script, dir string) string {
	if !isPlainPipeline(script) {
		return ""
	}
	stages := script.Commands
	source, later := stages[0], stages[1:]
	limited := slices.ContainsFunc(later, limitsLines)
	namesLogOrJSON := script.Any(func(c shell.Command) bool { return slices.ContainsFunc(c.Args(), isLogOrJSON) })
	switch {
	case source.Program() == "codex" && slices.Contains(source.Args(), "debug") && slices.Contains(source.Args(), "prompt-input"):
		if len(later) == 0 || limited || slices.ContainsFunc(later, func(c shell.Command) bool { return shell.OneOf(c.Program(), "grep rg") }) {
			return "it dumps a prompt"
		}
	case len(later) == 1 && readsSource(source, later[0], dir):
		return "" // Source code has short lines, so it needs no limiter.
	case namesLogOrJSON && (limited || len(later) == 0 && limitsLines(source)):
		return "it limits the lines of a log or of JSON, but not their length"
	case limited && shell.OneOf(source.Program(), "awk cat find git grep jq nl rg sed"):
		return "it limits the lines of " + source.Program() + ", but not their length"
	}
	return ""
}

// isPlainPipeline reports whether a script is one command or one pipeline, with no
// expansion or redirection.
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

// limitsLines reports whether a command is head, tail or `sed -n`.
func limitsLines(c shell.Command) bool {
	return shell.OneOf(c.Program(), "head tail") || c.Program() == "sed" && slices.ContainsFunc(c.Args(), func(arg string) bool {
		return shell.OneOf(arg, "--quiet --silent") || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "n")
	})
}

func isLogOrJSON(word string) bool {
	word = strings.ToLower(word)
	return shell.OneOf(filepath.Ext(word), ".json .jsonl .ndjson .log") || strings.Contains(word, ".log.")
}

// readsSource reports whether two commands are `cat FILE | head` or
// `nl -ba FILE | sed -n A,Bp`, where FILE is one of the project's source files.
func readsSource(source, filter shell.Command, dir string) bool {
	var file string
	switch args, limit := source.Args(), filter.Args(); {
	case source.Program() == "cat" && len(args) == 1 && filter.Program() == "head":
		file = args[0]
	case source.Program() == "nl" && len(args) == 2 && args[0] == "-ba" && filter.Program() == "sed" &&
		len(limit) == 2 && limit[0] == "-n" && strings.TrimLeft(limit[1], "0123456789,") == "p":
		file = args[1]
	default:
		return false
	}
	if strings.HasPrefix(file, "~") {
		return false
	}
	file, _ = filepath.Abs(shell.In(dir, file)) // If this fails, the path is empty, and so is not in the project.
	return inProject(file, dir) && isSource(file, dir) && !isLogOrJSON(file)
}
