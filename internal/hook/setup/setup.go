// Package setup puts the hook into an agent's configuration and takes it out
// again, with a backup. Start with [Open].
package setup

import (
	"cmp"
	"context"
	_ "embed" // the skill
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/loginshell"
)

//go:embed SKILL.md
var skill string

// A Target is one agent's configuration.
type Target struct {
	agent.Config
	Agent   agent.Agent
	Profile *hermes.Profile // for an agent with profiles
}

// Open finds an agent's configuration. The profile "" is the active one.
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
	t.Config = a.Config(agent.Site{Getenv: getenv, Profile: t.Profile})
	if t.Home() == "" {
		return nil, errors.New("cannot find the folder of " + name + ": set HOME")
	}
	return t, nil
}

// Install plans to put the hook in. The config comes last, so that it never
// names a file that is not there yet.
func (t *Target) Install(hook *agent.Installation, withSkill bool) (*Plan, error) {
	p := &Plan{home: t.Home()}
	err := p.putAll(t.Extras(hook))
	if withSkill {
		err = errors.Join(err, p.installSkill(t.skillFile()))
	}
	return p, errors.Join(err, p.install(t.File(), t.edit(hook), t.edit(nil)))
}

// Uninstall plans to take the hook out. A skill that the user has edited stays.
func (t *Target) Uninstall() (*Plan, error) {
	p := &Plan{home: t.Home()}
	status, err := t.Status()
	if err != nil {
		return nil, err
	}
	installed := status.Installation // an install of the same shape, to compare the backup by
	installed.Program = "rtk-hook"
	err = errors.Join(p.uninstall(t.File(), t.edit(&installed), t.edit(nil)), p.putAll(t.Extras(nil)))
	if text, _ := confedit.ReadFile(t.skillFile()); string(text) == skill {
		err = errors.Join(err, p.put(t.skillFile(), nil))
	}
	return p, err
}

// RunsHere reports whether the agent runs its commands on this machine.
func (t *Target) RunsHere() bool {
	if t.Profile == nil {
		return true
	}
	backend, _ := t.Profile.Backend()
	return backend == hermes.Local
}

// CheckLogin asks the agent's login shell, if it has one, for the rtk at a path.
func (t *Target) CheckLogin(ctx context.Context, rtk string) (*loginshell.Miss, error) {
	switch t.Agent.Login {
	case "":
		return nil, nil
	case agent.UserShell:
		return loginshell.Check(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), rtk)
	}
	shell, _ := proc.Bash(os.Getenv("PATH"))
	return loginshell.Check(ctx, cmp.Or(shell, "/bin/sh"), rtk)
}

func (t *Target) edit(hook *agent.Installation) edit {
	return func(text string) (string, error) { return t.Edit(text, hook) }
}

func (p *Plan) putAll(files []agent.File) (err error) {
	for _, file := range files {
		err = errors.Join(err, p.put(file.Path, file.Content))
	}
	return err
}

func (t *Target) skillFile() string {
	return filepath.Join(t.Home(), "skills", "rtk-raw-output", "SKILL.md")
}

// installSkill backs up whatever else is at path, but never over another backup.
func (p *Plan) installSkill(path string) error {
	old, err := confedit.ReadFile(path)
	if err != nil || string(old) == skill {
		return err
	}
	if old != nil {
		backup, err := confedit.ReadFile(path + BackupSuffix)
		if err != nil || backup != nil && !same(backup, old) {
			return cmp.Or(err, fmt.Errorf("%s is edited, and %s holds an earlier text; move one of them away", path, path+BackupSuffix))
		}
		p.change(path+BackupSuffix, backup, old)
	}
	p.change(path, old, []byte(skill))
	return nil
}

// Lock waits until no other install or uninstall is at work in the agent's
// folder, which it creates. A Target reads files when it is opened, so open it
// again while the lock is held.
func (t *Target) Lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(t.Home(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(t.Home(), flock.SetFlag(os.O_RDONLY)) // the folder itself: no file to leave behind
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for another rtk-hook in %s: %w", t.Home(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}
