package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Claude Code runs a command without asking if it only reads, and only inside the
// project. The exact checks are not documented, so this file recognises a small set of
// commands that certainly pass them. The tests in e2e/hook compare that set with the
// real agent.

// A plainScript is a list of simple commands in which nothing is expanded.
type plainScript struct {
	commands []shell.Command // all commands but a leading cd
	dir      string          // the folder in which they run
	moved    bool            // whether a leading cd changes the folder
	paths    []string        // every path that they may use, both as written and with symlinks resolved
}

// readPlain collects the commands and paths of a script that starts in dir. It returns an
// error if the script is more than a short list of simple commands without expansions.
func readPlain(script *shell.Script, dir string) (*plainScript, error) {
	const mostCommands, mostBytes = 20, 2000
	if len(script.Commands) > mostCommands || len(script.Text) > mostBytes {
		return nil, errors.New("the line is too long to check")
	}
	if node := firstComplexNode(script); node != nil {
		return nil, fmt.Errorf("%.40q has a special meaning to the shell", script.Source(node))
	}
	start, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	p := &plainScript{commands: script.Commands, dir: start}
	bases := []string{start} // If a leading cd fails, the commands run in the starting folder, so check that too.
	if len(p.commands) > 1 && p.commands[0].Program() == "cd" && len(p.commands[0].Args()) == 1 {
		target := p.commands[0].Args()[0]
		if strings.HasPrefix(target, "-") || strings.Contains(script.Text, ">") {
			return nil, errors.New("the target of its cd cannot be worked out")
		}
		if err := p.addPath(start, target); err != nil {
			return nil, err
		}
		p.commands, p.dir = p.commands[1:], p.paths[0]
		p.moved, bases = p.dir != start, append(bases, p.dir)
	}
	for _, base := range bases {
		err = errors.Join(err, p.addPath(base, "."))
		for _, c := range p.commands {
			for _, arg := range c.Args() {
				_, value, _ := strings.Cut(arg, "=")
				if !strings.HasPrefix(arg, "-") {
					value = arg
				}
				if err == nil && value != "" {
					err = p.addPath(base, value)
				}
			}
		}
	}
	return p, err
}

// firstComplexNode returns the first piece of syntax that is not a simple command, a
// list or a pipe, or nil if there is none.
func firstComplexNode(script *shell.Script) (found syntax.Node) {
	syntax.Walk(script.File, func(node syntax.Node) bool {
		isPlain, descend := false, true
		switch node := node.(type) {
		case nil, *syntax.File:
			isPlain = true
		case *syntax.Stmt:
			isPlain = !node.Background && !node.Negated
		case *syntax.BinaryCmd:
			isPlain = node.Op != syntax.PipeAll
		case *syntax.CallExpr:
			isPlain = len(node.Assigns) == 0 && !strings.ContainsAny(script.Source(node.Args[0]), `/'"`)
		case *syntax.Redirect:
			isPlain, descend = shell.OneOf(script.Source(node), "2>&1 2>/dev/null"), false
		case *syntax.Word:
			isPlain, descend = isPlainWord(script.Source(node)), false
		}
		if !isPlain && found == nil {
			found = node
		}
		return descend && found == nil
	})
	if found == nil && (strings.Contains(script.Text, "#") || strings.Contains(script.Text, "\\\n")) {
		return script.File // The script has a comment or a line continuation.
	}
	return found
}

// isPlainWord reports whether no shell would expand a word. A quoted word, or the quoted
// value in --flag='value', may also hold the characters of a simple search pattern.
func isPlainWord(source string) bool {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=,@+^~"
	if flag, value, _ := strings.Cut(source, "='"); strings.HasPrefix(flag, "--") && value != "" {
		return isPlainWord(flag) && isPlainWord("'"+value)
	}
	text, allowed := source, bare
	if quote := source[:1]; (quote == `'` || quote == `"`) && strings.HasSuffix(source[1:], quote) {
		text, allowed = source[1:len(source)-1], bare+" |[]*?()"
		text = strings.NewReplacer(`\|`, "|", `\.`, ".", `\(`, "(", `\b`, "b", `\s`, "s", `\w`, "w").Replace(text)
		if strings.HasPrefix(text, "-") {
			return false
		}
	}
	if text == "" || text[0] == '~' || text[0] == '=' || strings.Contains(text, "=~") || strings.Contains(text, "//") {
		return false
	}
	return strings.Trim(text, allowed) == ""
}

func (p *plainScript) addPath(base, name string) error {
	if slices.Contains(strings.Split(strings.ReplaceAll(name, `\`, "/"), "/"), "..") {
		return fmt.Errorf("%s may leave the project", name)
	}
	name = filepath.Clean(shell.In(base, name))
	resolved, err := realPath(name)
	p.paths = append(p.paths, name, resolved)
	return err
}

// realPath follows the symlinks of a path whose last parts need not exist.
func realPath(path string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && path != "/" {
		parent, err := realPath(filepath.Dir(path))
		return filepath.Join(parent, filepath.Base(path)), err
	}
	return filepath.EvalSymlinks(path)
}

// staysIn returns an error if the script may use a path outside root.
func (p *plainScript) staysIn(root string) error {
	root, _ = filepath.Abs(root) // It cannot fail, since the same call succeeded in readPlain.
	resolved, err := filepath.EvalSymlinks(root)
	if err != nil || resolved == "/" {
		return errors.New("it does not run in a project")
	}
	for _, path := range p.paths {
		if !strings.HasPrefix(path+"/", root+"/") && !strings.HasPrefix(path+"/", resolved+"/") {
			return fmt.Errorf("%s is outside the project", path)
		}
	}
	return nil
}

// readOnlyFlags returns the flags that a command may have for Claude Code to treat it as
// read-only. In that list, # stands for a number, as in -n5.
func readOnlyFlags(command string) (flags string, isKnown bool) {
	switch command {
	case "head", "tail":
		return "-# -n# --lines", true
	case "ls":
		return "-l -a -A -la -al -lh -lah -lha -alh", true
	case "git status":
		return "-s --short", true
	case "git log":
		return "-# -n --max-count --oneline --all --reverse --merges --no-merges --first-parent --author --grep --since", true
	case "git diff":
		return "--cached --staged --stat", true
	case "git show":
		return "--stat", true
	}
	return "", command == "echo"
}

// isKnownToOnlyRead reports whether Claude Code runs a command without any allow rule.
func isKnownToOnlyRead(c shell.Command) bool {
	name, args := c.Program(), c.Args()
	if name == "git" && len(args) > 0 {
		name, args = name+" "+args[0], args[1:]
	}
	flags, isKnown := readOnlyFlags(name)
	isOtherFlag := func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		hasCount := arg != "-" && shell.OneOf(strings.TrimRight(arg, "0123456789")+"#", flags)
		return strings.HasPrefix(arg, "-") && !shell.OneOf(flag, flags) && !hasCount
	}
	isKnown = isKnown || shell.OneOf(name, "pwd true") && len(args) == 0
	return isKnown && len(c.Wrappers) == 0 && !slices.ContainsFunc(args, isOtherFlag)
}

// isOrdinaryCheckout reports false if git could take dir for a bare repository, or if
// its .git points somewhere else. Claude Code asks before it runs git in such a folder.
func isOrdinaryCheckout(dir string) bool {
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return info.IsDir() && len(existing([]string{dir + "/.git/HEAD"})) == 1
	}
	return len(existing([]string{dir + "/HEAD", dir + "/objects", dir + "/refs"})) == 0
}
