package hook_test

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// e2e/hook runs the real agents, with the rules of their command lines too.

func TestGeminiRules(t *testing.T) {
	home := standardHome(t)
	sorts(t, home, hook.Gemini, "leave alone", []string{"git status"}, nil)

	home.Write(".gemini/settings.json", "\ufeff"+`{"tools": {"allowed": ["run_shell_command"], "exclude": ["ShellTool(du)"]}} // mine`)
	home.Write(".gemini/policies/a.toml", "\ufeff[[rule]]\r\ncommandPrefix = ['git log']\r\ndecision = 'deny'\r\n"+`
[[rule]]
toolName = ["read_file"]
decision = "deny"
[[rule]]
toolName = "*"
argsPattern = '\x00"command":"wc -[lc]'
decision = "ask_user"
[[rule]]
commandRegex = "rtk (ls|tree)"
decision = "deny"`)
	sorts(t, home, hook.Gemini, "leave alone", []string{"ls && git log", "wc -l a.txt", "du"}, []string{"git status", "wc -w a.txt"})
	sorts(t, home, hook.Gemini, "permissions", []string{"ls"}, nil)

	home.Write("work/.gemini/settings.json", `{"tools": {"allowed": ["run_shell_command(make)"]}}`)
	sorts(t, home, hook.Gemini, "leave alone", []string{"git status"}, nil)
	home.Write("work/.gemini/settings.json", `{"security": {"toolSandboxing": true}}`)
	sorts(t, home, hook.Gemini, "permissions", []string{"git status"}, nil)
	home.Write(".gemini/policies/b.toml", "[[rule")
	if _, err := decide(t, home, hook.Gemini, "git status"); err == nil || !strings.Contains(err.Error(), "b.toml") {
		t.Errorf("a broken policy gave %v", err)
	}
}

func TestOpenCodeRules(t *testing.T) {
	home := standardHome(t)
	home.Write(".config/opencode/opencode.jsonc", `{"permission": {"edit": "ask", "bash": {"git *": "ask", "du*": "deny", "rtk ls *": "deny"}}}`)
	home.Write("work/opencode.json", `{"permission": {"bash": {"git status *": "allow"}}}`)
	sorts(t, home, hook.OpenCode, "leave alone", []string{"git log", "wc a.txt; du"}, []string{"git status", "wc a.txt"})
	sorts(t, home, hook.OpenCode, "permissions", []string{"ls"}, nil)

	const payload = `{"tool_name":"bash","tool_input":{"command":"du"},"rules":[{"permission":"*","pattern":"*","action":"allow"}]}`
	if got := reply(t, home, hook.OpenCode, payload); !strings.HasPrefix(got, `{"command":`) || form(got) != "checked" {
		t.Errorf("under the session's own rules: %s", got)
	}
	home.Env["OPENCODE_PERMISSION"] = `"ask"`
	sorts(t, home, hook.OpenCode, "leave alone", []string{"git status"}, nil)
}

func TestCopilotReplies(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Env["RTK_HOOK_FALLBACK"] = "never"
	const want = `{"modifiedArgs":{"command":"rtk git status","n":1},"permissionDecision":"allow"}`
	for args, want := range map[string]string{
		`{"command":"git status","n":1}`:         want,
		`"{\"command\":\"git status\",\"n\":1}"`: want,
		`{"command":"git -C x status"}`:          "",
		`{"command":"wc /etc/hosts"}`:            "",
		`"text"`:                                 "",
	} {
		if got := reply(t, home, hook.Copilot, `{"cwd":"`+home.Dir+`","toolName":"bash","toolArgs":`+args+`}`); got != want {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}
