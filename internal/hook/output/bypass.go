package output

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/policy"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Bypassed reports whether a bypass variable is set in the hook's environment.
// After a command, the values 0, false, no and off count as unset.
func Bypassed(getenv func(string) string) bool {
	return slices.ContainsFunc(strings.Fields(policy.BypassVariables), func(name string) bool {
		value := strings.ToLower(strings.TrimSpace(getenv(name)))
		return value != "" && !shell.OneOf(value, "0 false no off")
	})
}

// asksForWholeOutput reports whether a command sets a bypass variable, or reads a part of
// an artifact, which it would be pointless to hide again.
func asksForWholeOutput(script *shell.Script) bool {
	return policy.Bypassed(func(string) string { return "" }, script) != "" || script.Any(func(c shell.Command) bool {
		return c.Program() == "rtk-hook" && slices.Contains(c.Args(), "artifacts") && slices.ContainsFunc(c.Args(), func(arg string) bool {
			return strings.HasPrefix(arg, "--lines") || strings.HasPrefix(arg, "--grep")
		})
	})
}
