package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

func runExplain(inv *invocation) error {
	a, err := agent.ByName(strings.ToLower(cmp.Or(inv.values["agent"], "hermes")))
	if err != nil {
		return usageError{err}
	}
	if err := inv.hermesOnly(a.Name, "profile"); err != nil {
		return err
	}
	call := hook.Call{Command: commandLine(inv.operands)}
	if call.Command == "" {
		return usagef("name the command to explain")
	}
	call.Backend, call.Target, _ = strings.Cut(inv.values["backend"], ":")
	call.Dir, _ = os.Getwd() // "" means the same

	h := inv.hook(a.Name)
	target, err := setup.Open(os.Getenv, a.Name, inv.values["profile"])
	if err == nil {
		// The flags on the installed hook's command count too.
		status, _ := target.Status() // doctor tells what is wrong with it
		h.PublishGuard, h.Budgets = status.PublishGuard, status.Budgets
	}
	if inv.values["profile"] != "" {
		if err != nil {
			return err
		}
		h.Getenv = func(variable string) string {
			if variable == "HERMES_HOME" {
				return target.Home()
			}
			return os.Getenv(variable)
		}
	}

	decision, err := h.Decide(context.Background(), call)
	steps := append([]hook.Step{{Name: "agent", Outcome: a.Name}, {Name: "command", Outcome: call.Command}}, decision.Steps...)
	if err != nil {
		steps = append(steps, hook.Step{Name: "trouble", Outcome: err.Error()})
	}
	table := newTable(inv.stdout)
	for _, step := range append(steps, hook.Step{Name: "runs", Outcome: whatRuns(decision)}) {
		fmt.Fprintf(table, "%s\t%s\n", step.Name, strings.ReplaceAll(step.Outcome, "\n", "\n\t"))
	}
	return table.Flush()
}

func whatRuns(decision hook.Decision) string {
	switch decision.Verdict {
	case hook.Block:
		return "nothing"
	case hook.Ask:
		return "the original, if the agent can ask a human and they agree"
	default:
		return cmp.Or(decision.Command, "the original, unchanged")
	}
}

// commandLine takes one operand as shell, and several as words to be quoted.
func commandLine(operands []string) string {
	if len(operands) == 1 {
		return operands[0]
	}
	words := make([]string, len(operands))
	for i, operand := range operands {
		words[i] = shell.Quote(operand)
		if name, value, ok := strings.Cut(operand, "="); ok && shell.Quote(name) == name {
			words[i] = name + "=" + shell.Quote(value) // an assignment must stay one
		}
	}
	return strings.Join(words, " ")
}
