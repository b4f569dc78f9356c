package hook

import (
	"context"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// avoidPrompt comes after the policy, so that explain names the row first.
func (d *decider) avoidPrompt(context.Context) (bool, error) {
	if d.isDoubtful() {
		return d.stop("permissions", "leave it alone: "+d.ruling.Doubt)
	}
	return true, nil
}

func (d *decider) isDoubtful() bool {
	return d.ruling.Doubt != "" && d.settings.Policy != settings.Standard
}

// checkRewrite fits the finished rewrite to the agent, and holds it against its rules.
func (d *decider) checkRewrite() {
	if d.decision.Command != "" && d.ruling.Wrap != nil {
		d.decision.Command = d.ruling.Wrap(d.decision.Command, d.plan.Allows())
	}
	if d.decision.Command != "" && d.ruling.Check != nil {
		objection := "it does not parse"
		if rewrite, err := shell.Parse(d.decision.Command); err == nil {
			objection = d.ruling.Check(rewrite)
		}
		if objection != "" {
			d.decision.Command = ""
			d.note("permissions", "drop the rewrite: "+objection)
		}
	}
	if d.decision.Allowed = d.decision.Command != "" && d.ruling.Allow; d.decision.Allowed {
		d.note("permissions", "allow: the original would run unasked")
	}
}
