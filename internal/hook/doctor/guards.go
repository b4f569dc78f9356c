package doctor

import "strings"

// guards reports on the budgets and the publish guard, where they are on.
func (e *exam) guards() {
	if e.status.Installed == "" {
		return
	}
	switch {
	case !e.settings.BudgetsFor(e.Agent, e.status.Budgets):
	case e.status.AfterCommand:
		e.add("budgets", OK, "on")
	case e.status.ShellHook:
		e.add("budgets", Off, "a shell hook cannot change a result; the plugin can", strings.TrimSuffix(e.install(), " --shell-hook"))
	default:
		e.add("budgets", Problem, "on, but the agent does not call the hook after a command", e.install())
	}
	registries := "; public registries: [" + strings.Join(e.settings.PublicRegistries, ", ") + "]"
	switch {
	case e.status.PublishGuard:
		e.add("publish guard", OK, "on, and blocks if the hook cannot answer"+registries)
	case e.settings.PublishGuard:
		e.add("publish guard", OK, "on, but not while the hook or its config is broken"+registries, e.install("--publish-guard"))
	}
}
