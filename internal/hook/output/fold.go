package output

import (
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/fold"
	"github.com/rtk-inject/rtk-inject/internal/hook/policy"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// maxParsed is the length, in bytes, of the longest command that is parsed.
const maxParsed = 128 << 10

// Shown holds the texts that the model will see in place of an output's Text and Stderr.
type Shown struct{ Text, Stderr string }

// Fold leaves the progress lines out of a single command's output, unless the
// command sets a bypass variable or is on the user's exclude list.
func Fold(out agent.Output, exclude []string) Shown {
	shown := Shown{out.Text, out.Stderr}
	if len(out.Commands) != 1 || out.Parallel || len(out.Text)+len(out.Stderr) < fold.MinOutput {
		return shown
	}
	if script := parse(out.Commands[0]); script != nil && !asksForWholeOutput(script) && policy.Excluded(exclude, script) == "" {
		shown.Text, shown.Stderr = fold.Apply(script, out.Text, out.Stderr)
	}
	return shown
}

// parse returns nil for a command that is too long, or does not parse.
func parse(command string) *shell.Script {
	if len(command) > maxParsed {
		return nil
	}
	script, _ := shell.Parse(command)
	return script
}
