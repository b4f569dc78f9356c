//go:build e2e

package hook_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// A runner has a real agent run the commands, and returns what the model saw of each.
type runner func(t *testing.T, home *hooktest.Home, commands ...string) []string

func (d driver) runner(flags ...string) runner {
	return func(t *testing.T, home *hooktest.Home, commands ...string) (texts []string) {
		for _, r := range d.drive(t, home, flags, commands...) {
			texts = append(texts, r.Text)
		}
		return texts
	}
}

func runInHermes(t *testing.T, home *hooktest.Home, commands ...string) (texts []string) {
	var calls []call
	for _, command := range commands {
		calls = append(calls, do("tool", command))
	}
	for _, r := range hermes(t, home, calls...) {
		texts = append(texts, fmt.Sprintf("%s\nexit_code: %d", r.Get("output").Str, r.Get("exit_code").Int()))
	}
	return texts
}

func runInCodex(t *testing.T, home *hooktest.Home, commands ...string) []string {
	return codex(t, home, []string{"--dangerously-bypass-hook-trust"}, commands...)
}

const foldNote = "[rtk-hook left out "

// replayGoTest gives the project a stand-in for make, so that no agent waits for a
// compiler. `./make test N` prints a real run of go test, and exits with N. The
// results are that output, and the lines of it that folding must keep.
func replayGoTest(t *testing.T, home *hooktest.Home) (output, kept string) {
	t.Helper()
	recorded, err := os.ReadFile("../../internal/hook/fold/testdata/go-verbose-fail.txt")
	must(t, err)
	for i, line := range strings.SplitAfter(strings.TrimSuffix(string(recorded), "\n"), "\n") {
		if i > 0 {
			output += line[2:]
		}
		if strings.HasPrefix(line, "  ") {
			kept += line[2:]
		}
	}
	home.Write("work/test.log", output+"\n")
	home.Program("work/make", `cd "${0%/*}"; echo >>runs; cat test.log; exit "$2"`)
	return output, kept
}

func TestFoldingInTheRealAgents(t *testing.T) {
	t.Parallel()
	const passed = "--- PASS: TestQuiet"
	for name, c := range map[string]struct {
		run    runner
		status string // how the model learns of exit code 3
	}{
		"claude":   {claude.runner("--permission-mode", "bypassPermissions"), "Exit code 3"},
		"codex":    {runInCodex, "Process exited with code 3"},
		"copilot":  {copilot.runner(copilot.unattended...), "completed with exit code 3>"},
		"hermes":   {runInHermes, "exit_code: 3"},
		"opencode": {openCode.runner(), "Process exited with code 3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := newHome(t)
			rig.Offline(t)
			output, kept := replayGoTest(t, home)
			commands := []string{"./make test 0", "./make test 3", "cat test.log", "RTK_DISABLED=1 ./make test 0"}

			for i, got := range c.run(t, home, commands[:2]...) {
				if !strings.Contains(got, output) {
					t.Errorf("without the hook, %s gave %s", commands[i], got)
				}
			}
			succeed(t, home, "rtk-hook", "install", name)
			must(t, os.Remove(home.Path("bin/rtk"))) // folding needs none
			for i, got := range c.run(t, home, commands...) {
				folded := strings.Contains(got, kept) && strings.Count(got, foldNote) == 1 && !strings.Contains(got, passed)
				whole := strings.Contains(got, output) && !strings.Contains(got, foldNote)
				// Claude Code lets no hook replace the output of a failed command.
				if wantFolded := i == 0 || i == 1 && name != "claude"; wantFolded && !folded || !wantFolded && !whole {
					t.Errorf("%s gave %s", commands[i], got)
				}
				if i == 1 && !strings.Contains(got, c.status) {
					t.Errorf("the exit status is lost: %s", got)
				}
			}
			if runs, saved := len(home.Read("work/runs")), home.Files(".local/state/rtk-hook"); runs != 5 || len(saved) > 0 {
				t.Errorf("5 commands made %d runs, and saved %d files", runs, len(saved))
			}
		})
	}
}

// Claude Code runs its hooks in parallel, and takes only one of their replacements.
func TestFoldingYieldsToARedactorInClaudeCode(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	replayGoTest(t, home)
	redactor := home.Program("bin/redact", `echo '{"hookSpecificOutput": {"hookEventName": "PostToolUse",
		"updatedToolOutput": {"stdout": "redacted", "stderr": "", "interrupted": false}}}'`)
	home.Write("work/.claude/settings.json", `{"hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "`+redactor+`"}]}]}}`)
	succeed(t, home, "rtk-hook", "install", "claude")
	if got := claude.runner("--permission-mode", "bypassPermissions")(t, home, "./make test 0")[0]; !strings.HasPrefix(got, "redacted") {
		t.Errorf("the model saw %s", got)
	}
}
