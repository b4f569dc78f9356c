package hook_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

const (
	goFailure = "--- FAIL: TestTotal (0.00s)\n    cart_test.go:9: got 3\nFAIL\nFAIL\texample.com/cart\t0.1s\n"
	goFolded  = goFailure + "[rtk-hook left out 40 passed packages; prefix RTK_DISABLED=1 to see all]\n"
)

var (
	goPasses = strings.Repeat("ok  \texample.com/shop/stock\t(cached)\n", 20)
	goRun    = goPasses + goFailure + goPasses
)

func TestEachAgentGetsAFoldedResult(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Env["RTK_BIN"] = "/no/rtk"
	const command, copilotStatus = "go test ./...", "<shellId: 1 completed with exit code 1>"
	hermes := func(tool, backend string) string {
		return result(command, goRun, object{"hook_event_name": "transform_tool_result", "tool_name": tool, "rtk_hook": object{"backend": backend}})
	}
	copilot := func(text string) string {
		return encode(object{"toolName": "bash", "toolArgs": object{"command": command}, "toolResult": object{"resultType": "success", "textResultForLlm": text}})
	}
	claudeReply := func(response object) object {
		return object{"hookSpecificOutput": object{"hookEventName": "PostToolUse", "updatedToolOutput": response}}
	}
	for name, c := range map[string]struct {
		agent   hook.Agent
		payload string
		want    object // nil if the output is to stand
	}{
		"claude":          {hook.Claude, result(command, object{"stdout": goRun, "stderr": "a", "interrupted": false}), claudeReply(object{"stdout": goFolded, "stderr": "a", "interrupted": false})},
		"claude, stderr":  {hook.Claude, result(command, object{"stdout": "a", "stderr": goRun}), claudeReply(object{"stdout": "a", "stderr": goFolded})},
		"claude, failed":  {hook.Claude, result(command, object{"stdout": goRun}, object{"hook_event_name": "PostToolUseFailure"}), nil},
		"claude, preview": {hook.Claude, result(command, object{"stdout": goRun, "persistedOutputPath": "/a"}), nil},

		"codex":               {hook.Codex, codexResult(home, command, goRun), object{"continue": false, "stopReason": codexHeader + goFolded}},
		"codex, remote":       {hook.Codex, codexResult(home, command, goRun, object{"tool_target_is_remote": true}), object{"continue": false, "stopReason": codexHeader + goFolded}},
		"codex, ephemeral":    {hook.Codex, result(command, goRun, object{"tool_use_id": "u", "transcript_path": nil}), nil},
		"codex, another call": {hook.Codex, result(command, goRun, object{"tool_use_id": "v", "transcript_path": home.Path("transcript.jsonl")}), nil},
		"codex would cut it":  {hook.Codex, codexResult(home, command, goRun+strings.Repeat(goFailure, 200)), nil},

		"hermes in docker":   {hook.Hermes, hermes("terminal", "docker"), object{"action": "replace", "output": goFolded}},
		"hermes, remote":     {hook.Hermes, hermes("terminal_remote", "local"), object{"action": "replace", "output": goFolded}},
		"hermes, other tool": {hook.Hermes, hermes("read_file", "local"), nil},

		"opencode": {hook.OpenCode, result(command, goRun, object{"hook_event_name": "tool.execute.after", "tool_name": "bash", "exit_code": 2}), object{"output": goFolded + "Process exited with code 2\n"}},

		"copilot":                {hook.Copilot, copilot(goRun + copilotStatus), object{"modifiedResult": object{"resultType": "success", "textResultForLlm": goFolded + copilotStatus}}},
		"copilot, still running": {hook.Copilot, copilot(goRun), nil},

		"gemini": {hook.Gemini, result(command, goRun, object{"hook_event_name": "AfterTool", "tool_name": "run_shell_command"}), nil},
	} {
		want := ""
		if c.want != nil {
			want = encode(c.want)
		}
		got := reply(t, home, c.agent, c.payload)
		if fmt.Sprint(gjson.Parse(got).Value()) != fmt.Sprint(gjson.Parse(want).Value()) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	if files := home.Files(".local"); len(files) > 0 {
		t.Errorf("folding saved %d files", len(files))
	}
}

func TestFoldingStandsBack(t *testing.T) {
	const redactor = `{"hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "redact"}]}]}}`
	for _, c := range []struct{ prefix, env, file, text string }{
		{prefix: "RTK_DISABLED=1 "}, {prefix: "RTK_DISABLED=1 cd src && "},
		{env: "RTK_DISABLED=1"}, {env: "RTK_HOOK_FOLD=false"}, {env: "RTK_HOOK_EXCLUDE=go test"},
		{file: ".config/rtk-hook/config.yaml", text: "fold: no"},
		{file: ".claude/settings.json", text: redactor},
		{file: ".claude/settings.json", text: redactor, env: "RTK_HOOK_BUDGETS=true"},
	} {
		home := hooktest.NewHome(t)
		name, value, _ := strings.Cut(c.env, "=")
		home.Env[name] = value
		if c.file != "" {
			home.Write(c.file, c.text)
		}
		payload := result(c.prefix+"go test ./...", object{"stdout": goRun + bytesOf(20000)}, object{"cwd": home.Dir})
		if got := reply(t, home, hook.Claude, payload); got != "" || len(home.Files(".local")) > 0 {
			t.Errorf("%+v: got %.200s, or saved it", c, got)
		}
	}
}

func TestFoldingStandsBackForAnotherHookInEachAgent(t *testing.T) {
	const command = "go test ./..."
	home := hooktest.NewHome(t)
	payloads := map[hook.Agent]string{
		hook.Codex:   codexResult(home, command, goRun),
		hook.Copilot: encode(object{"toolName": "bash", "toolArgs": object{"command": command}, "toolResult": object{"textResultForLlm": goRun + "<exited with exit code 1>"}}),
		hook.Hermes:  result(command, goRun, object{"hook_event_name": "transform_tool_result", "tool_name": "terminal", "rtk_hook": object{"backend": "docker"}}),
	}
	for agent, payload := range payloads {
		if reply(t, home, agent, payload) == "" {
			t.Errorf("%s: nothing is folded, even without another hook", agent)
		}
	}
	home.Write(".codex/hooks.json", `{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "redact"}]}]}}`)
	home.Write(".copilot/hooks/redact.json", `{"version": 1, "hooks": {"postToolUse": [{"type": "command", "bash": "redact"}]}}`)
	home.Write(".hermes/config.yaml", "plugins: {enabled: [redact]}")
	home.Write(".hermes/plugins/redact/__init__.py", `def register(ctx): ctx.register_hook("transform_tool_result", redact)`)
	for agent, payload := range payloads {
		if got := reply(t, home, agent, payload); got != "" {
			t.Errorf("%s: got %.200s", agent, got)
		}
	}
}

func TestBudgetsFoldFirstAndKeepFailures(t *testing.T) {
	home := hooktest.NewHome(t)
	noise := strings.Repeat("the test logs a line\n", 400)
	if got := summarize(t, home, "./tool", noise+noise); got != "" {
		t.Errorf("Codex has budgets by default: %.200s", got)
	}
	home.Env["RTK_HOOK_BUDGETS"] = "true"
	if got := summarize(t, home, "go test ./...", strings.Repeat(goPasses, 30)+goFailure); !strings.HasPrefix(got, goFailure) || len(home.Files(".local")) > 0 {
		t.Errorf("an output that fits once it is folded became %s", got)
	}
	if got := reply(t, home, hook.Codex, result("./tool", noise)); got != "" || len(home.Files(".local")) > 0 {
		t.Errorf("with no exit status, the output became %.200s, or was saved", got)
	}

	output := goPasses + noise + goFailure + noise
	got := summarize(t, home, "go test ./...", output)
	if saved, err := os.ReadFile(field(got, "artifact")); err != nil || string(saved) != output {
		t.Errorf("the artifact is not the whole output: %v", err)
	}
	if !strings.Contains(got, goFailure) || strings.Contains(got, "ok  ") {
		t.Errorf("the summary lacks the failure, or shows passes:\n%s", got)
	}
	for _, failure := range []string{
		"FAILED tests/test_a.py::test_b - assert 1 == 2", "E   assert 1 == 2", "ValueError: no stock", "error[E0308]: mismatched types",
		"a.ts(1,2): error TS2307: no module", "    not ok 3 - adds", "  ● cart › adds", "panic: nil map", "./a.go:3:9: undefined: x",
		"make: *** [all] Error 2", "E: Unable to locate package x", "[ERROR] CartTest.total:3", "npm error code 1", "\x1b[31mFAILED\x1b[0m tests/test_a.py",
	} {
		if got := summarize(t, home, "./tool", noise+failure+"\n"+noise); !strings.Contains(got, "\n"+failure+"\n") {
			t.Errorf("the summary lacks %q", failure)
		}
	}
	if got := summarize(t, home, "./tool", strings.Repeat(goFailure, 900)); len(got) > 9900 || !strings.Contains(got, "more failure lines are in the artifact") {
		t.Errorf("too many failures for Codex became %d bytes: %.900s", len(got), got)
	}
}
