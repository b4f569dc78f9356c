package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

const (
	hermesConfig = ".hermes/config.yaml"
	claudeConfig = ".claude/settings.json"
	codexConfig  = ".codex/hooks.json"
	geminiConfig = ".gemini/settings.json"
)

// roundTrip installs twice and uninstalls, and returns the installed config.
func roundTrip(t *testing.T, file, text, flags string) string {
	t.Helper()
	home := hooktest.NewHome(t)
	folder, _, _ := strings.Cut(file, "/")
	agent := folder[1:]
	if folder == ".config" {
		agent = "opencode"
	}
	if text != "absent" {
		home.Write(file, text)
	}
	before := home.Files(folder)
	same := func(when string, want map[string]string) {
		t.Helper()
		if diff := cmp.Diff(want, home.Files(folder)); diff != "" {
			t.Errorf("%s, from %q:\n%s", when, text, diff)
		}
	}
	expect(t, home, "install "+agent+" --dry-run "+flags, 0, "+++ "+home.Path(file))
	same("a dry run", before)

	expect(t, home, "install "+agent+" "+flags, 0, "next:")
	installed := home.Files(folder)
	if text != "absent" && installed[file+".rtk-hook.bak"] != text {
		t.Errorf("the backup of %q is %q", text, installed[file+".rtk-hook.bak"])
	}
	expect(t, home, "install "+agent+" "+flags, 0, "nothing to change")
	if r := runIn(t, home, nil, "doctor"); !strings.Contains(strings.Join(strings.Fields(r.stdout), " "), "hook ok installed") {
		t.Errorf("doctor does not see the hook in %q:\n%s", installed[file], r.stdout)
	}
	expect(t, home, "uninstall "+agent+" --dry-run", 0, "--- ")
	same("a second install", installed)

	expect(t, home, "uninstall "+agent, 0)
	same("uninstall", before)
	expect(t, home, "uninstall "+agent, 0, "not installed")
	return installed[file]
}

func TestInstallKeepsYAML(t *testing.T) {
	for before, want := range map[string]string{
		"absent":                        "plugins:\n  enabled:\n    - rtk-hook\n",
		"":                              "plugins:\n  enabled:\n    - rtk-hook\n",
		"{}\n":                          "{plugins: {enabled: [rtk-hook]}}\n",
		"# only a comment":              "# only a comment\nplugins:\n  enabled:\n    - rtk-hook\n",
		"\ufeffa:   1 # one\r\n":        "\ufeffa:   1 # one\r\nplugins:\r\n  enabled:\r\n    - rtk-hook\r\n",
		"plugins: # mine\n\nb: 1\n":     "plugins: # mine\n  enabled:\n    - rtk-hook\n\nb: 1\n",
		"plugins:\n  enabled: [] # x\n": "plugins:\n  enabled: [rtk-hook] # x\n",
		"plugins:\n    enabled:\n    - a  # first\n\n# next\nb: |\n  text\n": "plugins:\n    enabled:\n    - a  # first\n    - rtk-hook\n\n# next\nb: |\n  text\n",
		"plugins:\n  disabled: [a, rtk-hook]\n...\n":                         "plugins:\n  disabled: [a]\n  enabled:\n    - rtk-hook\n...\n",
		"plugins:\n  enabled: [\n    a,\n  ]\n  # end\n":                     "plugins:\n  enabled: [a, rtk-hook]\n  # end\n",
	} {
		if got := roundTrip(t, hermesConfig, before, "--skill"); got != want {
			t.Errorf("%q\n became %q\n   want %q", before, got, want)
		}
		got := roundTrip(t, hermesConfig, before, "--shell-hook --backends local --backends ssh:dev")
		if !strings.Contains(got, "terminal|terminal_remote") || !strings.Contains(got, "[local, 'ssh:dev']") {
			t.Errorf("%q became %q", before, got)
		}
	}
}

