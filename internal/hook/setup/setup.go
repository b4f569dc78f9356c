// Package setup puts the hook into an agent's configuration, takes it out
// again, and tells what is there.
package setup

import (
	_ "embed" // the plugin and the skill
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agents"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

// hookTimeout is the agent's limit in seconds, well above the hook's own.
const hookTimeout = 10

//go:embed SKILL.md
var skill string

// Options are the choices of an install.
type Options struct {
	Program   string   // the path of rtk-hook
	Backends  []string // for Hermes; nil leaves the setting as it is
	ShellHook bool     // for Hermes, in place of the plugin
	Skill     bool
	Flags
	// AfterCommand has Claude Code or Codex call the hook after each command too.
	AfterCommand bool
}

// Flags are those on the hook's command line.
type Flags struct{ PublishGuard, Budgets bool }

const (
	publishGuardFlag = "--publish-guard"
	budgetsFlag      = "--budgets"
)

func (f *Flags) read(words []string) {
	f.PublishGuard = f.PublishGuard || slices.Contains(words, publishGuardFlag)
	f.Budgets = f.Budgets || slices.Contains(words, budgetsFlag)
}

// A Target is one agent's configuration.
type Target struct {
	Agent   string
	Home    string
	Profile *hermes.Profile // for Hermes only

	config config
}

// A config knows how one agent's files hold the hook.
type config interface {
	file() string
	add(command []string, o Options) edit
	remove() edit
	// extras are the other files that belong to the hook; nil content for those
	// that these options do not need.
	extras(command []string, o Options) []Change
	status() (Status, error)
	// next says what the user still has to do after an install.
	next(o Options) []string
}

// Status is what an agent's configuration holds.
type Status struct {
	Installed string // how, in words; "" if not
	Program   string // the rtk-hook that it names
	ShellHook bool
	Flags
	AfterCommand bool // the hook gets to see results
	// Obstacles keep the hook from running, or defeat its gate.
	Obstacles []Obstacle
}

// An Obstacle comes with the command, or failing that the step, that removes it.
type Obstacle struct{ What, Fix string }

// Open finds an agent's configuration. The profile is for Hermes, where ""
// means the active one.
func Open(getenv func(string) string, agent, profile string) (*Target, error) {
	if _, err := agents.ByName(agent); err != nil {
		return nil, err
	}
	t := &Target{Agent: agent}
	switch agent {
	case "hermes":
		p, err := hermes.Open(getenv, profile)
		if err != nil {
			return nil, err
		}
		t.Home, t.Profile, t.config = p.Home, p, hermesConfig{p, getenv}
	case "claude":
		t.Home = agents.ClaudeDir(getenv)
		t.config = claudeConfig{hooksFile(filepath.Join(t.Home, "settings.json")), getenv}
	case "codex":
		t.Home = agents.CodexDir(getenv)
		t.config = codexConfig{hooksFile(filepath.Join(t.Home, "hooks.json")), getenv}
	}
	if t.Home == "" {
		return nil, errors.New("cannot find the folder of " + agent + ": set HOME")
	}
	return t, nil
}

// Status reads what is installed.
func (t *Target) Status() (Status, error) { return t.config.status() }

// Next says what the user still has to do after an install.
func (t *Target) Next(o Options) []string { return t.config.next(o) }

func (t *Target) command(o Options) []string {
	command := []string{o.Program, t.Agent}
	if o.Budgets {
		command = append(command, budgetsFlag)
	}
	if o.PublishGuard {
		command = append(command, publishGuardFlag)
	}
	return command
}

// Install plans to put the hook in. The config comes last, so that it never
// names a file that is not there yet.
func (t *Target) Install(o Options) (*Plan, error) {
	p := &Plan{home: t.Home}
	err := p.putAll(t.config.extras(t.command(o), o))
	if o.Skill {
		err = errors.Join(err, p.install(t.skillFile(), replaceWith(skill), replaceWith("")))
	}
	return p, errors.Join(err, p.install(t.config.file(), t.config.add(t.command(o), o), t.config.remove()))
}

// Uninstall plans to take the hook out. A skill that the user has edited stays.
func (t *Target) Uninstall() (*Plan, error) {
	p := &Plan{home: t.Home}
	status, err := t.Status()
	if err != nil {
		return nil, err
	}
	// An install of the same shape, to compare the backup by.
	o := Options{Program: "rtk-hook", ShellHook: status.ShellHook, Flags: status.Flags, AfterCommand: status.AfterCommand}
	if t.Profile != nil && t.Profile.PluginSetting(settings.Plugin, "backends").Exists() {
		o.Backends = []string{hermes.Local}
	}
	err = p.uninstall(t.config.file(), t.config.add(t.command(o), o), t.config.remove())
	err = errors.Join(err, p.putAll(t.config.extras(nil, Options{})))
	if text, _ := read(t.skillFile()); string(text) == skill {
		err = errors.Join(err, p.put(t.skillFile(), nil))
	}
	return p, err
}

func (p *Plan) putAll(files []Change) (err error) {
	for _, file := range files {
		err = errors.Join(err, p.put(file.Path, file.New))
	}
	return err
}

func (t *Target) skillFile() string {
	return filepath.Join(t.Home, "skills", "rtk-raw-output", "SKILL.md")
}

func replaceWith(text string) edit { return func(string) (string, error) { return text, nil } }

// ourProgram returns the rtk-hook that a hook's command line runs, or "".
func ourProgram(command string) string {
	script, err := shell.Parse(strings.TrimSuffix(command, orBlock))
	if err != nil || len(script.Commands) != 1 || !strings.HasPrefix(script.Commands[0].Program(), "rtk-hook") {
		return ""
	}
	c := script.Commands[0]
	if !slices.ContainsFunc(c.Args(), func(arg string) bool { _, err := agents.ByName(arg); return err == nil }) {
		return ""
	}
	return c.Words[0].Text
}

// isRival recognises rtk's own hooks, and scripts and plugins named after it.
func isRival(command string) bool {
	return ourProgram(command) == "" && slices.ContainsFunc(strings.Fields(command), func(word string) bool {
		name := strings.ToLower(filepath.Base(strings.Trim(word, `"'`)))
		return name == "rtk" || strings.HasPrefix(name, "rtk-") || strings.HasPrefix(name, "rtk_")
	})
}

func rival(name, file, fix string) Obstacle {
	return Obstacle{"another rtk hook, " + name + " in " + file + ", rewrites commands past rtk-hook's gate", fix}
}
