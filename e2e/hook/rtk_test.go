//go:build e2e

package hook_test

import (
	"encoding/json"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// ask sends the built hook a call of the agent's shell tool.
func ask(t *testing.T, home *hooktest.Home, agent, command string) gjson.Result {
	t.Helper()
	event, tool := "PreToolUse", "Bash"
	if agent == "hermes" {
		event, tool = "pre_tool_call", "terminal"
	}
	payload, err := json.Marshal(map[string]any{
		"hook_event_name": event, "tool_name": tool, "tool_input": map[string]any{"command": command}, "cwd": home.Path("work"),
	})
	must(t, err)
	r := run(t, home, string(payload), "rtk-hook", agent)
	if r.Exit != 0 || r.Stderr != "" {
		t.Fatalf("%q: %+v", command, r)
	}
	return gjson.Parse(r.Stdout)
}

func TestRewritesOfTheRealRTK(t *testing.T) {
	home := newHome(t)
	home.Env["RTK_HOOK_POLICY"], home.Env["RTK_HOOK_FALLBACK"] = "standard", "never"
	for command, want := range map[string]string{
		"git status":            "rtk git status",
		"cd /tmp && git status": "cd /tmp && rtk git status",
		"ls -la && git log -3":  "rtk ls -la && rtk git log -3",
		"ls || ls; ls":          "rtk ls || rtk ls; rtk ls",
		"FOO=1 git status":      "FOO=1 rtk git status",
		"cat a.txt":             "rtk read a.txt",
		"cat a.txt | grep x":    "cat a.txt | rtk grep x",
		"git diff | grep foo":   "git diff | rtk grep foo",
		// rtk 0.50.0 lets head follow a filter.
		"git status | head -3": "rtk git status | head -3",
		"git status | wc -l":   "",
		"git status > out.txt": "",
		"cat <<EOF\nhi\nEOF":   "",
		"echo $(git status)":   "",
		"echo hi":              "",
		"rtk git status":       "",
		"rtk proxy git diff":   "",
		"--help":               "",
		"git push":             "", // rtk would
	} {
		if got := ask(t, home, "hermes", command).Get("args.command").Str; got != want {
			t.Errorf("%q became %q, want %q", command, got, want)
		}
	}
}
