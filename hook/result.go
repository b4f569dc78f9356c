package hook

import (
	"context"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
)

// shorten answers the event after a command. It folds the output, and then applies
// the budgets if they are on. With no reply, the output stands.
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

	// Another hook may be redacting secrets, and the agent could take our reply in place of that hook's.
	site := agent.Site{Getenv: h.getenv, Dir: out.Dir, Profile: profile, Args: proc.CallerArgs}
	site.OtherPlugins = out.OtherPlugins
	if a.CompetingHook(site, agent.After) != "" {
		return nil, nil
	}
	replace := event.Replacer()
	if replace == nil {
		return nil, nil // a replacement would hide the exit status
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
