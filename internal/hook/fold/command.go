package fold

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Each item of these lists is a program's name, which may be a glob, followed by any
// subcommands, as in "uv run".
var (
	// launchers run the rest of their arguments as a command.
	launchers = []string{
		"uv run", "uvx", "poetry run", "pipenv run", "pdm run", "hatch run", "coverage run", "conda run", "python",
		"npx", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "pnpm", "yarn",
	}
	// taskRunners run a project's own scripts, so their output may come from any of the
	// tools that this package can fold.
	taskRunners = []string{"make", "gmake", "just", "task", "mise", "npm", "pnpm", "yarn"}
	// testRunners are task runners whose every task builds or tests.
	testRunners = []string{"tox", "nox", "hatch test"}
	// harmlessCommands print nothing that could be mistaken for a progress line. A command
	// line that combines them with a test or a build can therefore still be folded.
	harmlessCommands = []string{
		"cd", "pushd", "popd", "pwd", "export", "set", "unset", "true", "false", ":", "exit", "test", `\[`,
		"echo", "printf", "sleep", "date", "which", "mkdir", "rm", "cp", "mv", "ln", "touch", "chmod", "sed -i",
		"git add", "git checkout", "git switch", "git restore", "git status", "git rev-parse", "git stash push", "git stash pop",
		"go clean", "go version", "gofmt -w", "gofmt -l", "gofmt -s -w", "gofmt -s -l", "gofumpt -w", "gofumpt -l", "goimports -w",
		"golangci-lint", "staticcheck", "ruff check", "ruff format", "black", "flake8", "mypy",
		"tsc", "tsgo", "eslint", "biome check", "prettier --check", "prettier --write",
		"conda activate", "venv", "uv venv", "apt-get clean", "* --version",
	}
)

// These lists hold words, separated by spaces.
const (
	// taskWords are the words in a task's name which show that it builds, tests or installs.
	// Any word that contains "test" or "check" counts too.
	taskWords = "all build ci clean compile cov cover coverage deps e2e fmt format i install integration lint race setup spec t unit verify vet"
	// fileTaskWords are the words in a task's name which suggest that it prints or searches
	// files, as in `make show-test-log`. The output of such a task is not folded.
	fileTaskWords = "cat diff dump find grep head last less list log logs output print read report results rg search show tail view"
	// valuedOptions are those options of the launchers, task runners and tools that
	// take a value and may come before a subcommand.
	valuedOptions = "-C -f -o -t -p -n -W -X --prefix --cwd --dir --directory --project --package --python --with --from " +
		"--extra --group --env-file --filter --workspace --manifest-path --source"
)

// toolsOf returns the foldable tools that a script may run. It returns none if any part of
// the script may print something else, such as a file, a diff or the matches of grep. Such
// text must never be dropped, and we cannot tell it apart from the tools' output.
func toolsOf(script *shell.Script) (tools []*tool) {
	if redirectsFromFile(script) {
		return nil
	}
	for _, c := range script.Commands {
		if _, wrapped := c.Wrapper("rtk", "xargs"); wrapped || c.Opaque {
			return nil
		}
		if inner, isNested := c.InlineScript(); isNested {
			if nested, err := shell.Parse(inner.Text); err != nil || redirectsFromFile(nested) {
				return nil
			}
			continue // The commands inside the nested shell come next in script.Commands.
		}
		if len(c.Words) == 0 || passesInputOn(c) || loadsEnvironment(c) {
			continue
		}
		found, known := toolsOfCommand(shell.Texts(c.Words))
		if !known {
			return nil
		}
		for _, t := range found {
			if !slices.Contains(tools, t) {
				tools = append(tools, t)
			}
		}
	}
	return tools
}

// toolsOfCommand returns the foldable tools that one command runs, directly or through a
// launcher such as npx or a task runner such as make. known is false if the command may
// print anything else. A harmless command such as cd is known, but has no tools.
func toolsOfCommand(words []string) (tools []*tool, known bool) {
	if len(words) == 0 {
		return nil, false
	}
	if args, found := cutCommand(words, harmlessCommands); found {
		return nil, !asksForDiff(path.Base(words[0]), args)
	}
	for i := range table {
		if _, found := cutCommand(words, table[i].commands); found {
			return []*tool{&table[i]}, true
		}
	}
	if rest, found := cutCommand(words, []string{"mise exec", "mise x"}); found {
		if dashes := slices.Index(rest, "--"); dashes >= 0 {
			return toolsOfCommand(rest[dashes+1:])
		}
		return nil, false
	}
	if rest, found := cutCommand(words, launchers); found {
		// After pnpm or yarn, a word that is not a known program may be a script's name.
		if tools, known = toolsOfCommand(skipOptions(rest)); known && tools != nil || !shell.OneOf(words[0], "pnpm yarn") {
			return tools, known
		}
	}
	_, runsTests := cutCommand(words, testRunners)
	if args, found := cutCommand(words, taskRunners); !runsTests && (!found || !namesBuildTask(args)) {
		return nil, false
	}
	for i := range table {
		tools = append(tools, &table[i])
	}
	return append(tools, &miseTool), true
}

