package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/rtk"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// advise reads the configuration after an install, and says what is left for the user to do.
func (inv *invocation) advise(hook *agent.Installation) error {
	target, err := inv.target()
	if err != nil {
		return err
	}
	status := target.Status()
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
	s, _ := settings.Load(target.Getenv(status), target.Profile)        // checkCanWork has already refused broken settings.
	if cmp.Or(s.Policy, target.Agent.Policy) != settings.Conservative { // The conservative policy never uses rtk.
		inv.adviseOnRTK(target)
	}
	inv.adviseOnOtherHooks(target, status, s)
	for _, step := range target.Next(hook) {
		inv.note("next", step)
	}
	return nil
}

// adviseOnOtherHooks tells the user if rewriting or folding is enabled, but will stay off
// because the agent has another hook that could conflict with ours.
func (inv *invocation) adviseOnOtherHooks(target *setup.Target, status agent.Status, s settings.Settings) {
	site := target.Site
	site.Getenv = target.Getenv(status)
	if other := target.Agent.CompetingHook(site, agent.Before); other != "" && cmp.Or(s.Policy, target.Agent.Policy) != settings.Conservative {
		inv.note("next", "rewriting stays off as long as "+other)
	}
	if other := target.Agent.CompetingHook(site, agent.After); other != "" && s.Fold && target.Agent.SeesResults() {
		inv.note("next", "folding stays off as long as "+other)
	}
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
