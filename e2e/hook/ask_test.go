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
