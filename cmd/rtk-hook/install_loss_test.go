package main

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
	"github.com/rtk-inject/rtk-inject/internal/hook/setup"
)

func TestInstallsAtOnceLoseNoFlag(t *testing.T) {
	for _, name := range []string{"hermes", "claude", "codex"} {
		for range 5 {
			home := hooktest.NewHome(t)
			home.Env["RTK_BIN"] = "none"     // so that no login shell is asked
			runIn(t, home, nil, "--version") // sets the environment
			var runs sync.WaitGroup
			for _, flag := range []string{"--budgets", "--publish-guard", "--skill"} {
				runs.Go(func() {
					var output strings.Builder
					if run([]string{"install", name, flag}, nil, &output, &output) != 0 {
						t.Errorf("install %s %s: %s", name, flag, &output)
					}
				})
			}
			runs.Wait()
			target, err := setup.Open(home.Getenv, name, "")
			if err != nil {
				t.Fatal(err)
			}
			if status := target.Status(); !status.Budgets || !status.PublishGuard {
				t.Fatalf("%s: %+v", name, status)
			}
		}
	}
}

func TestInstallKeepsWhatWasSavedMeanwhile(t *testing.T) {
	home := hooktest.NewHome(t)
	target, err := setup.Open(home.Getenv, "claude", "")
	if err != nil {
		t.Fatal(err)
	}
	plan, err := target.Install(&agent.Installation{Entry: agentconf.Entry{Program: "/bin/rtk-hook"}}, false)
	if err != nil {
		t.Fatal(err)
	}
	home.Write(claudeConfig, `{"model": "mine"}`)
	if err := plan.Apply(); err == nil || home.Read(claudeConfig) != `{"model": "mine"}` {
		t.Errorf("got %v, and the file %s", err, home.Read(claudeConfig))
	}
}

func TestInstallAndUninstallKeepSymlinks(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Write(".claude/other", "")
	links := map[string]string{claudeConfig: "../dotfiles/claude.json", ".claude/skills": "../dotfiles"}
	home.Write("dotfiles/other", "")
	for link, target := range links {
		if err := os.Symlink(target, home.Path(link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []string{"install claude --skill", "uninstall claude"} {
		expect(t, home, step, 0)
		for link, want := range links {
			if got, err := os.Readlink(home.Path(link)); got != want {
				t.Errorf("after %s, %s: %q, %v", step, link, got, err)
			}
		}
		if hooked := strings.Contains(home.Read("dotfiles/claude.json"), "PreToolUse"); hooked != (step[0] == 'i') {
			t.Errorf("after %s: %s", step, home.Read("dotfiles/claude.json"))
		}
	}
}

func TestInstallLosesNoTextOfTheUsers(t *testing.T) {
	home := hooktest.NewHome(t)
	const skill, script = ".claude/skills/rtk-raw-output/SKILL.md", "/x/rtk-hook-logger.sh claude"
	home.Write(claudeConfig, `{"hooks": {"Stop": [{"hooks": [{"command": "`+script+`"}]}]}}`)
	home.Write(skill, "first")
	expect(t, home, "install claude --skill", 0)
	home.Write(skill, "second")
	expect(t, home, "install claude --skill", exitFailed, "move one of them away")
	if got := home.Read(skill+setup.BackupSuffix) + " " + home.Read(skill); got != "first second" {
		t.Errorf("the skill and its backup: %s", got)
	}

	commented := strings.Replace(home.Read(claudeConfig), `"PreToolUse"`, "// one\n\"PreToolUse\" /* two */", 1)
	home.Write(claudeConfig, commented)
	expect(t, home, "uninstall claude", 0)
	for _, text := range []string{script, "// one\n", "/* two */"} {
		if got := home.Read(claudeConfig); !strings.Contains(got, text) || strings.Contains(got, "PreToolUse") {
			t.Errorf("want %q and no hook in %s", text, got)
		}
	}
	expect(t, home, "install claude", exitFailed, "has a comment") // The file still parses.
}
