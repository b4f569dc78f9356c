package hook_test

import (
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// e2e/faithful runs the rewrites that these policies accept, with the real rtk.

func TestFaithfulPolicy(t *testing.T) {
	home := hooktest.NewHome(t)
	expectStop(t, home, hook.Hermes, "rewrites only a plain `git status`",
		"cat a.txt", "head -3 a.txt", "ls", "ls -l", "grep -rn x .", "rg x", "git log -3", "git diff --cached a.txt", "go test",
		"git status -s", "git -C src status", "A=1 git status", "timeout 5 git status", "/usr/bin/git status")
	expectStop(t, home, hook.Hermes, "its output may go to a program or a file",
		"git status | head", "git status >out", "git status &", "(git status)", "for i in 1; do git status; done")
	if home.Read("args") != "" {
		t.Error("rtk was started for a command that the policy rules out")
	}
	expectRewrite(t, home, hook.Hermes, "git status", "git status 2>&1", "git status && git log; ls")
}

func TestConservativePolicy(t *testing.T) {
	home := hooktest.NewHome(t)
	expectStop(t, home, hook.Codex, "the conservative policy keeps the exact output of git", "git status")
	expectStop(t, home, hook.Codex, "the conservative policy has no rewrite for ls", "ls -la")

	home.Env["RTK_HOOK_POLICY"] = "Conservative"
	expectStop(t, home, hook.Hermes, "the conservative policy keeps the exact output of git", "git status")
	home.Env["RTK_HOOK_POLICY"] = "faithful"
	expectRewrite(t, home, hook.Codex, "git status")
}

func TestStandardPolicyRulesOut(t *testing.T) {
	home := standardHome(t)
	expectStop(t, home, hook.Hermes, "rtk can change the exit status",
		"grep x f", "find missing", "diff a b", "golangci-lint run", "pnpm outdated")
	expectStop(t, home, hook.Hermes, "another copy of playwright", "playwright test")
	expectStop(t, home, hook.Hermes, "for its own flag", "ls -h", "pytest --version")
	expectStop(t, home, hook.Hermes, "the pytest on PATH", ".venv/bin/pytest")
}

func TestOnlyTheExpectedAnswerOfRTKIsUsed(t *testing.T) {
	const quiet = "RTK_SUPPRESS_HOOK_WARNING=1 "
	for _, c := range []struct{ command, answer, want string }{
		{"ls -la && git log -3", "rtk ls -la && rtk git log -3", quiet + "rtk ls -la && " + quiet + "rtk git log -3"},
		{"npm  run lint ;A=1 go test # é", "rtk lint; A=1 rtk go test # é", "npm  run lint ;" + quiet + "A=1 rtk go test # é"},
		{"git log; wc a.txt", "rtk git log -5; rtk wc a.txt", "git log; " + quiet + "rtk wc a.txt"},
		{"vitest run a", "rtk vitest a", quiet + "rtk vitest a"},
		{"git status", "rtk git status; true", ""},
		{"cat a.txt", "rtk read a.txt", ""},
		{"python3 -m pytest", "rtk pytest", ""},
		{"npx eslint app", "rtk lint app", ""},
	} {
		home := standardHome(t)
		home.Env["RTK_HOOK_FALLBACK"] = "never"
		home.Write("answer", c.answer)
		home.Program("bin/rtk", `cat "$HOME/answer"; exit 3`)
		d, err := decide(t, home, hook.Hermes, c.command)
		_, got, _ := strings.Cut(strings.TrimSuffix(d.Command, "\nelse\n"+c.command+"\nfi"), "then\n")
		if err != nil || got != c.want {
			t.Errorf("%q with the answer %q became %q, %v; want %q", c.command, c.answer, d.Command, err, c.want)
		}
	}
}
