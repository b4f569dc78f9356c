package doctor

import (
	"context"
	"strings"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// sampleCommand is one that every policy but conservative rewrites.
const sampleCommand = "git status"

// stages says whether the hook works before and after a command.
func (e *exam) stages(ctx context.Context, isRunning bool) {
	if !isRunning {
		for _, name := range []string{"rewriting", "folding"} {
			e.add(name, Off, "the agent does not run the hook; see above")
		}
		return
	}
	h := hook.Hook{Agent: hook.Agent(e.Agent), Getenv: e.getenv, Program: e.Self}
	e.rewriting(ctx, h)
	e.budgets()
}

// rewriting asks the hook for a real decision on a sample command, which is not run.
func (e *exam) rewriting(ctx context.Context, h hook.Hook) {
	const name = "rewriting"
	if !e.status.BeforeCommand {
		e.add(name, Off, "the agent does not call the hook before a command", e.install())
		return
	}
	decision, err := h.Decide(ctx, hook.Call{Command: sampleCommand, Dir: shell.ProjectRoot(e.target.Site.Dir, ".git")})
	switch {
	case err != nil:
		e.add(name, Off, "`"+sampleCommand+"` runs unchanged: "+err.Error())
	case decision.Command != "":
		e.add(name, OK, "`"+sampleCommand+"` goes through rtk")
	default:
		last := decision.Steps[len(decision.Steps)-1]
		e.add(name, Off, "`"+sampleCommand+"` runs unchanged: "+last.Outcome)
	}
}

// budgets checks the output budgets, if the user has asked for them.
func (e *exam) budgets() {
	switch {
	case !e.target.Agent.HasBudgets(e.settings, e.status.Budgets):
	case e.status.AfterCommand:
		e.add("budgets", OK, "on")
	case e.status.ShellHook:
		e.add("budgets", Off, "a shell hook cannot change a result; the plugin can", strings.TrimSuffix(e.install(), " --shell-hook"))
	default:
		e.add("budgets", Problem, "on, but the agent does not call the hook after a command", e.install())
	}
}
