//go:build e2e

// Package faithful_test runs commands and their rewrites with the real rtk, and
// compares the results.
package faithful_test

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
	"github.com/rtk-inject/rtk-inject/verify"
)

// The versions of rtk that e2e/setup installs.
const (
	pinned = "rtk/rtk"
	newest = "rtk-newest/bin/rtk"
)

func TestThePinnedRTKIsTheOneTested(t *testing.T) {
	if got := rig.NewShell(t).Run(rig.Tool(t, pinned), "--version"); got != "rtk "+verify.DefaultVersion {
		t.Errorf("the policies are tested with %s, and images get %s; update e2e/setup/rtk.sh", got, verify.DefaultVersion)
	}
}

// A lab is a scratch home with a real rtk, and a folder "work" in which commands run.
type lab struct {
	*hooktest.Home
	t     *testing.T
	shell string
}

func newLab(t *testing.T, rtk, policy string) *lab {
	t.Helper()
	l := &lab{hooktest.NewHome(t), t, "bash"}
	l.Env["RTK_HOOK_POLICY"], l.Env["RTK_TELEMETRY_DISABLED"], l.Env["LANG"] = policy, "1", "C.UTF-8"
	l.Write(".gitconfig", "[user]\nname = dev\nemail = dev@example.com\n")
	l.Write("work/f", "one\n")
	l.Program("bin/rtk", `[ "$1" = --version ] || echo rtk >>"$HOME/calls"; exec `+rig.Tool(t, rtk)+` "$@"`)
	return l
}

// withEachRTK runs a test with the pinned rtk and with the newest.
func withEachRTK(t *testing.T, test func(t *testing.T, rtk string)) {
	t.Parallel()
	for name, rtk := range map[string]string{"pinned": pinned, "newest": newest} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rtk)
		})
	}
}

// rewrite returns what the hook would have an agent run for a command.
func (l *lab) rewrite(command string) string {
	l.t.Helper()
	decision, err := hook.Hook{Agent: hook.OpenCode, Getenv: l.Getenv}.Decide(l.t.Context(), hook.Call{Command: command, Dir: l.Path("work")})
	if err != nil {
		l.t.Fatal(err)
	}
	return cmp.Or(decision.Command, command)
}

// An outcome is the result of running a command.
type outcome struct {
	exit    int
	output  string   // stdout and stderr together
	usedRTK bool     // whether rtk ran a command
	calls   []string // the lines that other programs in the lab's bin folder have logged
}

func (l *lab) run(command string) outcome {
	l.t.Helper()
	l.Write("calls", "")
	argv := append(strings.Fields(l.shell), "-c", command)
	cmd := exec.CommandContext(l.t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = l.Path("work"), l.Environ()
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		l.t.Fatal(err)
	}
	o := outcome{exit: cmd.ProcessState.ExitCode(), output: string(output)}
	for call := range strings.Lines(l.Read("calls")) {
		if call == "rtk\n" {
			o.usedRTK = true
		} else {
			o.calls = append(o.calls, strings.TrimSpace(call))
		}
	}
	return o
}

// newRepository makes the folder work a repository with one commit, and then runs setUp in it.
func (l *lab) newRepository(setUp string) {
	l.t.Helper()
	if err := os.RemoveAll(l.Path("work")); err != nil {
		l.t.Fatal(err)
	}
	l.Write("work/f", "one\n")
	l.Write("work/web/f", "two\n")
	const functions = `set -e
commit() { git add -A; git commit -q --allow-empty -m "$1"; }
fork() { git checkout -qb other; echo o >f; commit Other; git checkout -q main; echo m >f; commit Main; }
track() { git branch base; git branch -u base; }
git init -qb main; commit First
`
	if o := l.run(functions + setUp); o.exit != 0 {
		l.t.Fatalf("%s: %+v", setUp, o)
	}
}
