package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
)

// installation checks that the hook is installed, and that nothing keeps the agent from
// running it in the current folder.
func (e *exam) installation() {
	status := e.status
	switch program := e.target.Site.Locate(status.Program); {
	case status.Installed == "":
		e.add("hook", Off, "not installed", e.install())
	case program != "" && !proc.IsProgram(program) && !status.ThroughScript:
		e.add("hook", Problem, fmt.Sprintf("installed %s, but its program %q is gone", status.Installed, status.Program),
			e.upgrade(), "if you wrote that command line yourself, correct it by hand")
	default:
		e.isLoaded = true
		e.add("hook", OK, "installed "+status.Installed)
	}
	for _, obstacle := range status.Obstacles {
		state := Problem
		if status.Installed == "" && obstacle.Kind == agentconf.SwitchedOff {
			state = Off
		}
		e.add("hook", state, obstacle.What, obstacle.Fix)
		e.isLoaded = e.isLoaded && obstacle.Kind == agentconf.Rival
	}
	if status.Installed == "" {
		return
	}
	for _, file := range status.Edited {
		e.add("hook", NotChecked, file+" is edited, so the checks below may not hold for it")
	}
	if remark := status.Remark; remark != nil {
		e.add("hook", OK, remark.What, remark.Fix)
	}
	e.trust()
	if unknown := e.settings.UnknownKeys; len(unknown) > 0 {
		e.add("settings", Problem, "config.yaml has keys that do nothing: "+strings.Join(unknown, ", "), "correct their spelling, or remove them")
	}
}

// trust adds a check if the agent skips the hook, or may skip it, because the user has not
// yet trusted the hook or the current folder.
func (e *exam) trust() {
	for _, stage := range []agent.Stage{agent.Before, agent.After} {
		if reason := e.status.Skipped[stage]; reason != nil {
			e.add("trust", Off, reason.What, reason.Fix)
		} else if reason := e.status.MayBeSkipped[stage]; reason != nil {
			e.add("trust", NotChecked, reason.What, reason.Fix)
		}
	}
}

// agentRunsHook reports whether the agent would run a hook that is set up for the stage.
func (e *exam) agentRunsHook(stage agent.Stage) bool {
	return e.isLoaded && e.status.Skipped[stage] == nil
}

// publishGuard checks the publish guard, if the user has asked for it.
func (e *exam) publishGuard() {
	const name = "publish guard"
	registries := "; public registries: [" + strings.Join(e.settings.PublicRegistries, ", ") + "]"
	_, err := publishguard.Approvals(e.getenv)
	switch {
	case e.status.Installed == "", !e.status.PublishGuard && !e.settings.PublishGuard:
	case !e.agentRunsHook(agent.Before) || !e.status.BeforeCommand:
		e.add(name, Problem, "off, although you asked for it, because the agent does not run the hook before a command")
	case e.status.MayBeSkipped[agent.Before] != nil:
		e.add(name, NotChecked, "on only if "+e.target.Agent.Title+" trusts the hook; see above")
	case err != nil:
		e.add(name, Problem, "on, but no approval can be read: "+err.Error())
	case slices.ContainsFunc(e.settings.PublicRegistries, namesNoHost):
		e.add(name, Problem, "on, but an entry of public_registries is not a host name"+registries)
	case e.status.PublishGuard:
		e.add(name, OK, "on, and blocks if the hook cannot answer"+registries)
	default:
		e.add(name, OK, "on, but commands run unchecked if rtk-hook is missing or crashes"+registries, e.install("--publish-guard"))
	}
}

// namesNoHost reports whether an entry of public_registries, such as "ghcr", can match no image.
func namesNoHost(entry string) bool {
	host, _, _ := strings.Cut(entry, "/")
	return host != "all" && host != "localhost" && !strings.ContainsAny(host, ".:*?")
}
