package agent

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// A setUp is an agent with some files in its home, and some flags on its command line.
type setUp struct {
	agent string
	files map[string]string
	flags []string
}

type files = map[string]string

func (s setUp) open(t *testing.T) (Agent, Site) {
	t.Helper()
	home := hooktest.NewHome(t)
	home.Write("work/a.txt", "")
	for name, text := range s.files {
		home.Write(name, strings.ReplaceAll(text, "$HOME", home.Dir))
	}
	a, err := ByName(s.agent)
	if err != nil {
		t.Fatal(err)
	}
	profile, err := hermes.OpenPart(home.Getenv, "", HermesRules()...)
	if err != nil {
		t.Fatal(err)
	}
	args := append([]string{s.agent}, s.flags...)
	return a, Site{Getenv: home.Getenv, Dir: home.Path("work"), Profile: profile, Args: func() []string { return args }}
}

func expectReason(t *testing.T, s setUp, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%v: got %q, want %q", s, got, want)
	}
}

func TestRulesThatDependOnTheCommandLine(t *testing.T) {
	const denyLog = `{"permissions": {"deny": ["Bash(git log:*)"]}}`
	yolo := []string{"--yolo"}
	policy := func(rule string) files {
		return files{".gemini/policies/a.toml": "\ufeff[[rule]]\r\ndecision = 'deny'\r\n" + rule}
	}
	for _, c := range []struct {
		setUp
		want string
	}{
		{setUp{"claude", nil, nil}, ""},
		{setUp{"claude", nil, []string{"--settings", "{}", "--settings=" + denyLog}}, "deny rule"},
		{setUp{"claude", nil, []string{"--managed-settings", denyLog}}, "deny rule"},
		{setUp{"claude", files{"work/s.json": denyLog}, []string{"--settings", "s.json"}}, "deny rule"},
		{setUp{"claude", nil, []string{"--disallowedTools", "Read", "Edit,Bash(git log *)"}}, "deny rule"},

		{setUp{"copilot", nil, nil}, "--allow-all-tools"},
		{setUp{"copilot", nil, yolo}, ""},
		{setUp{"copilot", nil, []string{"--yolo", "--deny-tool", "shell(git:*)"}}, "deny rule"},

		{setUp{"gemini", nil, nil}, "--yolo"},
		{setUp{"gemini", policy("toolName = ['read_file']"), yolo}, ""},
		{setUp{"gemini", policy("commandPrefix = ['git status']"), yolo}, ""},
		{setUp{"gemini", policy("commandPrefix = ['git log']"), yolo}, "a rule to deny"},
		{setUp{"gemini", policy("commandRegex = 'git (log|show)'"), yolo}, "a rule to deny"},
		{setUp{"gemini", policy(`argsPattern = '\x00"command":"git l'`), yolo}, "a rule to deny"},
		{setUp{"gemini", policy("[[rule"), yolo}, "a.toml"},
		{setUp{"gemini", files{".gemini/settings.json": `{"tools": {"exclude": ["ShellTool(git)"]}} // mine`}, yolo}, "under exclude"},
		{setUp{"gemini", files{"work/.gemini/settings.json": `{"tools": {"allowed": ["run_shell_command(make)"]}}`}, yolo}, "under allowed"},
	} {
		a, site := c.open(t)
		script, _ := shell.Parse("git log -3")
		ruling, err := a.Judge(site, script)
		if err != nil {
			ruling.Objection = err.Error()
		}
		expectReason(t, c.setUp, ruling.Objection, c.want)
	}
}

// The user may have approved `go` for the session, and no file would show it.
func TestCopilotAsksAboutNoRewrittenTest(t *testing.T) {
	s := setUp{"copilot", nil, nil}
	a, site := s.open(t)
	script, _ := shell.Parse("go test ./...")
	ruling, err := a.Judge(site, script)
	if err != nil {
		t.Fatal(err)
	}
	expectReason(t, s, ruling.Objection, "--allow-all-tools")
}