func TestInstallKeepsJSON(t *testing.T) {
	for _, before := range []string{
		"absent", "", "{}", `{"z":1.0,"a":"\u00e9"}`, `{"hooks": {"PreToolUse": [ ]}}`,
		"{\r\n\t\"hooks\": {\r\n\t\t\"Stop\": []\r\n\t}\r\n}\r\n",
		"\n{\n  // mine\n  \"hooks\": {\"PreToolUse\": [{\"hooks\": [{\"command\": \"x\"}]}]} /* too */\n}\n",
	} {
		for _, file := range []string{claudeConfig, codexConfig, geminiConfig} {
			if strings.Contains(before, "//") && file != geminiConfig {
				continue // Only Gemini CLI reads a file with comments.
			}
			got := roundTrip(t, file, before, "--skill")
			rest := got
			for _, r := range strings.TrimPrefix(before, "absent") {
				var found bool
				if _, rest, found = strings.Cut(rest, string(r)); !found {
					t.Fatalf("%q lost text: %q", before, got)
				}
			}
		}
	}
}

func TestInstallRemovesAByteOrderMarkThatTheAgentCannotRead(t *testing.T) {
	for file, isKept := range map[string]bool{claudeConfig: true, codexConfig: false, geminiConfig: false} {
		if got := roundTrip(t, file, "\ufeff{}\r\n", ""); strings.HasPrefix(got, "\ufeff") != isKept {
			t.Errorf("%s became %q", file, got)
		}
	}
	home := hooktest.NewHome(t)
	expect(t, home, "install codex", 0)
	home.Write(codexConfig, "\ufeff"+home.Read(codexConfig))
	expect(t, home, "doctor", exitFinding, "byte order mark")
	expect(t, home, "install codex", 0, "updated")
	expect(t, home, "doctor", 0)
}

func TestInstallWritesAFileOfItsOwn(t *testing.T) {
	for file, want := range map[string]string{
		".copilot/hooks/rtk-hook.json":         `copilot --publish-guard || exit 2"`,
		".config/opencode/plugins/rtk-hook.js": `"opencode","--publish-guard"]`,
	} {
		for _, before := range []string{"absent", `{"version": 1, "mine": true}`} {
			if got := roundTrip(t, file, before, "--publish-guard"); !strings.Contains(got, want) {
				t.Errorf("%s holds %s", file, got)
			}
		}
	}
	// Copilot CLI would block every command once rtk-hook is removed.
	if got := roundTrip(t, ".copilot/hooks/rtk-hook.json", "absent", ""); !strings.Contains(got, "copilot || true") {
		t.Errorf("got %s", got)
	}
	expect(t, hooktest.NewHome(t), "install gemini --budgets", exitUsage, "has no output budgets")
}

func TestUninstallKeepsLaterEdits(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Write(hermesConfig, "plugins:\n  enabled:\n    - a\n")
	expect(t, home, "install hermes --backends all", 0)
	expect(t, home, "install hermes --shell-hook", 0, "until you consent")
	if files := home.Files(".hermes/plugins"); len(files) != 0 || strings.Contains(home.Read(hermesConfig), "- rtk-hook") {
		t.Errorf("the plugin is still there beside the shell hook: %v", files)
	}
	home.Write(hermesConfig, home.Read(hermesConfig)+"    # later\n    - command: mine\n")
	expect(t, home, "uninstall hermes", 0)
	if got, want := home.Read(hermesConfig), "plugins:\n  enabled:\n    - a\nhooks:\n  pre_tool_call:\n    # later\n    - command: mine\n"; got != want {
		t.Errorf("got %q", got)
	}

	home.Write(claudeConfig, `{"hooks":{"PreToolUse":[{"hooks":[{"command":"/old/rtk-hook claude"},{"command":"mine"}]}]}}`)
	expect(t, home, "install claude", 0)
	if strings.Contains(home.Read(claudeConfig), "/old/") {
		t.Error("the old hook is still there")
	}
	expect(t, home, "uninstall claude", 0)
	if got := home.Read(claudeConfig); got != `{"hooks":{"PreToolUse":[{"hooks":[{"command":"mine"}]}]}}` {
		t.Errorf("got %s", got)
	}
}

func TestInstallKeepsModeAndSymlink(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Env["CLAUDE_CONFIG_DIR"] = home.Dir
	target := home.Write("dotfiles/claude.json", "{}")
	if err := errors.Join(os.Chmod(target, 0o640), os.Symlink(target, home.Path("settings.json"))); err != nil {
		t.Fatal(err)
	}
	expect(t, home, "install claude", 0)
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o640 || !strings.Contains(home.Read("dotfiles/claude.json"), "PreToolUse") {
		t.Errorf("the link's target: %v, %v", info, err)
	}
}

