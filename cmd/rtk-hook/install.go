package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/yamlconf"
)

func runInstall(inv *invocation) (err error) {
	hook := &agent.Installation{ShellHook: inv.isSet("shell-hook")}
	if list, given := inv.values["backends"]; given {
		if hook.Backends, _ = settings.Names(yamlconf.Scalar(list)); len(hook.Backends) == 0 {
			return usagef("--backends names none; try local,docker or all")
		}
	}
	target, unlock, err := inv.lockedTarget()
	if err != nil {
		return err
	}
	defer unlock()
	if hook.Program, err = self(); err != nil {
		return err
	}
	// An install that does not mention a guard, such as one that doctor suggests,
	// must not take it away.
	status, err := target.Status()
	if err != nil {
		return err
	}
	hook.PublishGuard = inv.isSet("publish-guard") || status.PublishGuard && inv.values["publish-guard"] == ""
	hook.Budgets = inv.isSet("budgets") || status.Budgets && inv.values["budgets"] == ""
	if hook.ShellHook && inv.isSet("budgets") {
		return usagef("a shell hook cannot change a result; leave out --shell-hook or --budgets")
	}
	if inv.isSet("budgets") && !target.Agent.SeesResults() {
		return usagef("there are no output budgets for %s; leave out --budgets", target.Agent.Title)
	}
	chosen, _ := settings.Load(os.Getenv, target.Profile) // doctor reports a broken setting
	hook.AfterCommand = target.Agent.HasBudgets(chosen, hook.Budgets)
	plan, err := target.Install(hook, inv.isSet("skill"))
	if err != nil {
		return err
	}
	if err := inv.carryOut(plan, "already installed"); err != nil {
		return err
	}
	unlock() // a login shell may be slow
	return inv.advise(hook)
}

func runUninstall(inv *invocation) error {
	target, unlock, err := inv.lockedTarget()
	if err != nil {
		return err
	}
	defer unlock()
	plan, err := target.Uninstall()
	if err != nil {
		return err
	}
	return inv.carryOut(plan, "not installed")
}

func (inv *invocation) target() (*setup.Target, error) {
	if err := inv.hermesOnly(inv.operands[0], "profile", "backends", "shell-hook"); err != nil {
		return nil, err
	}
	return setup.Open(os.Getenv, inv.operands[0], inv.values["profile"])
}

// lockedTarget keeps two runs from each saving what the other has not seen.
func (inv *invocation) lockedTarget() (target *setup.Target, unlock func(), err error) {
	if target, err = inv.target(); err != nil {
		return nil, nil, err
	}
	_, err = os.Stat(target.Home())
	if inv.isSet("dry-run") || err != nil && inv.command.name == "uninstall" {
		return target, func() {}, nil // nothing will be written
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if unlock, err = target.Lock(ctx); err != nil {
		return nil, nil, err
	}
	if target, err = inv.target(); err != nil {
		unlock()
	}
	return target, unlock, err
}

func (inv *invocation) carryOut(plan *setup.Plan, unchanged string) error {
	if len(plan.Changes) == 0 {
		fmt.Fprintf(inv.stdout, "%s: nothing to change\n", unchanged)
		return nil
	}
	if !inv.isSet("dry-run") {
		return plan.Apply(func(c setup.Change) { fmt.Fprintf(inv.stdout, "%sd %s\n", c.Verb(), c.Path) })
	}
	for _, c := range plan.Changes {
		if _, err := inv.stdout.Write(c.Diff()); err != nil {
			return err
		}
	}
	return nil
}

// advise reads the configuration anew, and says what is left to do.
func (inv *invocation) advise(hook *agent.Installation) error {
	target, err := inv.target()
	if err != nil {
		return err
	}
	status, err := target.Status()
	if err != nil {
		return err
	}
	for _, obstacle := range status.Obstacles {
		fmt.Fprintf(inv.stderr, "warning: %s\n  fix: %s\n", obstacle.What, obstacle.Fix)
	}
	if err := checkRTK(target); err != nil {
		fmt.Fprintf(inv.stderr, "warning: %v\n", err)
	}
	for _, name := range settings.Backends(hook.Backends).Unfamiliar() {
		fmt.Fprintf(inv.stderr, "warning: %q is not one of Hermes's own backends; check its spelling\n", name)
	}
	if !inv.isSet("dry-run") {
		for _, step := range target.Next(hook) {
			fmt.Fprintf(inv.stderr, "next: %s\n", step)
		}
	}
	return nil
}

// checkRTK says why the agent's commands on this machine would not find rtk.
func checkRTK(target *setup.Target) error {
	program, err := rtk.Find(os.Getenv)
	if err != nil || !target.RunsHere() {
		return err
	}
	miss, err := target.CheckLogin(context.Background(), program.Path)
	if miss == nil {
		return err
	}
	step, line := miss.Remedy()
	return fmt.Errorf("%s; %s\n  %s", miss.Problem(), step, line)
}

// self prefers this program's path on PATH to its real one, which a package
// manager may change with each version.
func self() (string, error) {
	path, err := os.Executable()
	if onPath, found := proc.LookPath("rtk-hook", os.Getenv("PATH")); found && proc.SameFile(onPath, path) {
		return onPath, nil
	}
	return path, err
}
