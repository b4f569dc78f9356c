package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

func runInstall(inv *invocation) error {
	if err := inv.checkInstallFlags(); err != nil {
		return err
	}
	target, unlock, err := inv.lockedTarget()
	if err == nil {
		defer unlock()
	} else if !errors.Is(err, setup.ErrNotWritable) {
		return err
	}
	writeErr := err
	status := target.Status()
	hook, err := inv.installation(target, status)
	if err != nil {
		return err
	}
	if inv.isSet("print") {
		return inv.printSettings(target, hook)
	}
	if err := checkCanWork(target, status, hook); err != nil {
		return err
	}
	plan, err := target.Install(hook, inv.isSet("skill"))
	if err != nil {
		return err
	}
	if writeErr == nil {
		writeErr = inv.carryOut(plan, "already installed")
	}
	if errors.Is(writeErr, setup.ErrNotWritable) {
		added, _ := target.Edit("", hook) // Editing an empty file cannot fail.
		advice := "Nothing was changed. Add this to " + target.File() + " where it is managed, and then run this command again:\n" + added
		return text.WithLines(writeErr, strings.Split(strings.TrimSpace(advice), "\n")...)
	} else if writeErr != nil {
		return writeErr
	}
	unlock() // Release the lock now, because advise starts a login shell, which may be slow.
	return inv.advise(hook)
}

func (inv *invocation) checkInstallFlags() error {
	policy := strings.ToLower(inv.values["policy"])
	policies := append(agentconf.Policies(), "default")
	list, hasBackends := inv.values["backends"]
	backends, _ := settings.Names(yamlconf.Scalar(list))
	switch {
	case policy != "" && !slices.Contains(policies, policy):
		return usagef("there is no policy %q; use one of: %s", inv.values["policy"], strings.Join(policies, ", "))
	case hasBackends && len(backends) == 0:
		return usagef("--backends names no backend; try local,docker or all")
	case inv.isSet("shell-hook") && inv.isSet("budgets"):
		return usagef("a shell hook cannot change a command's output; leave out --shell-hook or --budgets")
	case inv.isSet("print") && (inv.isSet("dry-run") || inv.isSet("skill")):
		return usagef("--print only prints the hook's settings; leave out --dry-run and --skill")
	}
	return nil
}

// installation works out what to install, from the flags and the hook that is already
// installed. An option that the command line does not mention is kept, so that a plain
// install never drops the publish guard.
func (inv *invocation) installation(target *setup.Target, status agent.Status) (*agent.Installation, error) {
	program, err := self()
	if err != nil {
		return nil, err
	}
	hook := &agent.Installation{Entry: agentconf.Entry{Program: program, Options: status.Own}, ShellHook: inv.isSet("shell-hook")}
	if _, isKnown := agentconf.FindCall(shell.Join(hook.Command(target.Agent.Name)...), nil); !isKnown {
		return nil, fmt.Errorf("this program is named %s, so its entry would not be recognised later; rename it to rtk-hook", filepath.Base(program))
	}
	hook.Backends, _ = settings.Names(yamlconf.Scalar(inv.values["backends"]))
	if err := checkBackends(target, hook.Backends); err != nil {
		return nil, err
	}
	if _, given := inv.values["publish-guard"]; given {
		hook.PublishGuard = inv.isSet("publish-guard")
	}
	if _, given := inv.values["budgets"]; given {
		hook.Budgets = inv.isSet("budgets")
	}
	if inv.isSet("budgets") && !target.Agent.SeesResults() {
		return nil, usagef("%s does not let a hook change a command's output, so it has no output budgets; leave out --budgets", target.Agent.Title)
	}
	if policy, given := inv.values["policy"]; given {
		hook.Policy = strings.TrimSuffix(strings.ToLower(policy), "default")
		for _, assign := range status.Env {
			if assign.Name == "RTK_HOOK_POLICY" && !strings.EqualFold(assign.Value.Text, hook.Policy) {
				return nil, fmt.Errorf("your hook %s sets RTK_HOOK_POLICY, which would override --policy; change it there", status.Installed)
			}
		}
	}
	return hook, nil
}

// printSettings prints what an install would put into an empty settings file.
func (inv *invocation) printSettings(target *setup.Target, hook *agent.Installation) error {
	added, err := target.Edit("", hook)
	if err != nil {
		return err
	}
	inv.note("next", "add this to "+target.File())
	if slices.ContainsFunc(target.Extras(hook), func(file agentconf.File) bool { return file.Content != nil }) {
		inv.note("next", "then run this command without --print, which adds the plugin's own files")
	}
	_, err = fmt.Fprint(inv.stdout, added)
	return err
}

// checkCanWork refuses an install if the hook would then work nowhere: the user's or the
// administrator's settings switch hooks off, or the user's settings cannot be read.
// An obstacle in one project or in this shell's environment is only reported.
func checkCanWork(target *setup.Target, status agent.Status, hook *agent.Installation) error {
	status.Policy = hook.Policy
	_, err := settings.Load(target.Getenv(status), target.Profile)
	if err != nil && hook.Backends == nil { // A new list of backends may replace the broken setting.
		return fmt.Errorf("%w; the hook does nothing until you correct that", err)
	}
	for _, obstacle := range status.Obstacles {
		isUsers := filepath.Dir(obstacle.File) == filepath.Clean(target.Home())
		switch {
		case obstacle.Kind == agentconf.SwitchedOff && (isUsers || agentconf.IsSystemWide(obstacle.File)):
			return fmt.Errorf("%s, so %s would never run rtk-hook; %s, and install again", obstacle.What, target.Agent.Title, obstacle.Fix)
		case obstacle.Kind == agentconf.Broken && isUsers && obstacle.File != target.File():
			return fmt.Errorf("%s; the hook does nothing until you correct that file", obstacle.What)
		}
	}
	return nil
}

// checkBackends refuses a backend that is neither built into Hermes nor used by the
// profile, because opting it in would have no effect.
func checkBackends(target *setup.Target, backends settings.Backends) error {
	for _, name := range backends.Unfamiliar() {
		if backend, _ := target.Profile.Backend(); name != backend {
			return usagef("%q is neither one of Hermes's own backends nor this profile's; check its spelling, or set terminal.backend first", name)
		}
	}
	return nil
}

// self returns this program's path. It prefers the one on PATH, since a package manager
// may change the real path with each version.
func self() (string, error) {
	path, err := os.Executable()
	if onPath, found := proc.LookPath("rtk-hook", os.Getenv("PATH")); found && proc.SameFile(onPath, path) {
		return onPath, nil
	}
	return path, err
}
