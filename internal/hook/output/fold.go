package output

import (
	"cmp"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/fold"
	"github.com/rtk-inject/rtk-inject/internal/hook/policy"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// maxParsed is the length, in bytes, of the longest command that is parsed.
const maxParsed = 128 << 10

// Shown holds the texts that the model will see in place of an output's Text and Stderr.
type Shown struct{ Text, Stderr string }

// Fold leaves the progress lines out of a single command's output, unless the command sets
// a variable such as RTK_DISABLED or is on the user's exclude list.
func Fold(out agent.Output, exclude []string) Shown {
	shown := Shown{out.Text, out.Stderr}
	if len(out.Commands) != 1 || out.Parallel || len(out.Text)+len(out.Stderr) < fold.MinOutput {
		return shown
	}
	if script := parse(out.Commands[0]); script != nil && !isExempt(script, exclude) {
		shown.Text, shown.Stderr = fold.Apply(script, out.Text, out.Stderr)
	}
	return shown
}

// WhyNotFolded says why [Fold] would leave any output of a command as it is, or returns "".
func WhyNotFolded(command string, exclude []string) string {
	switch script := parse(command); {
	case script == nil:
		return "the command is too long, or does not parse as bash"
	case isExempt(script, exclude):
		return cmp.Or(policy.Excluded(exclude, script), "the command asks for its whole output")
	case !fold.Applies(script):
		return "the line is not just a known test, build or install"
	}
	return ""
}

// isExempt reports whether a script's output must be neither folded nor cut.
func isExempt(script *shell.Script, exclude []string) bool {
	return asksForWholeOutput(script) || policy.Excluded(exclude, script) != ""
}

// parse returns nil for a command that is too long, or does not parse.
func parse(command string) *shell.Script {
	if len(command) > maxParsed {
		return nil
	}
	script, _ := shell.Parse(command)
	return script
}
