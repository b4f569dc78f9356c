package output

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/policy"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Bypassed reports whether a variable that switches the hook off, such as RTK_DISABLED, is
// set in the hook's environment. Unlike in [policy.Bypassed], the values 0, false, no and
// off count as unset.
func Bypassed(getenv func(string) string) bool {
	return slices.ContainsFunc(strings.Fields(policy.BypassVariables), func(name string) bool {
		value := strings.ToLower(strings.TrimSpace(getenv(name)))
		return value != "" && !shell.OneOf(value, "0 false no off")
	})
}

// asksForWholeOutput reports whether a command's output must not be shortened, because it
// sets a variable such as RTK_DISABLED, or because it selects lines from a saved output
// with `rtk-hook artifacts`.
func asksForWholeOutput(script *shell.Script) bool {
	return policy.Bypassed(func(string) string { return "" }, script) != "" || script.Any(func(c shell.Command) bool {
		return c.Program() == "rtk-hook" && slices.Contains(c.Args(), "artifacts") && slices.ContainsFunc(c.Args(), func(arg string) bool {
			return strings.HasPrefix(arg, "--lines") || strings.HasPrefix(arg, "--grep")
		})
	})
}
