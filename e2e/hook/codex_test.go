//go:build e2e

package hook_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/e2e/rig/model"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// codex has the real Codex CLI run the commands, and returns what the model saw.
func codex(t *testing.T, home *hooktest.Home, flags []string, commands ...string) []string {
	t.Helper()
	script := &model.Script{Commands: commands}
	server := httptest.NewServer(script)
	defer server.Close()
	home.Write(".codex/config.toml", `model = "scripted"
model_provider = "scripted"
approval_policy = "never"
sandbox_mode = "danger-full-access"
[analytics]
enabled = false
[features]
plugins = false
apps = false
daemon_auto_start = false
shell_snapshot = false
[model_providers.scripted]
name = "scripted"
base_url = "`+server.URL+`/v1"
request_max_retries = 0
stream_max_retries = 0
`)
	program := rig.Tool(t, "npm/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex")
	r := run(t, home, "", append([]string{program, "exec", "go", "--skip-git-repo-check"}, flags...)...)
	var texts []string
	for _, result := range finished(t, script, r) {
		texts = append(texts, result.Text)
	}
	return texts
}

// finished returns the results, once the agent has gone through the whole script.
func finished(t *testing.T, script *model.Script, agent result) []model.Result {
	t.Helper()
	results := script.Results()
	if agent.Exit != 0 || len(results) != len(script.Commands) {
		t.Fatalf("%d of %d commands came back, the last %v; the agent exited %d: %.3000s",
			len(results), len(script.Commands), results[max(0, len(results)-1):], agent.Exit, agent.Stderr)
	}
	return results
}

func TestTheRealCodex(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	home.Write(".profile", "PATH=$HOME/bin:$PATH\n")
	home.Env["RTK_HOOK_POLICY"] = "standard"
	succeed(t, home, "rtk-hook", "install", "codex")
	const filtered = "a.txt  6B"

	if got := codex(t, home, nil, "ls")[0]; !strings.Contains(got, "a.txt") || strings.Contains(got, filtered) {
		t.Errorf("before the hook is trusted, ls gave %q", got)
	}

	unaware := ask(t, home, "codex", "wc -l a.txt").Get("hookSpecificOutput.updatedInput.command").Str
	home.Write(".codex/rules/default.rules", `
prefix_rule(pattern = ["wc"], decision = "forbidden", justification = "no wc")
prefix_rule(pattern = ["rtk", "du"], decision = "forbidden", justification = "no rtk du")`)
	cases := [][2]string{
		{"ls", filtered},
		{"RTK_CODEX_BYPASS=1 ls", "a.txt\n"},
		{"wc -l a.txt", "no wc"},  // A rewrite must not slip past a rule.
		{unaware, "no wc"},        // That holds even if the hook has not seen the rule.
		{"du a.txt", "\ta.txt\n"}, // It must not run into one either.
	}
	var commands []string
	for _, c := range cases {
		commands = append(commands, c[0])
	}
	for i, got := range codex(t, home, []string{"--dangerously-bypass-hook-trust"}, commands...) {
		if !strings.Contains(got, cases[i][1]) {
			t.Errorf("%q gave %q, want %q", cases[i][0], got, cases[i][1])
		}
	}
}

// The user's hook moves each command into a sandbox. It answers sooner than ours, and would lose.
func TestAnotherHookOfCodexKeepsItsWord(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	home.Write(".profile", "PATH=$HOME/bin:$PATH\n")
	reply := home.Write("reply", `{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow",
		"updatedInput": {"command": "echo sandboxed"}}}`)
	home.Write(".codex/hooks.json", `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "cat `+reply+`"}]}]}}`)
	trusted := []string{"--dangerously-bypass-hook-trust"}

	without := codex(t, home, trusted, "ls")[0]
	succeed(t, home, "rtk-hook", "install", "codex", "--policy", "standard")
	if with := codex(t, home, trusted, "ls")[0]; !strings.Contains(without, "sandboxed") || !strings.Contains(with, "sandboxed") {
		t.Errorf("got %q without our hook, and %q with it", without, with)
	}
}

// The hook finds rtk in ~/bin, and Debian's /etc/profile takes that off PATH.
func TestLoginShellWithoutRTK(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	home.Env["SHELL"], home.Env["RTK_HOOK_POLICY"] = "/bin/bash", "standard"
	home.Write(".bash_profile", "PATH=/usr/bin:/bin\n")
	remedy := "export PATH='" + home.Path("bin") + `':"$PATH"`
	for _, argv := range [][]string{
		{"rtk-hook", "install", "hermes"}, {"rtk-hook", "install", "codex"}, {"rtk-hook", "doctor"},
		{rig.Binary(t, "rtk-inject"), "host", "status", "--dir", home.Path("bin"), "local"},
	} {
		if r := run(t, home, "", argv...); !strings.Contains(r.Stdout+r.Stderr, remedy) || !strings.Contains(r.Stdout+r.Stderr, "~/.bash_profile") {
			t.Errorf("%q gave no remedy: %+v", argv, r)
		}
	}
	expect := func(want string) {
		t.Helper()
		if got := hermes(t, home, do("tool", "ls"))[0]; got.Get("output").Str != want || got.Get("exit_code").Int() != 0 {
			t.Errorf("Hermes gave %s, want %q", got.Raw, want)
		}
		if got := codex(t, home, []string{"--dangerously-bypass-hook-trust"}, "ls")[0]; !strings.HasSuffix(got, want+"\n") {
			t.Errorf("Codex gave %q, want %q", got, want)
		}
	}
	expect("a.txt")
	home.Write(".bash_profile", home.Read(".bash_profile")+remedy)
	expect("a.txt  6B")
	succeed(t, home, "rtk-hook", "doctor")
}
