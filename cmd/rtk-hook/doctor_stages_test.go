package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/doctor"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

const hookConfig = ".config/rtk-hook/config.yaml"

// workingHome returns a home in which nothing keeps an agent from running the hook.
func workingHome(t *testing.T) *hooktest.Home {
	home := hooktest.NewHome(t)
	linkHook(t, home)
	home.Write(".profile", "PATH=$HOME/bin:$PATH\n")
	home.Env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
	return home
}

// trustCodexHooks writes the records that Codex saves when the user trusts its hooks.
// The e2e tests compare such hashes with the real Codex's.
func trustCodexHooks(t *testing.T, home *hooktest.Home) {
	t.Helper()
	var records string
	for event, name := range map[string]string{"PreToolUse": "pre_tool_use", "PostToolUse": "post_tool_use"} {
		group := gjson.Get(home.Read(codexConfig), "hooks."+event+".0")
		definition := fmt.Sprintf(`{"event_name":%q,"hooks":[{"async":false,"command":%s,"timeout":10,"type":"command"}],"matcher":%s}`,
			name, group.Get("hooks.0.command").Raw, group.Get("matcher").Raw)
		records += fmt.Sprintf("[hooks.state.'%s:%s:0:0']\ntrusted_hash = 'sha256:%x'\n", home.Path(codexConfig), name, sha256.Sum256([]byte(definition)))
	}
	home.Write(codexTOML, records)
}

// wantCheck runs doctor, and looks at the agent's checks of one name. Spelt as
// "STATE DETAIL > FIX", they must start with the first text and hold the others.
func wantCheck(t *testing.T, home *hooktest.Home, agent, name string, texts ...string) {
	t.Helper()
	var got string
	for line := range strings.Lines(runIn(t, home, nil, "doctor", "--json").stdout) {
		var report doctor.Report
		if err := json.Unmarshal([]byte(line), &report); err != nil {
			t.Fatal(err)
		}
		for _, check := range report.Checks {
			if report.Agent == agent && report.Profile != "shell" && check.Name == name {
				got += strings.Join(append([]string{string(check.State) + " " + check.Detail}, check.Fix...), " > ") + "\n"
			}
		}
	}
	for i, text := range texts {
		if at := strings.Index(got, text); at < 0 || i == 0 && at > 0 {
			t.Errorf("%s, %s: want %q, got %q", agent, name, text, got)
		}
	}
}

func TestDoctorTriesBothStages(t *testing.T) {
	for agent, want := range map[string][2]string{
		"claude":   {"ok", "ok"},
		"codex":    {"off `git status` runs as typed: the conservative policy", "ok"},
		"copilot":  {"off `git status` runs as typed: Copilot CLI would ask", "ok"},
		"gemini":   {"off `git status` runs as typed: Gemini CLI would ask", "off"},
		"hermes":   {"ok", "ok"},
		"opencode": {"ok", "ok"},
	} {
		home := workingHome(t)
		home.Env["TMPDIR"] = home.Dir
		home.Write(hookConfig, "budgets: true")
		expect(t, home, "install "+agent, 0)
		if agent == "codex" {
			trustCodexHooks(t, home)
		}
		expect(t, home, "doctor", 0)
		wantCheck(t, home, agent, "rewriting", want[0])
		wantCheck(t, home, agent, "folding", want[1])
		for file := range home.Files(".") {
			if strings.HasPrefix(file, ".local/") || strings.HasSuffix(file, ".jsonl") {
				t.Errorf("%s: doctor left %s", agent, file)
			}
		}
	}
}

func TestAnotherHookAfterACommandIsReported(t *testing.T) {
	home := workingHome(t)
	home.Write(".claude/settings.local.json", `{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "redact"}]}]}}`)
	expect(t, home, "install claude --budgets", 0, "next: folding stays off", "has another PostToolUse hook")
	expect(t, home, "explain -- go test", 0, "folding no:", "has another PostToolUse hook")
	wantCheck(t, home, "claude", "budgets", "off", "has another PostToolUse hook")
}

func TestDoctorSaysWhyAStageIsOff(t *testing.T) {
	const local, openCodeConfig = ".claude/settings.local.json", ".config/opencode/opencode.json"
	otherHook := func(event string) string {
		return `{"hooks": {"` + event + `": [{"hooks": [{"type": "command", "command": "redact"}]}]}}`
	}
	for _, c := range []struct{ agent, file, text, rewriting, folding string }{
		{"opencode", openCodeConfig, `{"permission": {"bash": {"*": "ask", "git *": "allow", "rtk *": "allow"}}}`, `OpenCode's rule "*" says ask`, ""},
		{"claude", local, `{"permissions": {"deny": ["Bash(git:*)"]}}`, "settings.local.json", ""},
		{"claude", local, otherHook("PreToolUse"), "has another PreToolUse hook", ""},
		{"claude", local, otherHook("PostToolUse"), "", "has another PostToolUse hook"},
		{"claude", local, `{"disableAllHooks": true}`, "does not run the hook", "does not run the hook"},
		{"claude", local, claudeHooks("rtk-hook codex"), "does not run the hook", "does not run the hook"},
		{"claude", hookConfig, "fold: false", "", "set it to true in /"},
		{"claude", hookConfig, "exclude: [git, go]", "the setting exclude", ""},
		{"claude", hookConfig, "policy: conservative", "> rtk-hook install claude --policy faithful", ""},
		{"claude", "$RTK_HOOK_POLICY", "conservative", "> export RTK_HOOK_POLICY=faithful", ""},
		{"claude", "$RTK_HOOK_FOLD", "no", "", "set it to true in RTK_HOOK_FOLD"},
		{"claude", "$RTK_DISABLED", "1", "RTK_DISABLED is set", "RTK_DISABLED"},
		{"claude", "$RTK_BIN", "/no/rtk", "not a program", ""},
		{"claude", "bin/rtk", `[ "$1" = --version ] && echo rtk 0.50.0`, "exclude_commands", ""},
		{"hermes", ".profile", "PATH=/usr/bin:/bin", "lacks the right rtk", ""},
		{"hermes", "$TERMINAL_ENV", "modal", "the backend modal is not opted in", ""},
		{"hermes", "$HERMES_SAFE_MODE", "1", "does not run the hook", "does not run the hook"},
	} {
		t.Run(c.agent+" "+c.text, func(t *testing.T) {
			home := workingHome(t)
			expect(t, home, "install "+c.agent, 0)
			if variable, isVariable := strings.CutPrefix(c.file, "$"); isVariable {
				home.Env[variable] = c.text
			} else if c.file == "bin/rtk" {
				home.Program(c.file, c.text)
			} else {
				home.Write(c.file, c.text)
			}
			for stage, reason := range map[string]string{"rewriting": c.rewriting, "folding": c.folding} {
				if reason == "" {
					wantCheck(t, home, c.agent, stage, "ok")
				} else {
					wantCheck(t, home, c.agent, stage, "off", reason)
				}
			}
		})
	}
}

