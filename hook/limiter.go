package hook

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const limiterStep = "output limiter"

// outputLimiter returns the `rtk-hook guard` command line that runs a script with its
// output limited, if the script may print very long lines. It returns nil for any other
// script, and if the output budgets are off.
func (d *decider) outputLimiter(script *shell.Script) []string {
	if !d.hasBudgets() {
		return nil
	}
	script = script.Unwrap()
	risk := output.LongLineRisk(script, d.workDir)
	if risk == "" {
		return nil
	}
	if d.session.Ephemeral {
		d.note(limiterStep, "no: it saves output, and this session is to leave nothing on disk")
		return nil
	}
	program := d.program() // The agent's shell may have another PATH, so this must be a full path.
	if !d.isLocal || !filepath.IsAbs(program) {
		d.note(limiterStep, "no: rtk-hook may not be installed where the command runs")
		return nil
	}
	if _, found := proc.Bash(d.getenv("PATH")); !found && strings.ContainsAny(script.Text, "&{$") {
		d.note(limiterStep, "no: the command may need bash, which is not installed")
		return nil
	}
	if other := d.agent.CompetingHook(d.site(), agent.After); other != "" {
		// The other hook may be redacting secrets. It would miss a secret that the limiter
		// cuts in two or saves to disk, so do not use the limiter.
		d.note(limiterStep, "no: "+other)
		return nil
	}
	d.note(limiterStep, "yes: "+risk)
	return []string{program, "guard", "--", script.Text}
}

// rewriteWithLimiter runs the script under the output limiter, if the agent's rules allow.
func (d *decider) rewriteWithLimiter(script *shell.Script, limiter []string) error {
	ruling, err := d.consultAgent(script)
	if err != nil || ruling.Objection != "" {
		return err
	}
	if ruling.MayUseSandbox {
		d.note("permissions", "leave it alone: the command may run in a sandbox, where rtk-hook cannot save the output")
		return nil
	}
	tests := []string{shell.Join("test", "-x", limiter[0])}
	if ruling.ReadsOnlyLists {
		d.offer(execOrElse(tests, limiter, script.Text), ruling)
	} else if command, err := ifElse(tests, shell.Join(limiter...), script.Text); err != nil {
		d.note("fall back", "impossible: "+err.Error())
	} else {
		d.offer(command, ruling)
	}
	return nil
}

func (d *decider) hasBudgets() bool { return d.agent.HasBudgets(d.settings, d.Budgets) }

// program returns the path of rtk-hook, or only its name if it cannot be found.
func (h Hook) program() string {
	if h.Program != "" {
		return h.Program
	}
	onPath, _ := proc.LookPath("rtk-hook", h.getenv("PATH"))
	return cmp.Or(onPath, "rtk-hook")
}
