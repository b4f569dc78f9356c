package hook

import (
	"context"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
)

// shorten builds the reply to the event that follows a command. It folds the output, and
// then applies the size limits if they are on. A nil reply leaves the output unchanged.
func (h Hook) shorten(ctx context.Context, a agent.Agent, event agent.ResultEvent, out agent.Output) ([]byte, error) {
	profile, s, err := h.readSettings(a)
	if err != nil || output.Bypassed(h.getenv) {
		return nil, err
	}
	shown := output.Shown{Text: out.Text, Stderr: out.Stderr}
	original := shown
	if s.Fold {
		shown = output.Fold(out, s.Exclude)
	}
	hasBudgets := out.Local && a.HasBudgets(s, h.Budgets)
	if shown == original && !hasBudgets {
		return nil, nil
	}

	// Leave the output alone if another hook also handles it. That hook may be redacting
	// secrets, and the agent could use our reply instead of its redacted one.
	site := agent.Site{Getenv: h.getenv, Dir: out.Dir, Profile: profile, Args: proc.CallerArgs}
	site.OtherPlugins = out.OtherPlugins
	if a.CompetingHook(site, agent.After) != "" {
		return nil, nil
	}
	replace := event.Replacer()
	if replace == nil {
		return nil, nil // Replacing the output would hide the exit status from the model.
	}
	if hasBudgets {
		budgets := output.Budgets{Getenv: h.getenv, Store: output.Open(h.getenv, s), Program: h.program(), Exclude: s.Exclude}
		shown, err = budgets.Apply(ctx, out, shown)
	}
	if shown == original || !out.Fits(shown.Text) {
		return nil, err
	}
	return agent.Encode(replace(shown.Text, shown.Stderr)), err
}
