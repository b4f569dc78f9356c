package agent

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// runs reports whether the script has one of the programs in a list with spaces.
func runs(script *shell.Script, programs string) bool {
	return script.Any(func(c shell.Command) bool { return shell.OneOf(c.Program(), programs) })
}

// spellings lists the texts that a rule on command lines may match: the whole
// script, and each command with and without its wrappers, folder and quotes.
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

// wildcard matches a pattern in which * stands for any text.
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

// widen turns the ? and [...] of an fnmatch pattern into *. Matching too much
// only costs a rewrite.
func widen(glob string) string {
	if before, class, opened := strings.Cut(glob, "["); opened && class != "" {
		// The first character of a class may be ] itself.
		if _, after, closed := strings.Cut(class[1:], "]"); closed {
			glob = before + "*" + widen(strings.TrimPrefix(after, "]"))
		}
	}
	return strings.ReplaceAll(glob, "?", "*")
}

// commandMatches takes both `git push:*` and `git push *` to match `git push` as well.
func commandMatches(pattern, text string) bool {
	if prefix, ok := strings.CutSuffix(pattern, ":*"); ok {
		pattern = prefix + " *"
	}
	return wildcard(pattern, text) || wildcard(pattern, text+" ")
}

// commandLine is the source of the rules that an agent was started with.
const commandLine = "the agent's command line"

// flagValues returns the values of an agent's flag. Each use takes all words up
// to the next flag, as the agents' lists do.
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

// splitRules takes lists such as "Bash(git log:*), Read" apart.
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

// splitRule reads Tool(pattern). The tool is in lower case, and no pattern is "*".
func splitRule(rule string) (tool, pattern string) {
	tool, pattern, _ = strings.Cut(strings.TrimSpace(rule), "(")
	if pattern = strings.TrimSuffix(pattern, ")"); pattern == "" {
		pattern = "*"
	}
	return strings.ToLower(tool), pattern
}

// isTrue reads a switch in a variable or a setting.
func isTrue(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}
