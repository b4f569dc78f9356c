package hook_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// e2e/hook holds these decisions against the real Claude Code.
func TestClaudeIsToldAllowOnlyWhereItWouldNotAsk(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Write("work/a.txt", "")
	home.Write("work/bare/HEAD", "")
	home.Write("work/keys/id", "")
	for link, target := range map[string]string{"out": home.Write("secret", ""), "dangling": "../gone", "key": "keys/id"} {
		if err := os.Symlink(target, home.Path("work/"+link)); err != nil {
			t.Fatal(err)
		}
	}
	home.Write(".claude/settings.json", `{"permissions": {"allow": ["Bash(make test:*)", "Bash(wc:*)", "Bash(rm:*)"]}}`)
	home.Write("work/.claude/settings.json", `{"permissions": {"allow": ["Bash(npm:*)"]}}`)
	allowed := func(want bool, commands ...string) {
		t.Helper()
		for _, command := range commands {
			home.Env["RTK_HOOK_POLICY"] = "standard"
			if d, err := decide(t, home, hook.Claude, command); err != nil || d.Allowed != want {
				t.Errorf("%q: allowed is %v: %v, %v", command, d.Allowed, d.Steps, err)
			}
			home.Env["RTK_HOOK_POLICY"] = "faithful"
			if d, err := decide(t, home, hook.Claude, command); err != nil || d.Command != "" && !d.Allowed {
				t.Errorf("%q would become a prompt: %v, %v", command, d.Steps, err)
			}
		}
	}
	allowed(true, "git status", "wc -l a.txt 2>&1", "ls -la && make test -j2", "cd keys && ls", "wc "+home.Path("work/a.txt"), "wc key")
	allowed(false, "wc out", "wc dangling", "wc ../secret", "wc ~/secret", "wc *", "wc $F", "wc --files0-from=/etc/x", "FOO=1 git status",
		"git -C . status", "git diff --output=x", "ls >x", "ls; touch x", "ls; rm a.txt", "ls; make", "ls; npm test", "ls &",
		"cd bare && git status", "cd / && ls", "ls; cd keys; ls", "jq env a.txt", "wc "+"/"+home.Path("work/a.txt"))

	home.Write(".claude.json", `{"projects": {"`+home.Path("work")+`": {"hasTrustDialogAccepted": true}}}`)
	allowed(true, "ls; npm test")
	home.Write("work/.claude/settings.local.json", `{"permissions": {"deny": ["Read(keys/**)", "Bash(rtk ls:*)"]}}`)
	allowed(false, "wc key", "cd keys && wc id", "ls")
}

func TestLoginShellsGetTheSelfCheck(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Write("work/a.txt", "")
	for agent, want := range map[hook.Agent]bool{hook.Hermes: true, hook.Codex: true, hook.Claude: false} {
		d, err := decide(t, home, agent, "wc a.txt")
		if err != nil || d.Command == "" || strings.Contains(d.Command, "rtk --version") != want {
			t.Errorf("%s: got %q, %v", agent, d.Command, err)
		}
	}
}
