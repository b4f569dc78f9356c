package hook_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/hook"
)

// e2e/hook compares these decisions with the real agents. The tests of the package
// agent cover the rules on an agent's command line, and other hooks.

func TestClaudeIsToldAllowOnlyWhereItWouldNotAsk(t *testing.T) {
	home := standardHome(t)
	home.Write("work/bare/HEAD", "")
	if err := os.Symlink(home.Write("secret", ""), home.Path("work/out")); err != nil {
		t.Fatal(err)
	}
	home.Write(".claude/settings.json", `{"permissions": {"allow": ["Bash(make test:*)", "Bash(wc:*)", "Bash(rm:*)"]}}`)
	home.Write("work/.claude/settings.json", `{"permissions": {"allow": ["Bash(npm:*)"]}}`)
	expectAllowed := func(want bool, commands ...string) {
		t.Helper()
		for _, command := range commands {
			if d, err := decide(t, home, hook.Claude, command); err != nil || d.Allowed != want {
				t.Errorf("%q: allowed is %v: %v, %v", command, d.Allowed, d.Steps, err)
			}
		}
	}
	expectAllowed(true, "git status", "git log -3 2>&1 | head -5", "ls -la && make test -j2", "cd "+home.Path("work")+" && git diff")
	expectAllowed(false, "make test -f out", "make test -C ..", "make test ~/x", "make test *", "make test $F", "FOO=1 git status",
		"git -C . status", "git diff --output=x", "ls >x", "ls; touch x", "ls; rm a.txt", "ls; make", "ls; npm test", "ls &",
		"cd bare && git status", "cd / && ls")
	expectRewrite(t, home, hook.Claude, "make") // Claude Code asks about the original too.
	home.Write(".claude/commands/build.md", "---\r\nallowed-tools:\r\n  - Read\r\n  - Bash(make:*)\r\n---\r\n")
	expectStop(t, home, hook.Claude, "might ask about the rewrite", "make")

	home.Write(".claude.json", `{"projects": {"`+home.Path("work")+`": {"hasTrustDialogAccepted": true}}}`)
	expectAllowed(true, "ls; npm test")
}

// Read rules can come from places that the hook cannot see, so this needs no settings.
func TestClaudeKeepsEveryLineThatMayNameAFile(t *testing.T) {
	expectStop(t, standardHome(t), hook.Claude, "might name a file",
		"wc a.txt", "rg x", "ls docs", "git diff a.txt", "git show HEAD:a.txt", "git status && cat a.txt", "git status; head -1 a.txt",
		"make <a.txt", "make >a.txt", "cd docs && ls", "ls | xargs cat", "make; sh -c 'cat a.txt'", "make $(cat a.txt)")
}

func TestClaudeRules(t *testing.T) {
	home := standardHome(t)
	home.Write(".claude/settings.json", "\ufeff"+`{"permissions": {}, "permissions": {"deny": ["Bash(cargo:*)", "Bash(rtk ls:*)"]}}`)
	home.Write("work/.git", "gitdir: ../main/.git/worktrees/work\n")
	home.Write("main/.git/worktrees/work/commondir", "../..\n")
	home.Write("main/.claude/settings.local.json", `{"permissions": {"ask": ["Bash(git log *)", "Bash(make)", "Bash(* --force)"]}} // mine`)
	expectStop(t, home, hook.Claude, "has the deny rule Bash(cargo:*)", "cargo", "make all && A=1 timeout 5 cargo x", "make all; /usr/bin/cargo x")
	expectStop(t, home, hook.Claude, "has the ask rule", "git log", "git  'log' -3", "make", "ls --force")
	expectStop(t, home, hook.Claude, "drop the rewrite", "ls")
	expectRewrite(t, home, hook.Claude, "make all")

	home.Write("work/.claude/settings.json", `{"permissions": {"blockReadsOutsideWorkingDirectories": true}}`)
	expectStop(t, home, hook.Claude, "blockReadsOutsideWorkingDirectories", "make all")
	home.Write("work/.claude/settings.json", `{"permissions": {"ask": ["Bash"]}}`)
	expectStop(t, home, hook.Claude, "has the ask rule Bash", "make all")
}

func TestCodexRules(t *testing.T) {
	home := standardHome(t)
	home.Write(".codex/rules/default.rules", `
# prefix_rule(pattern = ["ls"])
prefix_rule(
    pattern = ["pip", ['list', "show"],],
    decision = "prompt",
    justification = """not pattern = ["ls"]""",
)
prefix_rule(["wc", FLAG], decision = "allow")`)
	home.Write("work/.codex/requirements.toml", `[rules]
prefix_rules = [{ pattern = [{ token = "du" }, { any_of = ["-s", "-h"] }], decision = "forbidden" }]`)
	expectStop(t, home, hook.Codex, "has a rule for", "pip list", "ls; nice /bin/pip show x", "wc -c f", "du -h")
	expectRewrite(t, home, hook.Codex, "ls", "pip freeze", "pip", "du -a")
	expectStop(t, home, hook.Codex, "a new shell might expand", "ls $DIR", "ls **/a")

	home.Write(".codex/config.toml", `approval_policy = "untrusted"`)
	expectStop(t, home, hook.Codex, "untrusted", "ls")
}

func TestHermesRules(t *testing.T) {
	home := standardHome(t)
	home.Write(".hermes/config.yaml", "approvals: {deny: ['Git L?g*', 'wc *.[pk]e[my]']}\ncommand_allowlist: ['du *']")
	expectStop(t, home, hook.Hermes, "approvals.deny has", "git log -3", "ls && GIT log", "wc id.pem")
	expectStop(t, home, hook.Hermes, "command_allowlist has", "du -s")
	expectStop(t, home, hook.Hermes, "Hermes", "rg --pre sh x", "wc /etc/hosts && cp a b", "npm run dev")
	expectRewrite(t, home, hook.Hermes, "git status", "wc a.txt", "cd x && ls", "npm test")
}

func TestOpenCodeRules(t *testing.T) {
	home := standardHome(t)
	home.Write(".config/opencode/opencode.jsonc", `{"permission": {"edit": "ask", "bash": {"git *": "ask", "du*": "deny", "rtk ls *": "deny"}}}`)
	home.Write("work/opencode.json", `{"permission": {"bash": {"git status *": "allow"}}}`)
	expectStop(t, home, hook.OpenCode, "leave it alone: OpenCode's rule", "git log", "wc a.txt; du")
	expectStop(t, home, hook.OpenCode, "drop the rewrite", "ls")
	expectRewrite(t, home, hook.OpenCode, "git status", "wc a.txt")

	const payload = `{"tool_name":"bash","tool_input":{"command":"du"},"rules":[{"permission":"*","pattern":"*","action":"allow"}]}`
	if got := reply(t, home, hook.OpenCode, payload); !strings.Contains(got, "rtk du") {
		t.Errorf("under the session's own rules: %s", got)
	}
	home.Env["OPENCODE_PERMISSION"] = `"ask"`
	expectStop(t, home, hook.OpenCode, "says ask", "git status")
}

func TestShellSyntaxGoesOnlyToAKnownShell(t *testing.T) {
	home := standardHome(t)
	for _, agent := range []hook.Agent{hook.OpenCode, hook.Codex, hook.Claude} {
		home.Env["SHELL"] = home.Program("bin/bash", `exec fish "$@"`)
		expectStop(t, home, agent, "not known to take POSIX syntax", "git status")
		home.Env["SHELL"] = "/bin/sh"
		expectRewrite(t, home, agent, "git status")
	}
}
