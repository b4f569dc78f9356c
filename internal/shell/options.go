package shell

import (
	"strconv"
	"strings"
)

// Options holds a program's arguments, split as getopt and pflag split them.
type Options struct {
	Flags    []Flag
	Operands []Word
}

// A Flag is one option and its value. An option without a value has the value "true".
type Flag struct {
	Name  string
	Value Word
}

// ParseOptions splits arguments into flags and operands. The flags in the
// space-separated list withValue take the next word as their value. Any other flag
// has a value only after "=".
func ParseOptions(args []Word, withValue string) Options {
	var o Options
	for len(args) > 0 {
		arg := args[0]
		switch args = args[1:]; {
		case arg.Text == "--":
			o.Operands, args = append(o.Operands, args...), nil
		case len(arg.Text) > 1 && arg.Text[0] == '-':
			args = o.addFlag(arg, args, withValue)
		default:
			o.Operands = append(o.Operands, arg)
		}
	}
	return o
}

// Subcommand skips the leading flags, and returns the first operand and the words after it.
func Subcommand(args []Word, withValue string) (string, []Word) {
	var skipped Options
	for len(args) > 0 && strings.HasPrefix(args[0].Text, "-") {
		args = skipped.addFlag(args[0], args[1:], withValue)
	}
	if len(args) == 0 {
		return "", nil
	}
	return args[0].Text, args[1:]
}

// addFlag reads one flag, or a cluster of short ones such as -rn. It returns the
// arguments that remain once any value has been taken from rest.
func (o *Options) addFlag(arg Word, rest []Word, withValue string) []Word {
	on := Word{Text: "true", Literal: true}
	name, value, joined := strings.Cut(arg.Text, "=")
	if !strings.HasPrefix(name, "--") {
		letters := arg.Text[1:]
		for len(letters) > 1 && letters[1] != '=' && !OneOf("-"+letters[:1], withValue) {
			o.Flags, letters = append(o.Flags, Flag{"-" + letters[:1], on}), letters[1:]
		}
		n := min(1, len(letters))
		name, value, joined = "-"+letters[:n], strings.TrimPrefix(letters[n:], "="), len(letters) > 1
	}
	switch {
	case joined:
		o.Flags = append(o.Flags, Flag{name, arg.Part(value)})
	case OneOf(name, withValue) && len(rest) > 0:
		o.Flags, rest = append(o.Flags, Flag{name, rest[0]}), rest[1:]
	default:
		o.Flags = append(o.Flags, Flag{name, on})
	}
	return rest
}

// Values returns the value of each use of the flags in a space-separated list.
func (o Options) Values(names string) []Word {
	var values []Word
	for _, f := range o.Flags {
		if OneOf(f.Name, names) {
			values = append(values, f.Value)
		}
	}
	return values
}

// Last returns the value of the last use of one of the flags, and whether there is any.
func (o Options) Last(names string) (Word, bool) {
	values := o.Values(names)
	if len(values) == 0 {
		return Word{}, false
	}
	return values[len(values)-1], true
}

// Has reports whether one of the flags is given, with any value.
func (o Options) Has(names string) bool { return len(o.Values(names)) > 0 }

// IsOn reports whether a boolean flag is certainly true.
func (o Options) IsOn(names string) bool {
	value, _ := o.Last(names)
	on, _ := strconv.ParseBool(value.Text)
	return on
}

// MayBeOn reports whether a boolean flag is true, or has a value that the shell computes.
func (o Options) MayBeOn(names string) bool {
	value, given := o.Last(names)
	return o.IsOn(names) || given && !value.IsFixed()
}

// Operand returns the operand at an index, or the empty word if there are too few.
func (o Options) Operand(i int) Word {
	if i >= len(o.Operands) {
		return Word{Literal: true}
	}
	return o.Operands[i]
}

// IsFixed reports whether the shell passes the word on as it is, because it holds no
// variable, substitution, glob or braces.
func (w Word) IsFixed() bool { return w.Literal && !strings.ContainsAny(w.Text, "*?{") }

// Part returns a Word for a substring of w's text, such as the value in --flag=value.
// The result is literal if w is, or if the substring has no sign of an expansion.
func (w Word) Part(text string) Word {
	return Word{Text: text, Literal: w.Literal || !strings.ContainsAny(text, "$`\\(")}
}
