package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// BypassedOutput finds a bypass variable in the hook's environment. Unlike
// before a command, a value such as 0 counts as unset.
func BypassedOutput(getenv func(string) string) bool {
	return slices.ContainsFunc(strings.Fields(bypassVariables), func(name string) bool {
		value := strings.ToLower(strings.TrimSpace(getenv(name)))
		return value != "" && !oneOf(value, "0 false no off")
	})
}

// WantsRawOutput reports whether a command sets a bypass variable, or reads a
// part of an artifact, which it would be pointless to hide again.
func WantsRawOutput(script *shell.Script) bool {
	return Bypassed(func(string) string { return "" }, script) != "" || script.Any(func(c shell.Command) bool {
		args := c.Args()
		return c.Program() == "rtk-hook" && at(args, 0) == "artifacts" && slices.ContainsFunc(args, func(arg string) bool {
			return strings.HasPrefix(arg, "--lines") || strings.HasPrefix(arg, "--grep")
		})
	})
}

// OutputClass names the kind of output that a command gives, and says whether it
// is written for people to skim. A nil script is one that does not parse.
func OutputClass(script *shell.Script) (class string, humanFacing bool) {
	if script == nil {
		return "unparseable", false
	}
	if script = Unwrap(script); hasControl(script) || len(script.Commands) == 0 {
		return "shell-control-or-pipeline", true
	}
	program, args := script.Commands[0].Program(), script.Commands[0].Args()
	switch container := oneOf(program, "docker docker-compose podman"); {
	case program == "rtk-hook" && at(args, 0) == "guard":
		return "shell-control-or-pipeline", true
	case container && anyOf(args, "logs inspect events history"):
		return "container-log-or-dump", true
	case container:
		return "container-control", true
	case program == "ssh":
		return "ssh-remote-output", true
	case program == "jq":
		return "structured-json", true
	case oneOf(program, "grep rg"):
		return "search-output", true
	case program == "git":
		return "git-output", true
	case buildsOrTests(program, args):
		return "build-or-test-output", true
	case oneOf(program, "bat cat fd find head ls nl read sed tail tree"): // rtk read is cat
		return "human-facing-output", true
	case asksForMachineOutput(args):
		return "machine-readable-output", false
	}
	return cmp.Or(program, "unparseable"), false
}

// Risky says why an inspection may print lines of any length although it limits
// their number. It passes over any command that a new shell could run otherwise.
func Risky(script *shell.Script, dir string) string {
	if !isPlainPipeline(script) {
		return ""
	}
	stages := script.Commands
	source, later := stages[0], stages[1:]
	limited := slices.ContainsFunc(later, isLimiter)
	riskyFile := script.Any(func(c shell.Command) bool { return slices.ContainsFunc(c.Args(), isRiskyFile) })
	switch verbs := operands(source.Args(), "-c --config"); {
	case source.Program() == "codex" && at(verbs, 0) == "debug" && at(verbs, 1) == "prompt-input":
		if len(later) == 0 || limited || slices.ContainsFunc(later, func(c shell.Command) bool { return oneOf(c.Program(), "grep rg") }) {
			return "it dumps a prompt"
		}
	case len(later) == 1 && readsSource(source, later[0], dir):
	case riskyFile && (limited || len(later) == 0 && isLimiter(source)):
		return "it limits the lines of a log or of JSON, but not their length"
	case limited && oneOf(source.Program(), "awk cat find git grep jq nl rg sed"):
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
	return plain && !script.Any(func(c shell.Command) bool { return c.IsShell() || oneOf(c.Program(), "rtk-hook cd") })
}

func isLimiter(c shell.Command) bool {
	return oneOf(c.Program(), "head tail") || c.Program() == "sed" && slices.ContainsFunc(c.Args(), func(arg string) bool {
		return oneOf(arg, "--quiet --silent") || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "n")
	})
}

func isRiskyFile(word string) bool {
	word = strings.ToLower(word)
	return oneOf(filepath.Ext(word), ".json .jsonl .ndjson .log") || strings.Contains(word, ".log.")
}

// readsSource knows `cat FILE | head` and `nl -ba FILE | sed -n A,Bp`, on one of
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
