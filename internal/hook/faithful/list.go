package faithful

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A command is a simple command whose text shows all that it is given.
type command struct {
	assigns []string // as typed
	words   []word
	// Its offsets in the script: where it starts, where its last word ends, and
	// where its redirections end.
	start, wordsEnd, end int
}

// A word is an argument with no variable or substitution in it.
type word struct {
	source  string // as typed
	text    string // without quotes
	expands bool   // it holds a glob, braces or a tilde
}

func (w word) isFlag() bool { return strings.HasPrefix(w.text, "-") }

func (w word) isGlob() bool { return w.expands && strings.ContainsAny(w.text, "*?[{") }

// isDevice knows the files that may never end, or read otherwise a second time.
func (w word) isDevice() bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(w.text), "/"), "/")
	return path.IsAbs(w.text) && shell.OneOf(top, "dev proc sys")
}

func sources(words []word) []string {
	typed := make([]string, len(words))
	for i, w := range words {
		typed[i] = w.source
	}
	return typed
}

// pipelines splits a script at its outermost ;, &&, || and line ends.
func pipelines(stmts ...*syntax.Stmt) (found []*syntax.Stmt) {
	for _, stmt := range stmts {
		list, ok := stmt.Cmd.(*syntax.BinaryCmd)
		if ok && (list.Op == syntax.AndStmt || list.Op == syntax.OrStmt) && !stmt.Background {
			found = append(found, pipelines(list.X, list.Y)...)
		} else {
			found = append(found, stmt)
		}
	}
	return found
}

// stages reads a lone command, or two with a pipe between them.
func stages(script *shell.Script, stmt *syntax.Stmt) ([]command, error) {
	if stmt.Background || stmt.Negated {
		return nil, errors.New("no row for a command that is negated or in the background")
	}
	pipe, ok := stmt.Cmd.(*syntax.BinaryCmd)
	if !ok {
		c, err := simple(script, stmt)
		return []command{c}, err
	}
	from, fromErr := simple(script, pipe.X)
	to, toErr := simple(script, pipe.Y)
	if fromErr != nil || toErr != nil || pipe.Op != syntax.Pipe {
		return nil, errors.New("no row for such a pipe")
	}
	return []command{from, to}, nil
}

func simple(script *shell.Script, stmt *syntax.Stmt) (command, error) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return command{}, errors.New("no row for anything but a simple command")
	}
	c := command{start: int(call.Pos().Offset()), wordsEnd: int(call.End().Offset())}
	c.end = c.wordsEnd
	for _, assign := range call.Assigns {
		if !script.Word(assign.Value).Literal {
			return command{}, fmt.Errorf("the value of %s is computed", assign.Name.Value)
		}
		c.assigns = append(c.assigns, script.Source(assign))
	}
	for _, arg := range call.Args {
		w := script.Word(arg)
		if !w.Literal {
			return command{}, fmt.Errorf("%s is computed", script.Source(arg))
		}
		if strings.HasSuffix(strings.TrimSuffix(script.Source(arg), "\n"), `\`) {
			return command{}, errors.New("a final backslash would join a guard's next word")
		}
		c.words = append(c.words, word{script.Source(arg), w.Text, slices.ContainsFunc(arg.Parts, expands)})
	}
	for _, redirect := range stmt.Redirs {
		text := script.Source(redirect)
		if !shell.OneOf(text, "2>&1 2>/dev/null") || int(redirect.Pos().Offset()) < c.wordsEnd {
			return command{}, fmt.Errorf("no row for the redirection %s", text)
		}
		c.end = int(redirect.End().Offset())
	}
	return c, nil
}

func expands(part syntax.WordPart) bool {
	bare, ok := part.(*syntax.Lit)
	return ok && (strings.ContainsAny(bare.Value, "*?[{") || strings.HasPrefix(bare.Value, "~"))
}

// Variables with these prefixes change what rtk or a program of the table does.
const settingPrefixes = "RTK_ GIT_ GREP_ RIPGREP_ JQ_ PIP_ PYTHON UV_ VIRTUAL_ENV LS_ DU_ BLOCK TIME_STYLE QUOTING_STYLE " +
	"POSIXLY_CORRECT LANG LC_ LD_ XDG_ HOME IFS"

// unsettled finds what would make every row run otherwise than it was tested.
func unsettled(script *shell.Script) error {
	for _, c := range script.Commands {
		if c.Program() == "exec" {
			return errors.New("exec may send the output elsewhere")
		}
		for _, assign := range c.Assigns {
			for prefix := range strings.FieldsSeq(settingPrefixes) {
				if strings.HasPrefix(assign.Name, prefix) {
					return fmt.Errorf("no row was tested with %s set", assign.Name)
				}
			}
		}
	}
	return nil
}
