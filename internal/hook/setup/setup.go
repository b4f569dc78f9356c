// Package setup puts the hook into an agent's configuration and takes it out
// again, with a backup. Start with [Open].
package setup

import (
	"cmp"
	"context"
	_ "embed" // for the skill
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/loginshell"
)

//go:embed SKILL.md
var skill string

// A Target is the configuration of one agent, or of one Hermes profile.
type Target struct {
	agent.Config
	Agent   agent.Agent
	Profile *hermes.Profile // nil for an agent other than Hermes
	Site    agent.Site
}

// Open finds an agent's configuration. For Hermes, the profile "" means the active one.
func Open(getenv func(string) string, name, profile string) (*Target, error) {
	a, err := agent.ByName(name)
	if err != nil {
		return nil, err
	}
	t := &Target{Agent: a}
	if a.Profiles {
		if t.Profile, err = hermes.Open(getenv, profile); err != nil {
			return nil, err
		}
	}
	dir, _ := os.Getwd() // If this fails, no project's settings are read.
	t.Site = agent.Site{Getenv: getenv, Dir: dir, Profile: t.Profile}
	t.Config = a.Config(t.Site)
	if t.Home() == "" {
		return nil, errors.New("cannot find the settings of " + a.Title + ", because HOME is not set")
	}
	return t, nil
}

// Present returns two lists of the agents on this machine. The first has those with the
// hook installed, in the user's or in system-wide settings. The second also has those that
// only have a settings folder.
func Present(getenv func(string) string) (hooked, all []string) {
	for _, name := range agent.Names() {
		t, err := Open(getenv, name, "")
		if err != nil {
			continue
		}
		status := t.Status()
		if status.Installed != "" {
			hooked = append(hooked, name)
		}
		if status.Installed != "" || exists(t.Home()) {
			all = append(all, name)
		}
	}
	return hooked, all
}

// Install plans to add the hook. The settings file changes last, so that it never
// names a file that does not exist yet. withSkill adds our SKILL.md. If an earlier
// release installed that file, it is updated in any case.
func (t *Target) Install(hook *agent.Installation, withSkill bool) (*Plan, error) {
	status := t.Status()
	p := &Plan{home: t.Home()}
	err := p.putAll(t.Extras(hook))
	if withSkill || t.skillOrigin() == agent.EarlierRelease {
		err = errors.Join(err, t.installSkill(p))
	}
	err = errors.Join(err, p.install(t.File(), t.edit(hook), t.edit(nil)))
	p.saveEdits(status.Edited)
	return p, err
}

// Uninstall plans to remove the hook. A skill that the user has edited stays, and an
// edited plugin is kept under another name.
func (t *Target) Uninstall() (*Plan, error) {
	status := t.Status()
	p := &Plan{home: t.Home()}
	// The plan compares the settings file with its backup by installing into the backup,
	// in memory. Any path of rtk-hook will do for that.
	installed := status.Installation
	installed.Program = "/rtk-hook"
	err := errors.Join(p.uninstall(t.File(), t.edit(&installed), t.edit(nil)), p.putAll(t.Extras(nil)))
	if t.skillOrigin() != agent.TheUser {
		err = errors.Join(err, p.put(t.skillFile(), nil))
	}
	p.saveEdits(status.Edited)
	return p, err
}

// Getenv returns the environment in which the installed hook runs. It has the variables
// and the policy from the hook's command line, and selects the target's Hermes profile.
func (t *Target) Getenv(status agent.Status) func(string) string {
	set := map[string]string{}
	for _, assign := range status.Env {
		set[assign.Name] = assign.Value.Text
		if !assign.Value.Literal {
			set[assign.Name] = os.Expand(assign.Value.Text, t.Site.Getenv)
		}
	}
	if t.Profile != nil {
		set["HERMES_HOME"] = t.Home()
	}
	return settings.WithPolicy(func(name string) string { return cmp.Or(set[name], t.Site.Getenv(name)) }, status.Policy)
}

// RunsHere reports whether the agent runs its commands on this machine.
func (t *Target) RunsHere() bool {
	if t.Profile == nil {
		return true
	}
	backend, _ := t.Profile.Backend()
	return backend == hermes.Local
}

// CheckLogin checks that the agent's login shell finds the rtk at the given path. It
// returns nil if so, or if the agent uses no login shell.
func (t *Target) CheckLogin(ctx context.Context, rtk string) (*loginshell.Miss, error) {
	switch t.Agent.LoginShell {
	case "":
		return nil, nil
	case agent.UserShell:
		return loginshell.Check(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), rtk)
	}
	shell, _ := proc.Bash(os.Getenv("PATH"))
	return loginshell.Check(ctx, cmp.Or(shell, "/bin/sh"), rtk)
}

// edit returns the edit that adds the hook to the settings file, or removes it if hook is nil.
func (t *Target) edit(hook *agent.Installation) edit {
	return edit{
		change:   func(text string) (string, error) { return t.Edit(text, hook) },
		dropsBOM: hook != nil && agentconf.RejectsBOM(t.Agent.Name, t.File()),
	}
}

func (p *Plan) putAll(files []agentconf.File) (err error) {
	for _, file := range files {
		err = errors.Join(err, p.put(file.Path, file.Content))
	}
	return err
}

func (t *Target) skillFile() string {
	return filepath.Join(t.Home(), "skills", "rtk-raw-output", "SKILL.md")
}

// skillOrigin says who wrote the installed SKILL.md. A missing file counts as the user's,
// so that nothing is updated or removed.
func (t *Target) skillOrigin() agent.Origin {
	content, _ := agentconf.ReadFile(t.skillFile())
	return agent.OriginOf(string(content), skill)
}

// installSkill plans to write the skill. If the user wrote the file that is there, it
// is backed up first, but never over another backup.
func (t *Target) installSkill(p *Plan) error {
	path := t.skillFile()
	old, err := agentconf.ReadFile(path)
	if err != nil {
		return err
	}
	if old != nil && t.skillOrigin() == agent.TheUser {
		backup, err := agentconf.ReadFile(path + BackupSuffix)
		if err != nil || backup != nil && !same(backup, old) {
			return cmp.Or(err, fmt.Errorf("%s is edited, and %s holds an earlier text; move one of them away", path, path+BackupSuffix))
		}
		p.change(path+BackupSuffix, backup, old)
	}
	p.change(path, old, []byte(skill))
	return nil
}

// Lock creates the agent's folder, and waits until no other install or uninstall is
// changing it. A Target reads files when it is opened, so open it again once you hold
// the lock.
func (t *Target) Lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(t.Home(), 0o700); err != nil {
		return nil, describeFailure(t.File(), err)
	}
	lock := flock.New(t.Home(), flock.SetFlag(os.O_RDONLY)) // Locking the folder itself leaves no lock file behind.
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for another rtk-hook in %s: %w", t.Home(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}