// asksForDiff reports whether the arguments make an otherwise harmless command, such as
// gofmt, print a diff.
func asksForDiff(program string, args []string) bool {
	options := "--diff"
	if program == "git" {
		options = "-p --patch -v -vv --verbose"
	} else if shell.OneOf(program, "gofmt gofumpt goimports") {
		options = "-d"
	}
	return slices.ContainsFunc(args, func(arg string) bool { return shell.OneOf(arg, options) })
}

// cutCommand reports whether a command line starts with one of the listed commands, such
// as "go test", and returns the arguments that follow it.
func cutCommand(words, commands []string) (rest []string, found bool) {
	program := path.Base(words[0])
	if strings.HasPrefix(program, "python") || strings.HasPrefix(program, "pip3") {
		program = strings.TrimRight(program, "0123456789.")
	}
	for _, command := range commands {
		name, subcommands, _ := strings.Cut(command, " ")
		if rest, found = words[1:], matchesGlob(name, program); !found {
			continue
		}
		for subcommand := range strings.FieldsSeq(subcommands) {
			if !strings.HasPrefix(subcommand, "-") {
				rest = skipOptions(rest)
			}
			if found = len(rest) > 0 && rest[0] == subcommand; !found {
				break
			}
			rest = rest[1:]
		}
		if found {
			return rest, true
		}
	}
	return nil, false
}

func matchesGlob(glob, word string) bool {
	matched, _ := path.Match(glob, word) // Every glob is a valid constant of this package.
	return matched
}

// skipOptions drops leading options, and cargo's +toolchain.
func skipOptions(args []string) []string {
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		if len(args) > 1 && shell.OneOf(args[0], valuedOptions) {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// namesBuildTask reports whether a task runner's arguments ask for its default task, or
// for one that builds, tests or installs. It can judge only by the task's name. Any other
// task may run the project's own program or print a file, so its output is not folded.
func namesBuildTask(args []string) bool {
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		args = args[:dashes] // The arguments after -- go to the task, and do not name one.
	}
	isDefault, builds := true, false
	for args = skipOptions(args); len(args) > 0; args = skipOptions(args[1:]) {
		if strings.Contains(args[0], "=") {
			continue // NAME=value sets a variable for make, and is not a task.
		}
		for word := range strings.FieldsFuncSeq(args[0], isSeparator) {
			if shell.OneOf(word, fileTaskWords) || shell.OneOf(word, "exec dlx") {
				return false
			}
			builds = builds || shell.OneOf(word, taskWords) || strings.Contains(word, "test") || strings.Contains(word, "check")
		}
		// A number is the value of an option, as in `make -j 4`.
		isDefault = isDefault && strings.Trim(args[0], "0123456789") == ""
	}
	return isDefault || builds
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// redirectsFromFile reports whether a script reads a file with "<".
func redirectsFromFile(script *shell.Script) (found bool) {
	syntax.Walk(script.File, func(node syntax.Node) bool {
		if r, ok := node.(*syntax.Redirect); ok && (r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut) {
			found = found || r.Word.Lit() != "/dev/null"
		}
		return !found
	})
	return found
}

// passesInputOn reports whether a command only copies its standard input, or a part of it,
// to its output. That is true of tee, and of a cat, head or tail that names no file.
func passesInputOn(c shell.Command) bool {
	switch c.Program() {
	case "tee":
		return true
	case "cat":
		return len(shell.ParseOptions(c.Words[1:], "").Operands) == 0
	case "head", "tail":
		return len(shell.ParseOptions(c.Words[1:], "-n -c --lines --bytes").Operands) == 0
	}
	return false
}

// loadsEnvironment reports whether a command sources a file of the kind that only
// sets variables, such as a virtual environment's activate script.
func loadsEnvironment(c shell.Command) bool {
	return shell.OneOf(c.Program(), "source .") && len(c.Words) > 1 &&
		shell.OneOf(path.Base(c.Words[1].Text), "activate env .env .envrc conda.sh nvm.sh profile .profile .bashrc .zshrc")
}
