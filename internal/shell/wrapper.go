package shell

import (
	"slices"
	"strings"
)

// A Wrapper is a program such as env or timeout, which runs the rest of its arguments as
// a command.
type Wrapper struct {
	Name string
	Args []Word // its own options, operands and assignments
}

// A grammar describes a wrapper's own arguments, so that the command after them can be
// found.
type grammar struct {
	short    string // the one-letter options that take a value
	long     string // the long options that take a value
	operands int    // how many words stand between the options and the command
	assigns  bool   // whether NAME=value may come before the command
}

func grammarOf(program string) (g grammar, isWrapper bool) {
	switch program {
	case "builtin", "busybox", "chronic", "command", "nohup", "rtk", "setsid":
	case "doas":
		g = grammar{short: "uC"}
	case "env":
		g = grammar{short: "uCSa", long: "--unset --chdir --split-string --argv0", assigns: true}
	case "exec":
		g = grammar{short: "a"}
	case "ionice":
		g = grammar{short: "cn", long: "--class --classdata"}
	case "nice":
		g = grammar{short: "n", long: "--adjustment"}
	case "stdbuf":
		g = grammar{short: "ioe", long: "--input --output --error"}
	case "sudo":
		g = grammar{short: "CDghpRrTtUu", assigns: true,
			long: "--close-from --chdir --group --host --prompt --chroot --role --command-timeout --type --other-user --user"}
	case "time":
		g = grammar{short: "fo", long: "--format --output"}
	case "timeout":
		g = grammar{short: "ks", long: "--kill-after --signal", operands: 1}
	case "xargs":
		g = grammar{short: "adEILnPs", long: "--arg-file --delimiter --max-args --max-procs --max-chars"}
	default:
		return g, false
	}
	return g, true
}

// splitWrappers moves the wrappers at the start of c.Words into c.Wrappers.
func (c *Command) splitWrappers() {
	for len(c.Words) > 0 {
		if !c.Words[0].Literal && strings.ContainsAny(c.Program(), "$`\\()") {
			c.Opaque = true
			return
		}
		g, isWrapper := grammarOf(c.Program())
		if !isWrapper {
			return
		}
		args := c.Words[1:]
		n, assigns := g.ownArgs(args)
		if c.Program() == "rtk" && n < len(args) && runsAnyCommand(args[n].Text) {
			more, _ := g.ownArgs(args[n+1:])
			n += 1 + more
		}
		w := Wrapper{c.Program(), args[:n]}
		if len(c.Wrappers) == maxDepth || w.Name == "env" && w.Has('S', "--split-string") {
			c.Opaque = true
			return
		}
		if n == len(args) || w.Name == "command" && (w.Has('v', "") || w.Has('V', "")) {
			return // The wrapper is given no command to run, so it is the program itself.
		}
		c.Wrappers, c.Assigns, c.Words = append(c.Wrappers, w), append(c.Assigns, assigns...), args[n:]
	}
}

// runsAnyCommand reports whether a subcommand of rtk takes a whole command as its
// arguments, as `rtk proxy` does.
func runsAnyCommand(subcommand string) bool {
	return slices.Contains([]string{"proxy", "bypass", "run", "err", "test", "summary"}, subcommand)
}

// ownArgs returns how many of the arguments belong to the wrapper itself, and the
// variable assignments among them.
func (g grammar) ownArgs(args []Word) (n int, assigns []Assign) {
	for n < len(args) && strings.HasPrefix(args[n].Text, "-") {
		option := args[n].Text
		if n++; option == "--" {
			break
		}
		if strings.HasPrefix(option, "--") {
			if slices.Contains(strings.Fields(g.long), option) {
				n++
			}
		} else if strings.IndexAny(option, g.short) == len(option)-1 {
			n++
		}
	}
	for n += g.operands; g.assigns && n < len(args); n++ {
		assign, ok := args[n].assign()
		if !ok {
			break
		}
		assigns = append(assigns, assign)
	}
	return min(n, len(args)), assigns
}

// Has reports whether the wrapper was given an option, by its letter or by its long
// name.
func (w Wrapper) Has(short byte, long string) bool {
	g, _ := grammarOf(w.Name)
	for _, arg := range w.Args {
		letters, isOption := strings.CutPrefix(arg.Text, "-")
		if name, _, _ := strings.Cut(arg.Text, "="); long != "" && name == long {
			return true
		}
		if !isOption || strings.HasPrefix(letters, "-") {
			continue
		}
		if i := strings.IndexAny(letters, g.short); i >= 0 {
			letters = letters[:i+1] // The letters after this one are that option's value.
		}
		if strings.IndexByte(letters, short) >= 0 {
			return true
		}
	}
	return false
}
