package publishguard

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// options is a command line, read as getopt and pflag read one.
type options struct {
	flags    []flag
	operands []shell.Word
}

type flag struct {
	name  string
	value shell.Word // "true" for a bare switch
}

// parse takes the options in valued to have a value, and the others to have
// one only after "=".
func parse(args []shell.Word, valued string) options {
	var o options
	for len(args) > 0 {
		arg := args[0]
		switch args = args[1:]; {
		case arg.Text == "--":
			o.operands, args = append(o.operands, args...), nil
		case len(arg.Text) > 1 && arg.Text[0] == '-':
			args = o.take(arg, args, valued)
		default:
			o.operands = append(o.operands, arg)
		}
	}
	return o
}

// verb skips the options before a subcommand, and returns it with what follows.
func verb(args []shell.Word, valued string) (string, []shell.Word) {
	var skipped options
	for len(args) > 0 && strings.HasPrefix(args[0].Text, "-") {
		args = skipped.take(args[0], args[1:], valued)
	}
	if len(args) == 0 {
		return "", nil
	}
	return args[0].Text, args[1:]
}

// take reads one option, or a stack of short ones, and returns what is left.
func (o *options) take(arg shell.Word, rest []shell.Word, valued string) []shell.Word {
	on := shell.Word{Text: "true", Literal: true}
	name, value, joined := strings.Cut(arg.Text, "=")
	if !strings.HasPrefix(name, "--") {
		letters := arg.Text[1:]
		for len(letters) > 1 && letters[1] != '=' && !shell.OneOf("-"+letters[:1], valued) {
			o.flags, letters = append(o.flags, flag{"-" + letters[:1], on}), letters[1:]
		}
		n := min(1, len(letters))
		name, value, joined = "-"+letters[:n], strings.TrimPrefix(letters[n:], "="), len(letters) > 1
	}
	switch {
	case joined:
		o.flags = append(o.flags, flag{name, part(arg, value)})
	case shell.OneOf(name, valued) && len(rest) > 0:
		o.flags, rest = append(o.flags, flag{name, rest[0]}), rest[1:]
	default:
		o.flags = append(o.flags, flag{name, on})
	}
	return rest
}

// all returns the values of the options in a space-separated list.
func (o options) all(names string) []shell.Word {
	var values []shell.Word
	for _, f := range o.flags {
		if shell.OneOf(f.name, names) {
			values = append(values, f.value)
		}
	}
	return values
}

func (o options) last(names string) (shell.Word, bool) {
	values := o.all(names)
	if len(values) == 0 {
		return shell.Word{}, false
	}
	return values[len(values)-1], true
}

func (o options) has(names string) bool { return len(o.all(names)) > 0 }

// on reports whether a switch is certainly on, and maybe whether it could be.
func (o options) on(names string) bool {
	value, _ := o.last(names)
	on, _ := strconv.ParseBool(value.Text)
	return on
}

func (o options) maybe(names string) bool {
	value, given := o.last(names)
	return o.on(names) || given && !known(value)
}

// operand returns an empty word past the end.
func (o options) operand(i int) shell.Word {
	if i >= len(o.operands) {
		return shell.Word{Literal: true}
	}
	return o.operands[i]
}

// known reports whether the shell passes a name or a value on as it stands.
func known(w shell.Word) bool { return w.Literal && !strings.ContainsAny(w.Text, "*?{") }

func isComputed(subcommand string) bool { return strings.ContainsAny(subcommand, "$`") }

// part makes a word of a piece of another.
func part(whole shell.Word, text string) shell.Word {
	return shell.Word{Text: text, Literal: whole.Literal || !strings.ContainsAny(text, "$`\\(")}
}

func unresolved(what string, w shell.Word) string {
	return fmt.Sprintf("the guard cannot resolve %s %.80q; write it out in the command", what, w.Text)
}
