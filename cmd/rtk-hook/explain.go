package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

func runExplain(inv *invocation) error {
	name, others := inv.agentToExplain()
	a, err := agent.ByName(name)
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
	call.Dir, _ = os.Getwd() // If this fails, an empty Dir also means the current folder.

	h := inv.hook(a.Name)
	site := agent.Site{Getenv: os.Getenv, Dir: call.Dir}
	if target, err := setup.Open(os.Getenv, a.Name, inv.values["profile"]); err == nil {
		// Decide as the installed hook would, with the flags and variables on its command line.
		status := target.Status()
		h.Getenv, h.PublishGuard, h.Budgets = target.Getenv(status), status.PublishGuard, status.Budgets
		site = target.Site
		site.Getenv = h.Getenv
	} else if inv.values["profile"] != "" {
		return err
	}

	if len(others) > 0 {
		name += " (--agent chooses another: " + strings.Join(others, ", ") + ")"
	}
	decision, err := h.Decide(context.Background(), call)
	steps := append([]hook.Step{{Name: "agent", Outcome: name}, {Name: "command", Outcome: call.Command}}, decision.Steps...)
	if err != nil {
		steps = append(steps, hook.Step{Name: "trouble", Outcome: err.Error()})
	}
	steps = append(steps, hook.Step{Name: "runs", Outcome: whatRuns(decision)})
	if err == nil && decision.Verdict != hook.Block {
		steps = append(steps, hook.Step{Name: "folding", Outcome: whetherFolded(a, site, call.Command, decision)})
	}
	table := newTable(inv.stdout)
	for _, step := range steps {
		lines := strings.Split(step.Outcome, "\n")
		for i, line := range lines {
			lines[i] = text.Escape(line)
		}
		fmt.Fprintf(table, "%s\t%s\n", step.Name, strings.Join(lines, "\n\t"))
	}
	return table.Flush()
}

// agentToExplain returns the agent that --agent names. Without that flag, it returns the
// first agent that has the hook, or else the first on this machine, and the other candidates.
func (inv *invocation) agentToExplain() (name string, others []string) {
	if name := inv.values["agent"]; name != "" {
		return strings.ToLower(name), nil
	}
	candidates, present := setup.Present(os.Getenv)
	if candidates == nil {
		candidates = present
	}
	isRemote := !strings.EqualFold(cmp.Or(inv.values["backend"], hermes.Local), hermes.Local)
	if candidates == nil || isRemote || inv.values["profile"] != "" { // Only Hermes has backends and profiles.
		return "hermes", nil
	}
	return candidates[0], candidates[1:]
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

// whetherFolded says whether the hook would fold the command's output, and if not, why.
func whetherFolded(a agent.Agent, site agent.Site, command string, decision hook.Decision) string {
	s, err := settings.Load(site.Getenv, site.Profile)
	switch {
	case err != nil:
		return "no: " + err.Error()
	case !a.SeesResults():
		return "no: " + a.Title + " does not let a hook replace a command's output"
	case !s.Fold:
		return "no: the setting fold is false"
	case output.Bypassed(site.Getenv):
		return "no: RTK_DISABLED or another bypass variable is set"
	case decision.Command != "":
		return "no: the output of a rewritten command is not folded"
	}
	if reason := cmp.Or(output.WhyNotFolded(command, s.Exclude), a.CompetingHook(site, agent.After)); reason != "" {
		return "no: " + reason
	}
	return "yes: if the output is long, lines that only report progress or a pass are left out"
}

// commandLine treats a single operand as a line of shell. It quotes several operands as
// the words of one command.
func commandLine(operands []string) string {
	if len(operands) == 1 {
		return operands[0]
	}
	words := make([]string, len(operands))
	for i, operand := range operands {
		words[i] = shell.Quote(operand)
		if name, value, ok := strings.Cut(operand, "="); ok && shell.Quote(name) == name {
			words[i] = name + "=" + shell.Quote(value) // With its name in quotes, NAME=value would no longer be an assignment.
		}
	}
	return strings.Join(words, " ")
}
