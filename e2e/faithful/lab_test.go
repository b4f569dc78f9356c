//go:build e2e

package faithful_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rtk-inject/rtk-inject/e2e/faithful/project"
	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/faithful"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A lab holds one rtk and two copies of the project: originals run in one, and
// rewrites in the other.
type lab struct {
	home, before, after string
	shell               []string
	env                 map[string]string
}

// The rtks that e2e/setup installs.
const (
	pinned = "rtk/rtk"
	newest = "rtk-newest/bin/rtk"
)

func newLab(t *testing.T, rtk string) *lab {
	t.Helper()
	home := t.TempDir()
	l := &lab{home: home, before: home + "/a/shop", after: home + "/b/shop", shell: []string{"bash"}, env: map[string]string{
		"HOME": home, "LANG": "C.UTF-8", "RTK_TELEMETRY_DISABLED": "1",
		"PYTHONDONTWRITEBYTECODE": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1",
		"npm_config_offline": "true", "npm_config_update_notifier": "false",
		"PATH":              home + "/bin:" + rig.Tool(t, "rtk-newest/bin") + ":/usr/local/bin:/usr/bin:/bin",
		"RTK_BIN":           rig.Tool(t, rtk),
		"RTK_HOOK_BACKENDS": "all", "RTK_HOOK_FALLBACK": "never", "HERMES_MANAGED_DIR": home + "/managed",
	}}
	project.Build(t, l.before)
	// The rtk on PATH leaves a mark, and then is the real one.
	setUp := l.run(t, home, `mkdir b bin && cp -a a/shop b &&
		printf '#!/bin/sh\n: >"$MARK"\nexec "$RTK_BIN" "$@"\n' >bin/rtk && chmod +x bin/rtk`)
	if setUp.exit != 0 {
		t.Fatalf("%+v", setUp)
	}
	return l
}

// decide asks the hook about a command of Hermes's, whose files it does not look at.
func (l *lab) decide(t *testing.T, policy, command string) hook.Decision {
	t.Helper()
	h := hook.Hook{Agent: hook.Hermes, Getenv: func(name string) string {
		if name == "RTK_HOOK_POLICY" {
			return policy
		}
		return l.env[name]
	}}
	decision, err := h.Decide(t.Context(), hook.Call{Command: command, Dir: l.after, Backend: "docker"})
	if err != nil {
		t.Fatal(err)
	}
	return decision
}

// unguarded returns the rewrite for an agent whose files the hook can look at, if
// the look spares a guard.
func (l *lab) unguarded(t *testing.T, command string) (rewrite string, differs bool) {
	t.Helper()
	script, err := shell.Parse(command)
	if err != nil {
		t.Fatal(err)
	}
	plan := faithful.Judge(script, faithful.Site{Dir: l.after, Path: l.env["PATH"]})
	if plan.String() == faithful.Judge(script, faithful.Site{}).String() {
		return "", false
	}
	answer, err := shell.Parse(l.decide(t, "standard", command).Command)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Apply(answer), true
}

// An outcome is what came of a command.
type outcome struct {
	exit           int
	stdout, stderr string
	usedRTK        bool
}

func (l *lab) run(t *testing.T, dir, command string) outcome {
	t.Helper()
	mark := filepath.Join(t.TempDir(), "mark")
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), l.shell[0], append(l.shell[1:len(l.shell):len(l.shell)], "-c", command)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = dir, &stdout, &stderr, []string{"MARK=" + mark}
	for name, value := range l.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	_, err := os.Stat(mark)
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), err == nil}
}

// check fails the test if the default policy changes a command's answer, with a
// guard or without. It reports whether the command went through rtk.
func (l *lab) check(t *testing.T, command string) (usedRTK bool) {
	t.Helper()
	rewrites := []string{l.decide(t, "", command).Command}
	if rewrites[0] == "" {
		return false
	}
	if rewrite, differs := l.unguarded(t, command); differs {
		rewrites = append(rewrites, rewrite)
	}
	original := l.run(t, l.before, command)
	usedRTK = true
	for _, rewrite := range rewrites {
		got := l.run(t, l.after, rewrite)
		usedRTK = usedRTK && got.usedRTK
		if fault := compare(command, original, got); fault != "" {
			t.Errorf("%s\nbecame %s\n%s\noriginal: %.600q %.200q\nrewrite:  %.600q %.200q",
				command, rewrite, fault, original.stdout, original.stderr, got.stdout, got.stderr)
		}
	}
	return usedRTK
}

// filesDiffer compares the two copies.
func (l *lab) filesDiffer(t *testing.T) string {
	return cmp.Diff(files(t, l.before), files(t, l.after))
}

func files(t *testing.T, root string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "index" { // git's holds inode numbers
			return err
		}
		var data []byte
		if entry.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		found[path[len(root):]] = fmt.Sprintf("%v %x", entry.Type(), sha256.Sum256(data))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}
