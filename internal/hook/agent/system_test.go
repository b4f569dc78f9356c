package agent

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestSystemSettings(t *testing.T) {
	const base = `{"hooks": {"Stop": [{"hooks": [{"command": "theirs"}]}]}}`
	for name, silencer := range map[string][2]string{
		"claude":  {"/etc/claude-code/managed-settings.json", `{"disableAllHooks": true}`},
		"gemini":  {"/etc/gemini-cli/settings.json", `{"hooksConfig": {"enabled": false}}`},
		"copilot": {"/etc/github-copilot/policy.d/a.json", `{"hooks": {"preToolUse": [{"bash": "rtk hook copilot"}]}}`},
		"codex":   {"/etc/codex/config.toml", "[features]\r\nhooks = false\r\n"},
	} {
		a, _ := ByName(name)
		system, err := a.System()
		if err != nil {
			t.Fatal(err)
		}
		once, err := system.Merge([]byte(base), "/bin/rtk-hook")
		if err != nil || !strings.Contains(string(once), "theirs") || !strings.Contains(string(once), "/bin/rtk-hook "+name) {
			t.Errorf("%s: merged to %s, %v", name, once, err)
		}
		if twice, _ := system.Merge(once, "/bin/rtk-hook"); string(twice) != string(once) {
			t.Errorf("%s: a second merge gave %s", name, twice)
		}
		if _, err := system.Merge([]byte("{"), "/bin/rtk-hook"); err == nil {
			t.Errorf("%s: merged into broken JSON", name)
		}
		if found := system.Conflicts(system.File, once); found != nil {
			t.Errorf("%s: our own file has the conflicts %q", name, found)
		}
		if found := system.Conflicts(silencer[0], []byte(silencer[1])); len(found) != 1 {
			t.Errorf("%s: %s has the conflicts %q", name, silencer[1], found)
		}
	}
	hermes, _ := ByName("hermes")
	if _, err := hermes.System(); err == nil {
		t.Error("Hermes has system-wide settings")
	}
}

// minimal has a file of hooks, and neither system-wide settings nor a check of its own.
type minimal struct {
	claude
	dir string
}

func (m minimal) Config(Site) Config {
	f := hooksFile{agent: "claude", home: m.dir, name: "hooks.json", before: trigger{"PreToolUse", "Bash"}}
	f.settings = func() []string { return []string{f.File()} }
	return f
}

func TestAnAgentMayLeaveOutWhatItLacks(t *testing.T) {
	a := Agent{Title: "Minimal", Adapter: minimal{dir: t.TempDir()}}
	if _, err := a.System(); err == nil || !strings.Contains(err.Error(), "no system-wide settings") {
		t.Errorf("System: %v", err)
	}
	config := a.Config(Site{})
	text, err := config.Edit("", &Installation{Program: "/bin/rtk-hook"})
	if err := errors.Join(err, os.WriteFile(config.File(), []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	if status, err := config.Status(); err != nil || status.Program != "/bin/rtk-hook" {
		t.Errorf("Status: %+v, %v", status, err)
	}
}
