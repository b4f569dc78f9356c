package agent

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// runs reports whether the script runs one of the programs in a space-separated list.
func runs(script *shell.Script, programs string) bool {
	return script.Any(func(c shell.Command) bool { return shell.OneOf(c.Program(), programs) })
}

// spellings lists every text that an agent's rule might be matched against. These are
// the whole script, and each command with and without its wrappers, its quotes and its
// program's folder.
func spellings(script *shell.Script) []string {
	texts := []string{strings.TrimSpace(script.Text)}
	for _, c := range script.Commands {
		for _, form := range c.Forms() {
			texts = append(texts, strings.Join(form, " "))
		}
		texts = append(texts, c.Source, strings.Join(append([]string{c.Program()}, c.Args()...), " "))
	}
	return texts
}

// wildcard reports whether text matches a pattern in which * stands for any characters.
func wildcard(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if !ok || len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}

// widen replaces each ? and [...] in a glob with *, which is all that wildcard supports.
// The result may match too much, which only means that a command is not rewritten.
func widen(glob string) string {
	if before, class, opened := strings.Cut(glob, "["); opened && class != "" {
		// The first character of a class may be ] itself.
		if _, after, closed := strings.Cut(class[1:], "]"); closed {
			glob = before + "*" + widen(strings.TrimPrefix(after, "]"))
		}
	}
	return strings.ReplaceAll(glob, "?", "*")
}

// commandMatches reports whether a command matches the pattern of a Claude Code rule.
// Both `git push:*` and `git push *` also match a bare `git push`.
func commandMatches(pattern, text string) bool {
	if prefix, ok := strings.CutSuffix(pattern, ":*"); ok {
		pattern = prefix + " *"
	}
	return wildcard(pattern, text) || wildcard(pattern, text+" ")
}

// commandLine is how messages name the source of a rule that was given as a flag.
const commandLine = "the agent's command line"

// flagValues returns the values of a flag on the agent's command line that takes a list.
// Each use of the flag takes all the words up to the next flag.
func flagValues(args []string, names ...string) (values []string) {
	taking := false
	for _, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !strings.HasPrefix(arg, "-") {
			value, joined = arg, true
		} else if taking = slices.Contains(names, name); name == "--" {
			break
		}
		if taking && joined {
			values = append(values, value)
		}
	}
	return values
}

// singleFlagValues returns the value of each use of a flag that takes exactly one.
func singleFlagValues(args []string, names ...string) (values []string) {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(names, name):
		case joined:
			values = append(values, value)
		case i+1 < len(args):
			values = append(values, args[i+1])
		}
	}
	return values
}

func hasFlag(args []string, names ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, value, _ := strings.Cut(arg, "=")
		return slices.Contains(names, name) && value != "false"
	})
}

// splitRules splits lists such as "Bash(git log:*), Read" at the commas and spaces
// outside parentheses.
func splitRules(lists []string) (rules []string) {
	for _, list := range lists {
		depth := 0
		rules = append(rules, strings.FieldsFunc(list, func(r rune) bool {
			switch r {
			case '(':
				depth++
			case ')':
				depth--
			}
			return depth <= 0 && (r == ',' || r == ' ')
		})...)
	}
	return rules
}

// splitRule splits a rule of the form Tool(pattern). It returns the tool in lower case,
// and "*" if the rule has no pattern.
func splitRule(rule string) (tool, pattern string) {
	tool, pattern, _ = strings.Cut(strings.TrimSpace(rule), "(")
	if pattern = strings.TrimSuffix(pattern, ")"); pattern == "" {
		pattern = "*"
	}
	return strings.ToLower(tool), pattern
}

// isTrue reports whether the value of a variable or a setting means "on".
func isTrue(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}
