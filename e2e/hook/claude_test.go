//go:build e2e

package hook_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/e2e/rig/model"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// With -p nobody answers a prompt, so the command is not run.
var claude = driver{
	name: "claude",
	start: func(t *testing.T, home *hooktest.Home, url string) []string {
		home.Env["ANTHROPIC_BASE_URL"], home.Env["ANTHROPIC_API_KEY"] = url, "made-up"
		home.Env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"], home.Env["CLAUDE_CODE_TMPDIR"] = "1", home.Dir
		home.Env["IS_SANDBOX"] = "1" // or root may not bypass permissions
		return []string{rig.Tool(t, "agents/node_modules/@anthropic-ai/claude-code-linux-x64/claude"), "-p", "go"}
	},
	outcome: func(r model.Result) string {
		switch first, _, _ := strings.Cut(r.Text, "\n"); {
		case !r.IsError:
			return "ran"
		case strings.HasPrefix(first, "Exit code"):
			return "ran, " + first
		case strings.Contains(r.Text, "has been denied"):
			return "refused"
		}
		return "asked"
	},
}

func TestTheRealClaudeCode(t *testing.T) {
	mode := func(name string, flags ...string) []string {
		return append([]string{"--permission-mode", name}, flags...)
	}
	const rules = `{"permissions": {"allow": ["Bash(cat:*)", "Bash(git *)", "Bash(pip list)", "Bash(touch:*)"],
		"ask": ["Bash(git log:*)"], "deny": ["Bash(wc *)", "Read(.env)", "Read(docs/**)"]}}`
	const inProject = `{"permissions": {"allow": ["Bash(pip list:*)"]}}`
	claude.holdsParity(t, map[string]scenario{
		"no rules": {
			flags: mode("default"),
			rewritten: []string{
				"git status", "cat a.txt", "ls -la && git log -3", "git diff", "cd $HOME/work && git status",
				"grep -rn TODO src", "grep ERROR logs/shop.log", "rg TODO",
			},
			stopped:  []string{"cat out-file", "ls ..", "pip list"},
			commands: examples(1),
			many:     slices.Concat(examples(9), everyFlag(), everyRowOn("out-file", "out-dir", "$HOME/outside", "env-link"), awkward),
		},
		"rules": {
			files: map[string]string{".claude/settings.json": rules}, flags: mode("acceptEdits"),
			rewritten: []string{"pip list", "git -C src status", "cat a.txt"},
			stopped:   []string{"git log -3", "wc -l a.txt", "cat .env", "cat env-link", "cat out-file", "ls docs"},
			many:      slices.Concat(examples(2), everyRowOn(".env", "docs")),
		},
		"rules, though bypassed": {
			files: map[string]string{".claude/settings.json": rules}, flags: mode("bypassPermissions"),
			rewritten: []string{"git status"}, stopped: []string{"git log -3", "cat env-link"},
			commands: []string{"cd docs && ls", "cat 'two words.txt'", "ls"},
		},
		"bypassed": {
			flags:     mode("bypassPermissions"),
			rewritten: []string{"FOO=1 git status", "pip list", "cat out-file", "cd src && git diff; cd ..", "git diff && wc"},
			commands:  append(examples(1), "git status && grep absent a.txt"),
		},
		"rules on the command line": {
			flags: mode("dontAsk", "--allowedTools", "Bash(pip list),Bash(rtk:*)", "--disallowedTools", "Bash(git status:*)", "Bash(sed:*)",
				"--settings", `{"permissions": {"deny": ["Bash(rtk ls:*)", "Read(a.txt)"]}}`),
			rewritten: []string{"git log -3"}, stopped: []string{"git status", "cat a.txt", "cat out-file"}, many: examples(1),
		},
		"a project that is not trusted": {
			files: map[string]string{"work/.claude/settings.json": inProject}, flags: mode("default"), stopped: []string{"pip list"},
		},
		"a project that is": {
			files: map[string]string{
				"work/.claude/settings.json": inProject, ".claude.json": `{"projects": {"$HOME/work": {"hasTrustDialogAccepted": true}}}`,
			},
			flags: mode("default"), rewritten: []string{"pip list"},
		},
	})
}

// Claude Code then defines rg as a function of its own.
func TestClaudeCodeWithoutRipgrep(t *testing.T) {
	t.Parallel()
	home := projectHome(t)
	rig.Offline(t)
	programs, err := os.ReadDir("/usr/bin")
	must(t, err)
	for _, program := range programs {
		if program.Name() != "rg" {
			_ = os.Symlink("/usr/bin/"+program.Name(), home.Path("bin/"+program.Name())) // ours stay
		}
	}
	home.Env["PATH"] = home.Path("bin")
	succeed(t, home, "rtk-hook", "install", "claude")
	got := claude.drive(t, home, []string{"--permission-mode", "bypassPermissions"},
		"type -t rg", "rg spot a.txt", "git status", "grep -r built .")
	if strings.Contains(got[3].Text, "dist/out.js") {
		t.Errorf("grep found an ignored file: %+v", got[3])
	}
	if got[0].Text != "function" || got[1].Text != "x marks the spot" || !strings.Contains(got[2].Text, viaRTK) {
		t.Errorf("got %+v", got)
	}
}
