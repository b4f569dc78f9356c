package doctor

import (
	"os"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
)

// guards reports on the budgets and the publish guard, where they are on.
func (e *exam) guards() {
	if e.status.Installed == "" {
		return
	}
	if unknown := e.settings.UnknownKeys; len(unknown) > 0 {
		e.add("settings", Problem, "config.yaml has keys that do nothing: "+strings.Join(unknown, ", "))
	}
	switch {
	case !e.target.Agent.HasBudgets(e.settings, e.status.Budgets):
	case e.status.AfterCommand:
		e.add("budgets", OK, "on")
	case e.status.ShellHook:
		e.add("budgets", Off, "a shell hook cannot change a result; the plugin can", strings.TrimSuffix(e.install(), " --shell-hook"))
	default:
		e.add("budgets", Problem, "on, but the agent does not call the hook after a command", e.install())
	}
	registries := "; public registries: [" + strings.Join(e.settings.PublicRegistries, ", ") + "]"
	_, err := publishguard.Approvals(os.Getenv)
	switch {
	case !e.status.PublishGuard && !e.settings.PublishGuard:
	case err != nil:
		e.add("publish guard", Problem, "on, but no approval can be read: "+err.Error())
	case slices.ContainsFunc(e.settings.PublicRegistries, namesNoHost):
		e.add("publish guard", Problem, "on, but an entry is no host name"+registries)
	case e.status.PublishGuard:
		e.add("publish guard", OK, "on, and blocks if the hook cannot answer"+registries)
	default:
		e.add("publish guard", OK, "on, but not while the hook or its config is broken"+registries, e.install("--publish-guard"))
	}
}

// namesNoHost holds for an entry such as "ghcr", which can match no image.
func namesNoHost(entry string) bool {
	host, _, _ := strings.Cut(entry, "/")
	return host != "all" && host != "localhost" && !strings.ContainsAny(host, ".:*?")
}