func TestDoctorAsksTheProgramThatTheAgentRuns(t *testing.T) {
	home := workingHome(t)
	program := home.Program("old/rtk-hook", "cat >/dev/null") // It stands in for a release that does not fold.
	hooks := `[{"matcher": "Bash", "hooks": [{"command": "~/old/rtk-hook claude"}]}]`
	home.Write(claudeConfig, `{"hooks": {"PreToolUse": `+hooks+`, "PostToolUse": `+hooks+`}}`)
	wantCheck(t, home, "claude", "folding", "off Claude Code runs "+program+", which does not fold")
}

func TestDoctorNeedsNoRTKWhereNothingIsRewritten(t *testing.T) {
	home := workingHome(t)
	if err := os.Remove(home.Path("bin/rtk")); err != nil {
		t.Fatal(err)
	}
	expect(t, home, "install claude --policy conservative", 0)
	expect(t, home, "doctor", 0, "folding ok", "host rtk off")
	expect(t, home, "install claude --policy default", 0, "rewriting needs it")
	expect(t, home, "doctor", exitFinding, "folding ok", "host rtk problem")

	home.Env["RTK_BIN"] = home.Program("elsewhere/rtk", hooktest.StandIn)
	expect(t, home, "doctor", exitFinding, "rewriting off", "commands look for it on PATH")
}

func TestDoctorReadsWhatCodexTrusts(t *testing.T) {
	home := workingHome(t)
	expect(t, home, "install codex", 0)
	expect(t, home, "doctor", 0, "until you trust it", "folding off Codex does not run the hook")
	trustCodexHooks(t, home)
	expect(t, home, "install codex --publish-guard", 0)
	expect(t, home, "doctor", 0, "PreToolUse hook seems to have changed", "folding ok", "publish guard not checked")
	trustCodexHooks(t, home)
	expect(t, home, "doctor", 0, "publish guard ok")
	home.Write(codexTOML, strings.ReplaceAll(home.Read(codexTOML), "trusted_hash", "enabled = false\ntrusted_hash"))
	expect(t, home, "doctor", exitFinding, "hook is disabled in Codex", "publish guard problem off")
}

func TestDoctorKnowsWhichFoldersGeminiTrusts(t *testing.T) {
	home := hooktest.NewHome(t)
	expect(t, home, "install gemini --publish-guard", 0)
	for list, isTrusted := range map[string]bool{
		`{}`:                             false,
		`{"HOME": "TRUST_FOLDER"}`:       true,
		`{"HOME/other": "TRUST_FOLDER"}`: false,
		`{"HOME/other": "TRUST_PARENT"}`: true,
		`{"/": "TRUST_FOLDER", "HOME": "DO_NOT_TRUST"}`: false,
	} {
		home.Write(".gemini/trustedFolders.json", strings.ReplaceAll(list, "HOME", home.Dir))
		if isTrusted {
			expect(t, home, "doctor", 0, "publish guard ok")
		} else {
			expect(t, home, "doctor", exitFinding, "does not trust the folder", "publish guard problem off")
		}
	}
}

func TestExplainAnswersForTheInstalledAgent(t *testing.T) {
	home := workingHome(t)
	home.Write(".codex/config.toml", "")
	expect(t, home, "explain -- git status", 0, "agent codex command")
	home.Write(hermesConfig, "")
	expect(t, home, "install gemini", 0)
	expect(t, home, "explain -- git status", 0, "agent gemini command")
	expect(t, home, "install claude", 0)
	expect(t, home, "explain -- git status", 0, "agent claude (--agent chooses another: gemini)")
}

func TestUninstallOffersToRemoveSavedOutput(t *testing.T) {
	home := releasedHome(t)
	const artifacts = ".local/state/rtk-hook/artifacts"
	saved := home.Files(artifacts)
	expect(t, home, "uninstall codex", 0, "add --purge to remove them")
	expect(t, home, "uninstall codex --purge --dry-run", 0, "would remove")
	if diff := cmp.Diff(saved, home.Files(artifacts)); diff != "" {
		t.Error(diff)
	}
	expect(t, home, "uninstall codex --purge", 0, "saved outputs removed: 1")
	if left := home.Files(artifacts); len(left) > 0 {
		t.Errorf("--purge left %v", left)
	}
}
