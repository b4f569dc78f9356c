package agentconf

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	claudeManaged = "/etc/claude-code/managed-settings.json"
	claudeDropIn  = "/etc/claude-code/managed-settings.d/50-rtk-hook.json"
)

// imageOf makes an image of paths, each followed by its content.
func imageOf(pairs ...string) (image Image) {
	for pair := range slices.Chunk(pairs, 2) {
		image.Files = append(image.Files, File{pair[0], []byte(pair[1])})
	}
	return image
}

// addTwice adds the hook, checks that adding it again changes nothing, and returns the files by path.
func addTwice(t *testing.T, agent string, image Image) map[string]string {
	t.Helper()
	system, err := SystemOf(agent)
	if err != nil {
		t.Fatal(err)
	}
	once, err := system.Add(image, "/bin/rtk-hook")
	if err != nil {
		t.Fatalf("%s: %v", agent, err)
	}
	texts := map[string]string{}
	for _, file := range once {
		texts[file.Path] = file.Text()
		image.Files = slices.DeleteFunc(slices.Clone(image.Files), func(old File) bool { return old.Path == file.Path })
		if file.Path != OpenCodeSystemPlugin {
			image.Files = append(image.Files, file)
		}
	}
	twice, err := system.Add(image, "/bin/rtk-hook")
	if diff := cmp.Diff(once, twice); err != nil || diff != "" {
		t.Errorf("%s: adding the hook again gave %v\n%s", agent, err, diff)
	}
	return texts
}

func TestSystemSettingsKeepTheImagesOwn(t *testing.T) {
	const base = `{"hooks": {"Stop": [{"hooks": [{"command": "theirs"}]}]}}`
	for agent, calls := range map[string]int{"claude": 2, "codex": 2, "copilot": 2, "gemini": 1, "opencode": 0} {
		system, _ := SystemOf(agent)
		got := addTwice(t, agent, imageOf(system.File, "\ufeff"+base))[system.File]
		if !strings.Contains(got, "theirs") || !strings.Contains(got, "rtk-hook") || strings.Count(got, "/bin/rtk-hook "+agent) != calls {
			t.Errorf("%s: got %s", agent, got)
		}
	}
}

func TestClaudeCodeKeepsItsLaunchersPolicy(t *testing.T) {
	const ours = `{"hooks": {"PreToolUse": [{"hooks": [{"command": "/bin/rtk-hook claude"}]}]}}`
	for _, c := range []struct {
		image  Image
		merges bool
	}{
		{imageOf(), true},
		{imageOf(claudeManaged, ""), true},
		{imageOf(claudeManaged, "{}"), true},
		{imageOf(claudeManaged, `{"hooks": {}, "permissions": {}, "model": null}`), true},
		{imageOf(claudeManaged, `{"model": 5, "env": ["A=1"], "permissions": {"deny": "WebFetch", "defaultMode": "nope"}}`), true},
		{imageOf(claudeManaged, `{"model": 5, "env": {"model": 5}}`), false},
		{imageOf(claudeManaged, `{"allowManagedHooksOnly": "true"}`), false},
		{imageOf(claudeManaged, `{"$schema": "x"}`), false},
		{imageOf(claudeManaged, `{"permissions": {"deny": []}}`), false},
		{imageOf(claudeDropIn, ours), true},
		{imageOf(claudeManaged, `{"permissions": {"deny": ["WebFetch"]}}`), false},
		{imageOf(claudeDropIn, `{"model": "theirs"}`), false},
	} {
		got := addTwice(t, "claude", c.image)[claudeDropIn]
		if strings.Contains(got, `"parentSettingsBehavior": "merge"`) != c.merges {
			t.Errorf("with %s, got %s", c.image.Files, got)
		}
	}
}

func TestCodexGetsItsHooksInOneFile(t *testing.T) {
	got := addTwice(t, "codex", imageOf("/etc/codex/config.toml", "[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ncommand = 'theirs'\n"))
	if strings.Contains(got["/etc/codex/hooks.json"], "rtk-hook") || strings.Count(got["/etc/codex/config.toml"], "rtk-hook codex") != 2 {
		t.Errorf("got %q", got)
	}
}

func TestSystemSettingsRefuseWhatStopsTheHook(t *testing.T) {
	script := imageOf("/etc/codex/hooks.json", `{"hooks": {"PreToolUse": [{"hooks": [{"command": "sh /opt/tidy"}]}]}}`)
	script.Read = func(word string) []byte { return map[string][]byte{"/opt/tidy": []byte("exec rtk hook codex")}[word] }
	for _, c := range []struct {
		agent string
		image Image
		want  string
	}{
		{"claude", imageOf(claudeManaged, `{"disableAllHooks": false, "disableAllHooks": true}`), "disableAllHooks in " + claudeManaged},
		{"claude", imageOf(claudeDropIn, "{"), "not valid JSON"},
		{"claude", Image{Env: []string{"RTK_HOOK_POLICY=standrad"}}, "not one of: faithful"},
		{"codex", imageOf("/etc/codex/hooks.json", "{\n// mine\n}"), "line 2 has a comment"},
		{"codex", imageOf("/etc/codex/config.toml", "[features]\r\nhooks = false\r\n"), "features.hooks"},
		{"codex", imageOf("/etc/codex/hooks.json", `{"hooks": {}, "hooks": {}}`), "repeats the key"},
		{"codex", script, "another rtk hook"},
		{"gemini", imageOf("/etc/gemini-cli/settings.json", `{"hooksConfig": {"enabled": false}}`), "hooksConfig.enabled"},
		{"gemini", Image{Env: []string{"GEMINI_CLI_SYSTEM_SETTINGS_PATH=/opt/policy.json"}}, "keeps Gemini CLI from reading"},
		{"copilot", imageOf("/etc/github-copilot/policy.d/a.json", `{"hooks": {"preToolUse": [{"bash": "rtk hook copilot"}]}}`), "another rtk hook"},
		{"opencode", Image{Env: []string{"OPENCODE_PURE=true"}}, "OPENCODE_PURE"},
	} {
		system, _ := SystemOf(c.agent)
		if _, err := system.Add(c.image, "/bin/rtk-hook"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.agent, err, c.want)
		}
	}
	// None of these stops a system-wide hook.
	addTwice(t, "claude", Image{Env: []string{"CLAUDE_CODE_SIMPLE=1", "RTK_HOOK_POLICY=Standard"}})
	addTwice(t, "claude", imageOf(claudeManaged, `{"allowManagedHooksOnly": true}`))
	addTwice(t, "claude", imageOf(claudeManaged, `{"disableAllHooks": true}`, "/etc/claude-code/managed-settings.d/90.json", `{"disableAllHooks": false}`))
	addTwice(t, "codex", imageOf("/etc/codex/requirements.toml", "allow_managed_hooks_only = true"))
}
