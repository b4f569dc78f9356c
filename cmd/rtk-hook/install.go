package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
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
	status, err := target.Status()
	if err != nil {
		return err
	}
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
		added, _ := target.Edit("", hook) // Only a file's existing text can make an edit fail.
		advice := "Nothing was changed. Add this to " + target.File() + " where it is managed, and then run this command again:\n" + added
		return text.WithLines(writeErr, strings.Split(strings.TrimSpace(advice), "\n")...)
	} else if writeErr != nil {
		return writeErr
	}
	unlock() // Asking a login shell for rtk may be slow.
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

// installation combines the flags with what is installed. An option that the command
// line does not mention is kept, so that a plain install never drops the publish guard.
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

func (inv *invocation) target() (*setup.Target, error) {
	if err := inv.hermesOnly(inv.operands[0], "profile", "backends", "shell-hook"); err != nil {
		return nil, err
	}
	return setup.Open(os.Getenv, inv.operands[0], inv.values["profile"])
}

// lockedTarget opens the target under a lock, so that two installs cannot overwrite each
// other's changes. If the lock fails, it returns the target together with the error.
func (inv *invocation) lockedTarget() (target *setup.Target, unlock func(), err error) {
	if target, err = inv.target(); err != nil {
		return nil, nil, err
	}
	_, err = os.Stat(target.Home())
	if inv.isSet("dry-run") || inv.isSet("print") || err != nil && inv.command.name == "uninstall" {
		return target, func() {}, nil // Nothing will be written.
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if unlock, err = target.Lock(ctx); err != nil {
		return target, nil, err
	}
	if target, err = inv.target(); err != nil {
		unlock()
	}
	return target, unlock, err
}

// carryOut applies a plan and lists its changes. In a dry run it prints them as a diff.
func (inv *invocation) carryOut(plan *setup.Plan, ifEmpty string) error {
	if len(plan.Changes) == 0 {
		fmt.Fprintf(inv.stdout, "%s: nothing to change\n", ifEmpty)
		return nil
	}
	if inv.isSet("dry-run") {
		return inv.printDiff(plan)
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	for _, c := range plan.Changes {
		line := c.Verb() + "d " + c.Path
		if c.EditsOf != "" {
			line += ", which keeps your edits to " + filepath.Base(c.EditsOf)
		}
		fmt.Fprintln(inv.stdout, text.Escape(line))
	}
	return nil
}

// printDiff prints a plan as a diff. It escapes control characters, except for tabs and
// line ends.
func (inv *invocation) printDiff(plan *setup.Plan) error {
	var out strings.Builder
	for _, c := range plan.Changes {
		for line := range strings.Lines(string(c.Diff())) {
			content := strings.TrimRight(line, "\r\n")
			fields := strings.Split(content, "\t")
			for i, field := range fields {
				fields[i] = text.Escape(field)
			}
			out.WriteString(strings.Join(fields, "\t") + line[len(content):])
		}
	}
	_, err := fmt.Fprint(inv.stdout, out.String())
	return err
}

// note prints one line on stderr, after a label such as "next" or "warning".
func (inv *invocation) note(label, message string) {
	fmt.Fprintf(inv.stderr, "%s: %s\n", label, text.Escape(message))
}

// advise reads the configuration after an install, and says what is left for the user to do.
func (inv *invocation) advise(hook *agent.Installation) error {
	target, err := inv.target()
	if err != nil {
		return err
	}
	status, err := target.Status()
	if err != nil {
		return err
	}
	if status.Remark != nil {
		status.Obstacles = append(status.Obstacles, *status.Remark)
	}
	if program := target.Site.Locate(status.Program); status.Program != "" && program != "" && !status.ThroughScript && !proc.IsProgram(program) {
		status.Obstacles = append(status.Obstacles, agentconf.Obstacle{
			What: fmt.Sprintf("your hook %s runs %s, which is not found here", status.Installed, status.Program), Fix: "have it run " + hook.Program,
		})
	}
	for _, obstacle := range status.Obstacles {
		inv.note("warning", obstacle.What)
		inv.note("  fix", obstacle.Fix)
	}
	if inv.isSet("dry-run") {
		return nil
	}
	s, _ := settings.Load(target.Getenv(status), target.Profile)        // checkCanWork has read them.
	if cmp.Or(s.Policy, target.Agent.Policy) != settings.Conservative { // That policy never uses rtk.
		inv.adviseOnRTK(target)
	}
	for _, step := range target.Next(hook) {
		inv.note("next", step)
	}
	return nil
}

// adviseOnRTK says what to do if the agent's commands on this machine would not find rtk.
func (inv *invocation) adviseOnRTK(target *setup.Target) {
	program, err := rtk.Find(os.Getenv)
	if err != nil {
		inv.note("next", "folding works without rtk, but rewriting needs it: "+err.Error())
		return
	}
	if !target.RunsHere() {
		return
	}
	if miss, _ := target.CheckLogin(context.Background(), program.Path); miss != nil { // If the shell cannot be started, doctor says so.
		step, line := miss.Remedy()
		inv.note("next", miss.Problem()+"; "+step)
		fmt.Fprintf(inv.stderr, "  %s\n", text.Escape(line))
	}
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
