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
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

var table = []Agent{
	{Name: "hermes", Title: "Hermes", Adapter: hermesAgent{}, Policy: settings.Faithful, LoginShell: true, Profiles: true},
	{Name: "claude", Title: "Claude Code", Adapter: claude{}, Policy: settings.Faithful},
	{Name: "codex", Title: "Codex", Adapter: codex{}, Policy: settings.Conservative, LoginShell: true, Budgets: true},
}

// An Agent is a program that calls the hook before it runs a shell command.
type Agent struct {
	Name       string // on the command line
	Title      string // in prose
	Policy     string // when the settings name none
	Budgets    bool   // the output budgets are on, unless the settings say otherwise
	LoginShell bool   // it runs commands in a login shell, which may reset PATH
	Profiles   bool   // it has Hermes profiles, which name a backend
	Adapter
}

// An Adapter is what one agent's file implements.
type Adapter interface {
	// NewEvent returns the value that a payload is decoded into.
	NewEvent() Event
	// Block is the reply that stops a command.
	Block(reason string) any
	// Rule describes a rule of the agent that would judge a rewrite otherwise
	// than the original, or returns "".
	Rule(site Site, script *shell.Script) (string, error)
	// Config finds the user's configuration.
	Config(site Site) Config
}

// A Site is where an agent runs, which decides the files that it reads.
type Site struct {
	Getenv    func(string) string
	Dir       string          // the agent's working directory; "" for this process's
	Profile   *hermes.Profile // for an agent with profiles
	SelfCheck bool            // a rewrite would carry the self-check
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
