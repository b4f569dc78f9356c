package hook

import (
	"context"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/output"
)

// compact answers the event after a command.
func (h Hook) compact(ctx context.Context, a agent.Agent, event agent.ResultEvent, out agent.Output) ([]byte, error) {
	_, s, err := h.readSettings(a)
	if err != nil || !a.HasBudgets(s, h.Budgets) || out.Text == "" {
		return nil, err
	}
	compactor := output.Compactor{Getenv: h.getenv, Store: output.Open(h.getenv, s), Program: h.program()}
	summary, err := compactor.Compact(ctx, out)
	if summary == "" {
		return nil, err
	}
	return agent.Encode(event.Replace(summary)), nil
}
