// Package shell parses a bash command line and lists the commands that it runs. It looks
// inside substitutions and nested shells, and behind wrappers such as env and timeout.
// It also quotes words, and splits arguments into options and operands.
package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxDepth is how many wrappers of one command, and how many levels of `sh -c`, are
// followed.
const maxDepth = 8

// A Script is a parsed command line.
type Script struct {
	Text string
	File *syntax.File
	// Commands holds every simple command in the order written. The commands inside `sh -c
	// SCRIPT` come right after that sh command.
	Commands []Command
	// Inputs holds the text of every here-document and here-string, including those in
	// nested shells.
	Inputs []Word
}

// A Command is a simple command, split into its variable assignments, its wrappers and
// the program that finally runs.
type Command struct {
	Source   string    // the command's text, as it was typed
	Assigns  []Assign  // variables set before the program, through env, or by export and the like
	Wrappers []Wrapper // the outermost comes first
	Words    []Word    // the program and its arguments; empty for a command that only sets variables
	// Opaque is true if the text does not show which program runs. Either its name comes
	// from an expansion, or a wrapper or nested shell could not be parsed.
	Opaque bool
}

// An Assign is a variable assignment, NAME=value.
type Assign struct {
	Name  string
	Value Word
}

// Parse parses text as a bash script.
func Parse(text string) (*Script, error) { return parse(text, 0) }

func parse(text string, depth int) (*Script, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	s := &Script{Text: text, File: file}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			s.add(s.Call(node), depth)
		case *syntax.DeclClause:
			s.add(s.declaration(node), depth)
		case *syntax.Redirect:
			if node.Hdoc != nil {
				s.Inputs = append(s.Inputs, s.Word(node.Hdoc))
			} else if node.Op == syntax.WordHdoc {
				s.Inputs = append(s.Inputs, s.Word(node.Word))
			}
		}
		return true
	})
	return s, nil
}

func (s *Script) add(c Command, depth int) {
	var nested []Command
	if inner, ok := c.InlineScript(); ok {
		c.Opaque = true
		if inner.Literal && depth < maxDepth {
			if script, err := parse(inner.Text, depth+1); err == nil {
				c.Opaque, nested = false, script.Commands
				s.Inputs = append(s.Inputs, script.Inputs...)
			}
		}
	}
	s.Commands = append(append(s.Commands, c), nested...)
}

// Call returns the command that a node of the script runs.
func (s *Script) Call(call *syntax.CallExpr) Command {
	c := Command{Source: s.Source(call)}
	for _, assign := range call.Assigns {
		c.Assigns = append(c.Assigns, Assign{assign.Name.Value, s.Word(assign.Value)})
	}
	for _, word := range call.Args {
		c.Words = append(c.Words, s.Word(word))
	}
	c.splitWrappers()
	return c
}

// declaration turns an export, declare, local or similar statement into a Command.
func (s *Script) declaration(decl *syntax.DeclClause) Command {
	c := Command{Source: s.Source(decl), Words: []Word{{decl.Variant.Value, true}}}
	for _, arg := range decl.Args {
		value := s.Word(arg.Value)
		if arg.Name == nil {
			c.Words = append(c.Words, value)
			if assign, ok := value.assign(); ok {
				c.Assigns = append(c.Assigns, assign)
			}
		} else {
			c.Assigns = append(c.Assigns, Assign{arg.Name.Value, value})
		}
	}
	return c
}

// Source returns the original text of a syntax node.
func (s *Script) Source(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.Text))
	return s.Text[min(int(node.Pos().Offset()), end):end]
}

// Any reports whether a command of the script passes the test.
func (s *Script) Any(test func(Command) bool) bool {
	return slices.ContainsFunc(s.Commands, test)
}

// Simple reports whether the script is a single simple command, with no redirection,
// negation or trailing &.
func (s *Script) Simple() bool {
	if len(s.File.Stmts) != 1 {
		return false
	}
	stmt := s.File.Stmts[0]
	_, isCall := stmt.Cmd.(*syntax.CallExpr)
	return isCall && !stmt.Background && !stmt.Negated && len(stmt.Redirs) == 0
}

// Program returns the base name of the program that the command runs, or "" if there is
// none.
func (c Command) Program() string {
	if len(c.Words) == 0 {
		return ""
	}
	return path.Base(c.Words[0].Text)
}

// Args returns the text of the program's arguments.
func (c Command) Args() []string {
	if len(c.Words) == 0 {
		return nil
	}
	return Texts(c.Words[1:])
}

// Wrapper finds the outermost wrapper with one of the names.
func (c Command) Wrapper(names ...string) (Wrapper, bool) {
	for _, w := range c.Wrappers {
		if slices.Contains(names, w.Name) {
			return w, true
		}
	}
	return Wrapper{}, false
}

// Forms returns the command's words with all of its wrappers, then without the outermost,
// and so on down to the bare program. For example, it returns `nice timeout 5 ls`,
// `timeout 5 ls` and `ls`. An agent's permission rule may match any of them.
func (c Command) Forms() [][]string {
	forms := make([][]string, len(c.Wrappers)+1)
	forms[len(c.Wrappers)] = Texts(c.Words)
	for i := len(c.Wrappers) - 1; i >= 0; i-- {
		forms[i] = append(append([]string{c.Wrappers[i].Name}, Texts(c.Wrappers[i].Args)...), forms[i+1]...)
	}
	return forms
}

// IsShell reports whether the command starts a shell.
func (c Command) IsShell() bool {
	switch c.Program() {
	case "sh", "ash", "bash", "dash", "fish", "ksh", "zsh":
		return true
	}
	return false
}

// InlineScript returns the SCRIPT of `sh -c SCRIPT`.
func (c Command) InlineScript() (Word, bool) {
	if !c.IsShell() {
		return Word{}, false
	}
	inline := false
	for i := 1; i < len(c.Words); i++ {
		arg := c.Words[i].Text
		switch {
		case arg == "--rcfile" || arg == "--init-file":
			i++
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			inline = inline || strings.Contains(arg, "c")
			i += strings.Count(strings.ToLower(arg), "o")
		default:
			return c.Words[i], inline
		}
	}
	return Word{}, false
}

// Unwrap returns the inner script of a line that is exactly `SHELL -c SCRIPT` or `SHELL
// -lc SCRIPT`. It returns any other line unchanged. It also keeps the outer shell if
// SCRIPT has an expansion, because another shell may expand that differently.
func (s *Script) Unwrap() *Script {
	if !s.Simple() {
		return s
	}
	c := s.Commands[0]
	if !c.IsShell() || len(c.Assigns)+len(c.Wrappers) > 0 || len(c.Words) != 3 ||
		!OneOf(c.Words[1].Text, "-c -lc") || strings.ContainsAny(c.Words[2].Text, "$`{") {
		return s
	}
	if inner, err := Parse(c.Words[2].Text); err == nil {
		return inner
	}
	return s
}
