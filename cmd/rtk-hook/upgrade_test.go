package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

// releasedInstalls returns a home in which the release 3e7dd50 installed the hook, with
// the publish guard, for every agent. The program has since been replaced by this one.
func releasedInstalls(t *testing.T) *hooktest.Home {
	home := workingHome(t)
	released.Copy(t, "installs-3e7dd50", home.Dir)
	for file, text := range home.Files(".") {
		if strings.Contains(text, "/usr/local/bin/rtk-hook") && !strings.HasPrefix(file, "bin/") {
			home.Write(file, strings.ReplaceAll(text, "/usr/local/bin/rtk-hook", home.Path("bin/rtk-hook")))
		}
	}
	trustCodexHooks(t, home)
	return home
}

func TestReleasedInstallsGainFolding(t *testing.T) {
	for agent, foldingBefore := range map[string]string{
		"claude":   "off Claude Code does not call the hook after a command",
		"codex":    "ok", // It was already called after a command, for the budgets.
		"copilot":  "off Copilot CLI does not call the hook after a command",
		"gemini":   "off Gemini CLI does not let a hook",
		"hermes":   "off the plugin is from a release that had no folding",
		"opencode": "off the plugin is from a release that had no folding",
	} {
		t.Run(agent, func(t *testing.T) {
			home := releasedInstalls(t)
			expect(t, home, "explain --agent "+agent+" docker push me/app", 0, "blocks:")
			wantCheck(t, home, agent, "publish guard", "ok")
			if agent == "codex" || agent == "gemini" {
				wantCheck(t, home, agent, "folding", foldingBefore)
				expect(t, home, "install "+agent, 0, "nothing to change")
				return
			}
			wantCheck(t, home, agent, "folding", foldingBefore, "> rtk-hook install "+agent)
			if r := expect(t, home, "install "+agent, 0); strings.Contains(r.stdout, ".edited") {
				t.Errorf("a released file was taken for an edited one:\n%s", r.stdout)
			}
			wantCheck(t, home, agent, "folding", "ok")
			wantCheck(t, home, agent, "publish guard", "ok")
		})
	}

	home := releasedInstalls(t)
	expect(t, home, "doctor --profile shell", 0, "rewriting ok", "but the plugin can > rtk-hook install hermes --profile shell host rtk")
	expect(t, home, "install hermes --profile shell", 0)
	expect(t, home, "doctor --profile shell", 0, "folding ok")
}

func TestReleasedInstallsKeepTheirEdits(t *testing.T) {
	home := releasedInstalls(t)
	home.Write(claudeConfig, strings.Replace(home.Read(claudeConfig), `"timeout": 10`, `"timeout": 3, "statusMessage": "mine"`, 1))
	expect(t, home, "install claude", 0)
	if got := home.Read(claudeConfig); !strings.Contains(got, `"timeout": 3, "statusMessage": "mine"`) {
		t.Errorf("the edit is lost: %s", got)
	}
	for agent, file := range map[string]string{"opencode": openCodePlugin, "hermes": ".hermes/plugins/rtk-hook/__init__.py"} {
		edited := strings.Replace(home.Read(file), "Connects", "Joins", 1)
		home.Write(file, edited)
		wantCheck(t, home, agent, "folding", "off the plugin is from a release that had no folding")
		expect(t, home, "install "+agent, 0, "which keeps your edits")
		wantCheck(t, home, agent, "folding", "ok")
		if home.Read(file+".edited") != edited {
			t.Errorf("%s: the edit is lost", agent)
		}
	}
}

func TestReleasedInstallsUninstall(t *testing.T) {
	home := releasedInstalls(t)
	for _, target := range []string{"claude", "codex", "copilot", "gemini", "hermes", "hermes --profile shell", "opencode"} {
		expect(t, home, "uninstall "+target, 0)
	}
	if err := os.RemoveAll(home.Path("bin")); err != nil {
		t.Fatal(err)
	}
	for file, text := range home.Files(".") {
		if strings.Contains(file+text, "rtk-") && !strings.HasPrefix(file, ".cache/") {
			t.Errorf("uninstall left %s: %.200s", file, text)
		}
	}
	if got := home.Read(hermesConfig); got != "model: example # kept\n" {
		t.Errorf("Hermes's config.yaml is %q", got)
	}
}
