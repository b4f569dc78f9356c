package agent

import (
	"slices"
	"strings"
)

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
