package doctor

import (
	"context"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
)

// stages returns one check for rewriting and one for folding. Each gives the hook a
// sample, so it shows what the settings, the agent's rules and other hooks add up to.
func (e *exam) stages(ctx context.Context) []Check {
	rewriting := Check{State: Off, Detail: "the hook is not installed"}
	folding := rewriting
	if e.status.Installed != "" {
		rewriting = e.unlessSkipped(agent.Before, e.rewriting(ctx))
		folding = e.unlessSkipped(agent.After, e.folding(ctx))
	}
	rewriting.Name, folding.Name = "rewriting", "folding"
	return []Check{rewriting, folding}
}

// unlessSkipped returns the result of trying the hook on a sample. It downgrades a success
// if the agent would not really call the hook at that stage, or might not.
func (e *exam) unlessSkipped(stage agent.Stage, trial Check) Check {
	switch {
	case trial.State != OK:
		return trial
	case !e.agentRunsHook(stage):
		return off(e.target.Agent.Title + " does not run the hook; see above")
	case e.status.MayBeSkipped[stage] != nil:
		return Check{State: NotChecked, Detail: "it works only if " + e.target.Agent.Title + " trusts the hook; see above"}
	}
	return trial
}

func off(detail string, fix ...string) Check { return Check{State: Off, Detail: detail, Fix: fix} }

// trialEnv looks up a variable for trying the hook on a sample. It uses the installed
// hook's environment, but turns off the output budgets, which would write to disk, and the
// publish guard, which is checked separately.
func (e *exam) trialEnv(name string) string {
	if name == "RTK_HOOK_BUDGETS" || name == "RTK_HOOK_PUBLISH_GUARD" {
		return "false"
	}
	return e.getenv(name)
}

func (e *exam) trialHook() hook.Hook {
	return hook.Hook{Agent: hook.Agent(e.Agent), Getenv: e.trialEnv, Program: e.Self}
}

// budgets checks the output budgets, if the user has asked for them.
func (e *exam) budgets() {
	const name = "budgets"
	switch other := e.competingHook(); {
	case e.status.Installed == "", !e.target.Agent.HasBudgets(e.settings, e.status.Budgets):
	case e.status.ShellHook:
		e.add(name, Off, "a shell hook cannot change a command's output, but the plugin can", e.installPlugin())
	case !e.status.AfterCommand:
		e.add(name, Problem, "on, but the agent does not call the hook after a command", e.upgrade())
	case !e.agentRunsHook(agent.After):
		e.add(name, Off, e.target.Agent.Title+" does not run the hook; see above")
	case other != "":
		e.add(name, Off, other+", and a summary could undo its changes", keepOtherHook)
	default:
		e.add(name, OK, "on")
	}
}

const keepOtherHook = "nothing is needed if you want that hook; remove it to switch this on"

// competingHook describes another hook that may replace a command's output, or returns "".
func (e *exam) competingHook() string {
	site := e.target.Site
	site.Getenv = e.getenv
	return e.target.Agent.CompetingHook(site, agent.After)
}
