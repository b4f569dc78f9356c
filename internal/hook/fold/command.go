package fold

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// The lists below hold commands as the table does: a program, which may be a glob,
// and any subcommands.
var (
	// launchers run the rest of their arguments as a command.
	launchers = []string{
		"uv run", "uvx", "poetry run", "pipenv run", "pdm run", "coverage run", "conda run", "python",
		"npx", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx",
	}
	// taskRunners run a project's own scripts, which may call any tool of the table.
	taskRunners = []string{
		"make", "gmake", "just", "task", "tox", "nox", "mise run", "mise r", "mise test*", "mise build*",
		"npm run", "npm run-script", "npm test", "npm t", "npm install", "npm i", "npm ci", "pnpm", "yarn",
	}
	// bystanders print nothing that could be taken for a line of the table, so they
	// may share a command line with its tools.
	bystanders = []string{
		"cd", "pushd", "popd", "pwd", "export", "set", "unset", "source", ".", "true", "false", ":", "exit", "test", `\[`,
		"echo", "printf", "sleep", "date", "which", "mkdir", "rm", "cp", "mv", "ln", "touch", "chmod", "tee",
		"git add", "go clean", "gofmt -w", "gofmt -l", "golangci-lint", "ruff check", "tsc", "eslint",
		"conda activate", "venv", "uv venv", "apt-get clean", "* --version",
	}
)

const (
	// readerWords mark a task that shows files or searches them, such as `make show-log`.
	readerWords = "cat head tail less log logs show print view read dump grep rg search find diff"
	// valuedOptions are those options of the launchers and tools that take a value
	// and may come before a subcommand.
	valuedOptions = "-C -o -t -p -n -W -X --prefix --dir --directory --project --package --python --with --from " +
		"--extra --group --env-file --filter --workspace --manifest-path --source"
)

// toolsOf returns the tools whose lines may be in a script's output. It returns
// none if any part of the script may print something else, such as a file, a diff
// or the lines that grep picked, because nothing shows where that part begins.
func toolsOf(script *shell.Script) (tools []*tool) {
	if strings.Contains(strings.ReplaceAll(script.Text, "<<", ""), "<") {
		return nil // it may read a file through a redirection
	}
	for _, c := range script.Commands {
		if _, wrapped := c.Wrapper("rtk", "xargs"); wrapped || c.Opaque {
			return nil
		}
		if _, isNested := c.InlineScript(); isNested || len(c.Words) == 0 || passesInputOn(c) {
			continue // the commands of a nested shell follow in the list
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

// toolsOfCommand looks through launchers for the tools that a command runs. A
// bystander is known, and runs none.
func toolsOfCommand(words []string) (tools []*tool, known bool) {
	for len(words) > 0 {
		if _, found := cutCommand(words, bystanders); found {
			return nil, true
		}
		for i := range table {
			if _, found := cutCommand(words, table[i].commands); found {
				return []*tool{&table[i]}, true
			}
		}
		if rest, found := cutCommand(words, launchers); found {
			words = skipOptions(rest)
		} else if rest, found := cutCommand(words, []string{"mise exec", "mise x"}); found && slices.Contains(rest, "--") {
			words = rest[slices.Index(rest, "--")+1:]
		} else if rest, found := cutCommand(words, taskRunners); found && !namesReader(rest) {
			for i := range table {
				tools = append(tools, &table[i])
			}
			return append(tools, &taskEchoes), true
		} else {
			break
		}
	}
	return nil, false
}

// cutCommand returns the arguments that follow one of the listed commands.
func cutCommand(words, commands []string) (rest []string, found bool) {
	program := path.Base(words[0])
	if strings.HasPrefix(program, "python") || strings.HasPrefix(program, "pip3") {
		program = strings.TrimRight(program, "0123456789.")
	}
	for _, command := range commands {
		name, subcommands, _ := strings.Cut(command, " ")
		if rest, found = words[1:], fits(name, program); !found {
			continue
		}
		for subcommand := range strings.FieldsSeq(subcommands) {
			if !strings.HasPrefix(subcommand, "-") {
				rest = skipOptions(rest)
			}
			if found = len(rest) > 0 && fits(subcommand, rest[0]); !found {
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

func fits(glob, word string) bool {
	matched, _ := path.Match(glob, word) // the globs are ours, and valid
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

// namesReader reports whether a task's name says that it shows or searches files.
func namesReader(args []string) bool {
	for _, arg := range args {
		if arg == "--" {
			break
		}
		for word := range strings.FieldsFuncSeq(arg, func(r rune) bool { return !unicode.IsLetter(r) }) {
			if shell.OneOf(word, readerWords) {
				return true
			}
		}
	}
	return false
}

// passesInputOn reports whether a command is a cat, head or tail that names no file.
func passesInputOn(c shell.Command) bool {
	if !shell.OneOf(c.Program(), "cat head tail") {
		return false
	}
	args := c.Args()
	for i := 0; i < len(args); i++ {
		if c.Program() != "cat" && shell.OneOf(args[i], "-n -c --lines --bytes") {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return false
		}
	}
	return true
}
