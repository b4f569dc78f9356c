package output

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// classify returns the category of a command's output, such as "git-output", which is
// shown in its summary. humanFacing is true for output that is written for people to skim,
// which has a lower size limit. The script is nil if the command does not parse.
func classify(script *shell.Script) (class string, humanFacing bool) {
	if script == nil {
		return "unparseable", false
	}
	if script = script.Unwrap(); hasOperators(script) || len(script.Commands) == 0 {
		return "shell-control-or-pipeline", true
	}
	program, args := script.Commands[0].Program(), script.Commands[0].Args()
	switch container := shell.OneOf(program, "docker docker-compose podman"); {
	case program == "rtk-hook" && len(args) > 0 && args[0] == "guard":
		return "shell-control-or-pipeline", true
	case container && anyOf(args, "logs inspect events history"):
		return "container-log-or-dump", true
	case container:
		return "container-control", true
	case program == "ssh":
		return "ssh-remote-output", true
	case program == "jq":
		return "structured-json", true
	case shell.OneOf(program, "grep rg"):
		return "search-output", true
	case program == "git":
		return "git-output", true
	case buildsOrTests(program, args):
		return "build-or-test-output", true
	case shell.OneOf(program, "bat cat fd find head ls nl read sed tail tree"): // `rtk read` is rtk's form of cat.
		return "human-facing-output", true
	case asksForMachineOutput(args):
		return "machine-readable-output", false
	}
	return cmp.Or(program, "unparseable"), false
}

func asksForMachineOutput(args []string) bool {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if shell.OneOf(name, "--json -json --porcelain --machine-readable -ojson -oyaml") {
			return true
		}
		if !joined && shell.OneOf(name, "-o --output --format") && i+1 < len(args) {
			value = args[i+1]
		}
		if format, _, _ := strings.Cut(value, "="); strings.HasPrefix(name, "-") && shell.OneOf(format, "json yaml jsonpath") {
			return true
		}
	}
	return false
}

func buildsOrTests(program string, args []string) bool {
	switch {
	case shell.OneOf(program, "pytest jest vitest rspec mvn mvnw gradle gradlew"):
		return true
	case shell.OneOf(program, "cargo go"):
		return anyOf(args, "build check test nextest")
	case shell.OneOf(program, "npm pnpm yarn bun make"):
		return slices.ContainsFunc(args, func(arg string) bool {
			script, _, _ := strings.Cut(arg, ":")
			return shell.OneOf(script, "build lint test check ci")
		})
	case strings.HasPrefix(program, "python"):
		return slices.Contains(args, "-m") && anyOf(args, "pytest unittest")
	}
	return program == "rake" && slices.Contains(args, "test")
}

func anyOf(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return shell.OneOf(word, list) })
}
