package shell

import (
	"slices"
	"strings"
)

// A Wrapper is a program that runs the rest of its arguments as a command.
type Wrapper struct {
	Name string
	Args []Word // its own options, operands and assignments
}

// A grammar tells a wrapper's own arguments from the command that follows.
type grammar struct {
	short    string // the one-letter options that take a value
	long     string // the long options that take a value
	operands int    // words between the options and the command
	assigns  bool   // NAME=value may precede the command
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

// peel moves leading wrappers from Words to Wrappers.
func (c *Command) peel() {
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
		n, assigns := g.own(args)
		if c.Program() == "rtk" && n < len(args) && runsAnyCommand(args[n].Text) {
			more, _ := g.own(args[n+1:])
			n += 1 + more
		}
		w := Wrapper{c.Program(), args[:n]}
		if len(c.Wrappers) == maxDepth || w.Name == "env" && w.Has('S', "--split-string") {
			c.Opaque = true
			return
		}
		if n == len(args) || w.Name == "command" && (w.Has('v', "") || w.Has('V', "")) {
			return // it runs nothing
		}
		c.Wrappers, c.Assigns, c.Words = append(c.Wrappers, w), append(c.Assigns, assigns...), args[n:]
	}
}

// runsAnyCommand knows rtk's subcommands that are not named after a program.
func runsAnyCommand(subcommand string) bool {
	return slices.Contains([]string{"proxy", "bypass", "run", "err", "test", "summary"}, subcommand)
}

// own counts the arguments that belong to the wrapper.
func (g grammar) own(args []Word) (n int, assigns []Assign) {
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

// Has reports whether the wrapper was given an option, in either spelling.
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
			letters = letters[:i+1] // the rest is that option's value
		}
		if strings.IndexByte(letters, short) >= 0 {
			return true
		}
	}
	return false
}