func TestInstallRefusesWhatItCannotEdit(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{hermesConfig, "a: [", "line 1"},
		{hermesConfig, "plugins: {enabled: yes}", "must be a list"},
		{hermesConfig, "plugins: none", "line 1 must hold"},
		{hermesConfig, "plugins:\n  enabled: &e\n    - a\nother: *e\n", "anchor"},
		{claudeConfig, "{\n\"a\" 1}", "line 2"},
		{claudeConfig, `{"hooks": []}`, "hooks has the wrong type"},
		{claudeConfig, "{\n/* mine */ }", "line 2 has a comment, so Claude Code loads no hook"},
		{geminiConfig, "{ // a, b,\n\"a\": 1,}", "line 2 has a trailing comma"},
		{claudeConfig, strings.Repeat(" ", 4<<20) + "{}", "limit of 4 MiB"},
		{hermesConfig, strings.Repeat("#\n", 2<<20) + "a: 1", "limit of 4 MiB"},
		{codexTOML, "[features\n", "line 1: toml:"},
		{codexConfig, "\xff\xfe{\x00}\x00", "UTF-8"},
	} {
		home := hooktest.NewHome(t)
		home.Write(c.file, c.text)
		folder, _, _ := strings.Cut(c.file, "/")
		expect(t, home, "install --skill "+folder[1:], exitFailed, home.Path(c.file), c.want)
		if diff := cmp.Diff(map[string]string{c.file: c.text}, home.Files(folder)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestInstallRefusesSettingsThatWouldDoNothing(t *testing.T) {
	home := hooktest.NewHome(t)
	expect(t, home, "install hermes --backends dokcer", exitUsage, `"dokcer" is neither`)
	home.Write(hermesConfig, "terminal: {backend: e2b}\nplugins: {entries: {rtk-hook: {settings: {backends: {a: b}}}}}\n")
	expect(t, home, "install hermes --backends e2b", 0)

	home.Write(hookConfig, "policy: strict")
	expect(t, home, "install claude", exitFailed, `policy is "strict"`)
	expect(t, home, "install claude --policy standard", 0)
}

func TestInstallWarns(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Write(".hermes/profiles/work/config.yaml", "plugins: {enabled: [rtk-rewrite, rtk-rewrite-docker]}")
	expect(t, home, "install hermes --profile work", 0, "hermes -p work plugins disable rtk-rewrite warning", "disable rtk-rewrite-docker")
	home.Write(claudeConfig, `{"hooks":{"PreToolUse":[{"hooks":[{"command":"rtk hook claude"}]}]}}`)
	expect(t, home, "install claude", 0, "another rtk hook, `rtk hook claude`")
	home.Write(".codex/config.toml", "[plugins.\"rtk-codex-plugin@github\"]\nenabled = true\n")
	expect(t, home, "install codex", 0, "another rtk hook, the plugin", "/hooks and trust")
	home.Write(".codex/config.toml", "\ufefffeatures = { hooks = true }\r\n[hooks.state.'a:0']\r\ntrusted_hash = 'x'\r\n"+
		"[[hooks.PreToolUse]]\r\n[[hooks.PreToolUse.hooks]]\r\ncommand = 'rtk hook codex' # theirs\r\n")
	expect(t, home, "install codex", 0, "another rtk hook, `rtk hook codex`")
	home.Write(".gemini/settings.json", `{"hooks":{"BeforeTool":[{"hooks":[{"command":"/x/rtk-hook-gemini.sh"}]}]}}`)
	expect(t, home, "install gemini", 0, "another rtk hook")
	home.Write(".copilot/hooks/rtk.json", `{"hooks":{"PreToolUse":[{"command":"rtk hook copilot"}]}}`)
	expect(t, home, "install copilot", 0, "another rtk hook, `rtk hook copilot`")
	home.Write(".config/opencode/plugins/rtk.ts", "await $`rtk rewrite ${command}`")
	expect(t, home, "install opencode", 0, "another rtk hook, a plugin")
}
