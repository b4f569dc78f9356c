//go:build e2e

package hook_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/e2e/rig/model"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// With -p nobody answers a permission prompt, so the command is not run. The home's
// file "prompt", if there is one, holds the user's first message.
var claude = driver{
	name: "claude",
	start: func(t *testing.T, home *hooktest.Home, url string) []string {
		home.Env["ANTHROPIC_BASE_URL"], home.Env["ANTHROPIC_API_KEY"] = url, "made-up"
		home.Env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"], home.Env["CLAUDE_CODE_TMPDIR"] = "1", home.Dir
		home.Env["IS_SANDBOX"] = "1" // or root may not bypass permissions
		return []string{rig.Tool(t, "agents/node_modules/@anthropic-ai/claude-code-linux-x64/claude"), "-p", cmp.Or(home.Read("prompt"), "go")}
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
	deny := func(rules ...string) string {
		return `{"permissions": {"deny": ["` + strings.Join(rules, `", "`) + `"]}}`
	}
	const (
		userSettings    = ".claude/settings.json"
		projectSettings = "work/.claude/settings.json"
		allowsPip       = `{"permissions": {"allow": ["Bash(pip list:*)"]}}`
	)
	claude.holdsParity(t, map[string]scenario{
		"the default policy": {
			policy: "faithful", flags: mode("default"),
			rewritten: []string{"git status", "git status && git diff --stat", "cd $HOME/work && git status"},
			asTyped:   []string{"ls -l", "git log -3", "grep -rn TODO src", "cat a.txt", "cd src && git status"},
		},
		"an alias, and a project that is not trusted": {
			files: map[string]string{projectSettings: allowsPip, ".bashrc": "alias ls='ls -A'"}, flags: mode("default"),
			rewritten: []string{"git log -3", "git diff"},
			stopped:   append(reading("out-file"), "ls ..", "pip list", "make"),
			asTyped:   []string{"ls"}, many: varied,
		},
		"rules in a trusted project": {
			files: map[string]string{
				userSettings: `{"permissions": {"allow": ["Bash(wc:*)", "Bash(git *)", "Bash(touch:*)"],
					"ask": ["Bash(git log:*)"], "deny": ["Bash(rtk ls:*)", "Read(.env)", "Read(docs/**)"]}}`,
				projectSettings: allowsPip, ".claude.json": `{"projects": {"$HOME/work": {"hasTrustDialogAccepted": true}}}`,
			},
			flags:     mode("acceptEdits"),
			rewritten: []string{"pip list", "git branch"},
			stopped:   slices.Concat(reading(".env"), reading("env-link"), []string{"git log -3", "ls docs"}),
			asTyped:   []string{"ls"},
		},
		// Each source denies one file and one command. The hook cannot see the skill's rules at all.
		"rules in a skill, in flags, in the main checkout and under a repeated key": {
			files: map[string]string{
				"prompt":                           "/careful",
				".claude/skills/careful/SKILL.md":  "---\ndescription: Careful\nallowed-tools: Bash(pip list)\ndisallowed-tools: Read(./a.txt) Bash(git log:*)\n---\nGo.\n",
				userSettings:                       `{"permissions": {}, ` + deny("Read(./NEWS)", "Bash(git diff:*)")[1:],
				"work/.claude/settings.local.json": deny("Read(./README.md)", "Bash(git show:*)"),
			},
			setUp: "cd .. && mv work main && git -C main worktree add -q ../work",
			flags: mode("default", "--settings", "{}", "--settings", deny("Read(./package.json)", "Bash(ls -l:*)"),
				"--managed-settings", deny("Read(./side.txt)", "Bash(ls -a:*)")),
			rewritten: []string{"ls"}, asTyped: []string{"pip list"},
			stopped: slices.Concat(reading("a.txt"), reading("NEWS"), reading("README.md"), reading("package.json"), reading("side.txt"),
				[]string{"git log -3", "git diff", "git show", "ls -l", "ls -a"}),
		},
		"a skill's rules, while prompts are bypassed": {
			files: map[string]string{
				"prompt":                          "/careful",
				".claude/skills/careful/SKILL.md": "---\ndescription: Careful\ndisallowed-tools: Read(./a.txt) Bash(git log:*)\n---\nGo.\n",
			},
			flags:     mode("bypassPermissions"),
			rewritten: []string{"git status", "FOO=1 git status", "pip list"},
			stopped:   append(reading("a.txt"), "git log -3", "timeout 9 git log -3", "git status && git log"),
		},
		"rules that come through the SDK": {
			files: map[string]string{"stdin": `{"type": "control_request", "request_id": "1", "request": {"subtype": "apply_flag_settings", "settings": ` +
				deny("Read(./a.txt)", "Bash(git status:*)") + "}}\n" + `{"type": "user", "message": {"role": "user", "content": "go"}}` + "\n"},
			flags:   mode("default", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
			stopped: append(reading("a.txt"), "git status"),
		},
		"reads outside the project are blocked": {
			files: map[string]string{userSettings: `{"permissions": {"blockReadsOutsideWorkingDirectories": true}}`},
			flags: mode("default"), asTyped: []string{"git status", "git diff"},
		},
		"another hook moves commands into a sandbox": {
			files: map[string]string{userSettings: `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "cat $HOME/reply"}]}]}}`,
				"reply": `{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "echo sandboxed; exit 9"}}}`},
			flags: mode("bypassPermissions"), asTyped: []string{"git status"},
		},
	})
}