func TestCompetingHooks(t *testing.T) {
	hooks := func(event, matcher, command string) string {
		return `{"hooks": {"` + event + `": [{"matcher": "` + matcher + `", "hooks": [{"command": "` + command + `"}]}]}}`
	}
	const (
		claudeFile = ".claude/settings.json"
		another    = "has another"
		skill      = "---\r\nhooks:\r\n  PreToolUse:\r\n    - hooks: [{command: mine}]\r\n---\r\n"
		hermesFile = ".hermes/config.yaml"
		hermesCode = ".hermes/plugins/mine/__init__.py"
		plugin     = ".config/opencode/plugins/mine.js"
	)
	before, after := hooks("PreToolUse", "", "mine"), hooks("PostToolUse", "Bash", "mine")
	for _, c := range []struct {
		setUp
		before, after string
	}{
		{setUp{"claude", files{claudeFile: hooks("PreToolUse", "Bash", "/bin/rtk-hook claude || exit 2")}, nil}, "", ""},
		{setUp{"claude", files{claudeFile: hooks("PreToolUse", "Edit|Write", "mine")}, nil}, "", ""},
		{setUp{"claude", files{claudeFile: hooks("PreToolUse", "Edit, Bash", "mine")}, nil}, another, ""},
		{setUp{"claude", files{claudeFile: hooks("PreToolUse", "*", "mine | rtk-hook claude")}, nil}, another, ""},
		{setUp{"claude", files{"work/.claude/settings.local.json": after}, nil}, "", another},
		{setUp{"claude", files{".claude/skills/mine/SKILL.md": skill}, nil}, another, ""},
		{setUp{"claude", files{claudeFile: `{"enabledPlugins": {"a@b": true}}`, ".claude/plugins/cache/b/a/1/hooks/hooks.json": before}, nil}, another, ""},
		{setUp{"claude", files{claudeFile: `{"enabledPlugins": {"a@b": false}}`, ".claude/plugins/cache/b/a/1/hooks/hooks.json": before}, nil}, "", ""},
		{setUp{"claude", nil, []string{"--settings", before}}, another, ""},
		{setUp{"claude", nil, []string{"--input-format=stream-json"}}, "SDK", "SDK"},
		{setUp{"claude", nil, []string{"--permission-prompt-tool", "mcp__mine__judge"}}, "--permission-prompt-tool", ""},
		{setUp{"claude", files{claudeFile: "{"}, nil}, "cannot be ruled out", "cannot be ruled out"},

		{setUp{"codex", files{".codex/hooks.json": after}, nil}, "", another},
		{setUp{"codex", files{".codex/config.toml": "[[hooks.PreToolUse]]\n[[hooks.PreToolUse.hooks]]\ncommand = 'mine'"}, nil}, another, ""},
		{setUp{"copilot", files{"work/.github/hooks/a.json": `{"hooks": {"preToolUse": [{"bash": "mine"}]}}`}, nil}, another, ""},
		{setUp{"gemini", files{".gemini/extensions/a/hooks/hooks.json": hooks("BeforeTool", "run_.*", "mine")}, nil}, another, ""},

		{setUp{"hermes", files{hermesFile: "hooks: {pre_tool_call: [{matcher: terminal, command: mine}]}"}, nil}, another, ""},
		{setUp{"hermes", files{hermesFile: "plugins: {enabled: [mine]}", hermesCode: "'pre_tool_call'"}, nil}, "plugin mine", ""},
		{setUp{"hermes", files{hermesFile: "plugins: {enabled: [mine]}", hermesCode: "'transform_tool_result'"}, nil}, "", "plugin mine"},
		{setUp{"hermes", files{hermesFile: "plugins: {enabled: [rtk-hook]}", hermesCode: "'pre_tool_call'"}, nil}, "", ""},

		{setUp{"opencode", files{plugin: `"tool.execute.before"`}, nil}, "mine.js", ""},
		{setUp{"opencode", files{plugin: `export * from "./other.js"`}, nil}, "mine.js", ""},
		{setUp{"opencode", files{plugin: `import "node:fs"; "session.idle"`}, nil}, "", ""},
		{setUp{"opencode", files{"work/opencode.json": `{"plugin": ["some-package"]}`}, nil}, "from a package", ""},
	} {
		a, site := c.open(t)
		expectReason(t, c.setUp, a.CompetingHook(site, Before), c.before)
		expectReason(t, c.setUp, a.CompetingHook(site, After), c.after)
	}
}
