// Package agent holds everything that differs between coding agents. Start with
// [ByName].
//
// Each agent is a row of the table below, with a few files that are named after it. For
// Claude Code, claude.go reads payloads and builds replies, claude_rules.go reads its
// permission rules, claude_hooks.go finds its other hooks, claude_result.go replaces a
// command's output, and claude_install.go edits its settings.
package agent

import (
	"fmt"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

var table = []Agent{
	{Name: "hermes", Title: "Hermes", Adapter: hermesAgent{}, Policy: settings.Faithful, LoginShell: "bash", Profiles: true},
	{Name: "claude", Title: "Claude Code", Adapter: claude{}, Policy: settings.Faithful},
	{Name: "codex", Title: "Codex", Adapter: codex{}, Policy: settings.Conservative, LoginShell: UserShell},
	{Name: "gemini", Title: "Gemini CLI", Adapter: gemini{}, Policy: settings.Faithful},
	{Name: "copilot", Title: "Copilot CLI", Adapter: copilot{}, Policy: settings.Faithful},
	{Name: "opencode", Title: "OpenCode", Adapter: openCode{}, Policy: settings.Faithful},
}

// UserShell is the value of [Agent.LoginShell] for an agent that uses the user's own login
// shell.
const UserShell = "$SHELL"

// An Agent is a program that calls the hook before it runs a shell command.
type Agent struct {
	Name     string // as it is typed on rtk-hook's command line
	Title    string // as it is shown in messages
	Policy   string // the policy to use if the settings name none
	Profiles bool   // whether it reads Hermes profiles, which say where commands run
	// LoginShell names the login shell in which the agent runs commands, or is "" if it uses
	// none. A login shell may reset PATH, and then not find the rtk that the hook found.
	LoginShell string
	Adapter
}

// An Adapter implements one agent's protocol, and reads that agent's settings.
type Adapter interface {
	// NewEvent returns the value that a payload is decoded into.
	NewEvent() Event
	// Block returns the reply that stops a command.
	Block(reason string) any
	// Judge reads the agent's permission rules, and says whether and how the script may be
	// rewritten without changing what those rules do.
	Judge(site Site, script *shell.Script) (Ruling, error)
	// competingHook implements [Agent.CompetingHook].
	competingHook(site Site, stage Stage) (string, error)
	// Config returns the user's configuration of the agent, for install and doctor.
	Config(site Site) Config
}

// A Site describes the environment of a running agent, from which its settings files are
// found.
type Site struct {
	Getenv  func(string) string
	Dir     string          // the agent's working directory, or "" to use this process's
	Profile *hermes.Profile // the active profile; nil unless the agent is Hermes
	Args    func() []string // returns the agent's command line; may be nil
	Session
}

// args returns the agent's command line, or nil if it is not known.
func (s Site) args() []string {
	if s.Args == nil {
		return nil
	}
	return s.Args()
}

// A Session holds what a payload reveals about the agent's current session.
type Session struct {
	Mode  string // Claude Code's permission mode
	Rules []Rule // OpenCode's permission rules, as our plugin sends them
	Shell string // the shell that a call of Codex asks for, if any
	// OtherPlugins lists, for each event, the other plugins that Hermes has loaded
	// for it. It is nil unless our plugin sent the payload.
	OtherPlugins map[string][]string
	// LeavesSandbox is true if the call asks to run outside the agent's sandbox. The agent
	// asks the user about that separately.
	LeavesSandbox bool
	// Ephemeral means that the agent was told to keep nothing of this session on disk.
	Ephemeral bool
}

// A Ruling is what an agent's rules mean for the rewrite of one command.
type Ruling struct {
	// Objection says why the command must not be rewritten. It is "" if it may be.
	Objection string
	// Allow is true if the original would certainly run without a prompt, and the reply
	// must say "allow" so that the rewrite does too.
	Allow bool
	// MayUseSandbox is true if the command may run in a sandbox.
	MayUseSandbox bool
	// ReadsOnlyLists is true if the agent applies its rules to the commands of a plain
	// list, but not to those inside an if statement.
	ReadsOnlyLists bool
	// Check, if set, is given the finished rewrite, and says why it must be dropped.
	// It returns "" if it has no objection.
	Check func(rewrite *shell.Script) string
}

// SeesResults reports whether the agent lets a hook see and replace a command's output.
// Folding and the output budgets both need that.
func (a Agent) SeesResults() bool {
	_, sees := a.NewEvent().(ResultEvent)
	return sees
}

// HasBudgets reports whether the size limits on output are on for this agent. If no
// setting says, the value of the hook's --budgets flag decides.
func (a Agent) HasBudgets(s settings.Settings, flag bool) bool {
	return s.BudgetsOr(flag) && a.SeesResults()
}

// Names lists the agents as the command line names them.
func Names() []string {
	var names []string
	for _, a := range table {
		names = append(names, a.Name)
	}
	return names
}

// ByName finds an agent by its name on the command line.
func ByName(name string) (Agent, error) {
	for _, a := range table {
		if a.Name == name {
			return a, nil
		}
	}
	return Agent{}, fmt.Errorf("unknown agent %q; use one of: %s", name, strings.Join(Names(), ", "))
}
