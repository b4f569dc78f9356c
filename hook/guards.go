package hook

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/policy"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// guardPublishing is the only stage that works with broken settings.
func (d *decider) guardPublishing(ctx context.Context) (bool, error) {
	const step = "publish guard"
	if !d.PublishGuard && !d.settings.PublishGuard {
		return true, d.trouble
	}
	guard := publishguard.Guard{
		Getenv: d.getenv, Dir: d.workDir, Trouble: d.trouble,
		Registries: d.settings.PublicRegistries, OpenReady: d.settings.OpenReady,
	}
	switch question, refusal := guard.Judge(ctx, d.call.Command); {
	case refusal != nil:
		d.decision.Verdict, d.decision.Reason = Block, refusal.Error()
		return d.stop(step, "blocks: "+d.decision.Reason)
	case question != "":
		d.decision.Verdict, d.decision.Reason = Ask, question
		return d.stop(step, "asks: "+question)
	}
	d.note(step, "it publishes nothing")
	return true, d.trouble
}

// guardOutput sends a risky inspection through `rtk-hook guard`.
func (d *decider) guardOutput(context.Context) (bool, error) {
	const step = "output guard"
	if !d.hasBudgets() {
		return true, nil
	}
	script := policy.Unwrap(d.script)
	risk := output.Risky(script, d.workDir)
	if risk == "" {
		return true, nil
	}
	// By its full path, since the agent's shell may have another PATH.
	program := d.program()
	if d.isDoubtful() {
		d.note(step, "no: "+d.ruling.Doubt)
		return true, nil
	}
	if !d.isHere || d.ruling.SelfCheck || !filepath.IsAbs(program) {
		d.note(step, "no: rtk-hook may not be where the command runs")
		return true, nil
	}
	if _, found := proc.Bash(d.getenv("PATH")); !found && strings.ContainsAny(script.Text, "&{$") {
		d.note(step, "no: it may need bash, and there is none")
		return true, nil
	}
	d.decision.Command = shell.Join(program, "guard", "--", script.Text)
	return d.stop(step, "yes: "+risk)
}

func (d *decider) hasBudgets() bool { return d.agent.HasBudgets(d.settings, d.Budgets) }

func (h Hook) program() string {
	if h.Program != "" {
		return h.Program
	}
	onPath, _ := proc.LookPath("rtk-hook", h.getenv("PATH"))
	return cmp.Or(onPath, "rtk-hook")
}
