// Package agent holds all that differs between coding agents. Start with [ByName].
//
// Each agent is one row of the table below and one file, which decodes its
// payloads, spells its replies, reads its permission rules and edits its
// configuration.
package agent

import (
	"fmt"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

var table = []Agent{
	{Name: "hermes", Title: "Hermes", Adapter: hermesAgent{}, Policy: settings.Faithful, Login: "bash", Profiles: true},
	{Name: "claude", Title: "Claude Code", Adapter: claude{}, Policy: settings.Faithful},
	{Name: "codex", Title: "Codex", Adapter: codex{}, Policy: settings.Conservative, Login: UserShell},
	{Name: "gemini", Title: "Gemini CLI", Adapter: gemini{}, Policy: settings.Faithful},
	{Name: "copilot", Title: "Copilot CLI", Adapter: copilot{}, Policy: settings.Faithful},
	{Name: "opencode", Title: "OpenCode", Adapter: openCode{}, Policy: settings.Faithful},
}

// UserShell stands for the shell of the user's account.
const UserShell = "$SHELL"

// An Agent is a program that calls the hook before it runs a shell command.
type Agent struct {
	Name     string // on the command line
	Title    string // in prose
	Policy   string // when the settings name none
	Profiles bool   // it has Hermes profiles, which name a backend
	// Login is the login shell that it runs commands in, which may reset PATH: a
	// name, UserShell, or "" for none. Such a shell's folder is not in the payload.
	Login string
	Adapter
}

// An Adapter is what one agent's file implements.
type Adapter interface {
	// NewEvent returns the value that a payload is decoded into.
	NewEvent() Event
	// Block is the reply that stops a command.
	Block(reason string) any
	// Judge reads the agent's permission rules, which would judge a rewrite in
	// place of the script.
	Judge(site Site, script *shell.Script) (Ruling, error)
	// competingHook implements [Agent.CompetingHook].
	competingHook(site Site, stage Stage) (string, error)
	// Config finds the user's configuration.
	Config(site Site) Config
}

// A Site is where an agent runs, which decides the files that it reads.
type Site struct {
	Getenv  func(string) string
	Dir     string          // the agent's working directory; "" for this process's
	Profile *hermes.Profile // for an agent with profiles
	Args    func() []string // the agent's command line, if the system shows it
	Session
}

// args returns the agent's command line, or nil if it is not known.
func (s Site) args() []string {
	if s.Args == nil {
		return nil
	}
	return s.Args()
}

// A Session is what a payload says of the agent's permissions.
type Session struct {
	Mode  string // Claude Code's permission mode
	Rules []Rule // OpenCode's rules
	Shell string // the shell that a call of Codex asks for, if any
	// OtherPlugins lists, for each event, the other plugins that Hermes has loaded
	// for it. It is nil unless our plugin sent the payload.
	OtherPlugins map[string][]string
	// Escapes means that the call asks to leave a sandbox, which has a prompt of its own.
	Escapes bool
	// Ephemeral means that the agent was told to keep nothing of this session on disk.
	Ephemeral bool
}

// A Ruling is what an agent's rules mean for the rewrite of one command.
type Ruling struct {
	// Keep is why the command must stay as it is, or "".
	Keep string
	// Allow is true if the original is certain to run without a prompt, and the reply
	// must say so to spare the rewrite one.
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

// SeesResults reports whether the hook can be given a command's result, which the
// output budgets need.
func (a Agent) SeesResults() bool {
	_, sees := a.NewEvent().(ResultEvent)
	return sees
}

// HasBudgets reports whether the output budgets are on, given the hook's flag for them.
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
