package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
)

// hook checks the installation, and reports whether the agent would run the hook
// when started in the current folder.
func (e *exam) hook() (isRunning bool) {
	status := e.status
	switch program := e.target.Site.Locate(status.Program); {
	case status.Installed == "":
		e.add("hook", Off, "not installed", e.install())
	case program != "" && !proc.IsProgram(program) && !status.ThroughScript:
		e.add("hook", Problem, fmt.Sprintf("installed %s, but its program %q is gone", status.Installed, status.Program),
			e.install(), "if you wrote that command line yourself, correct it by hand")
	default:
		isRunning = true
		e.add("hook", OK, "installed "+status.Installed)
	}
	for _, obstacle := range status.Obstacles {
		state := Problem
		if status.Installed == "" && obstacle.Kind == agentconf.SwitchedOff {
			state = Off
		}
		e.add("hook", state, obstacle.What, obstacle.Fix)
		isRunning = isRunning && obstacle.Kind == agentconf.Rival
	}
	if status.Installed == "" {
		return false
	}
	for _, file := range status.Edited {
		e.add("hook", NotChecked, file+" is edited, so the checks below may not hold for it", e.install())
	}
	if remark := status.Remark; remark != nil {
		e.add("hook", OK, remark.What, remark.Fix)
	}
	if trust := status.Trust; trust != nil {
		e.add("trust", NotChecked, trust.What, trust.Fix)
	}
	if notHere := status.NotHere; notHere != nil {
		e.add("trust", Off, notHere.What, notHere.Fix)
	}
	if unknown := e.settings.UnknownKeys; len(unknown) > 0 {
		e.add("settings", Problem, "config.yaml has keys that do nothing: "+strings.Join(unknown, ", "), "correct their spelling, or remove them")
	}
	return isRunning && status.NotHere == nil
}

// publishGuard checks the publish guard, if the user has asked for it.
func (e *exam) publishGuard(isRunning bool) {
	const name = "publish guard"
	registries := "; public registries: [" + strings.Join(e.settings.PublicRegistries, ", ") + "]"
	_, err := publishguard.Approvals(e.getenv)
	switch {
	case e.status.Installed == "", !e.status.PublishGuard && !e.settings.PublishGuard:
	case !isRunning || !e.status.BeforeCommand:
		e.add(name, Problem, "off, although you asked for it, because the agent does not run the hook before a command")
	case err != nil:
		e.add(name, Problem, "on, but no approval can be read: "+err.Error())
	case slices.ContainsFunc(e.settings.PublicRegistries, namesNoHost):
		e.add(name, Problem, "on, but an entry is no host name"+registries)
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
