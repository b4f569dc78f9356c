//go:build e2e

// Package extras tests images with the hook, tools, local files and an SBOM,
// by running real agents, a real ripgrep and real scanners on them.
package extras

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/e2e/rig/model"
)

// twinOfDebian writes the layout twin, and returns the ID that podman has it under.
func twinOfDebian(sh *rig.Shell, flags ...string) string {
	sh.T.Helper()
	sh.UsePodman()
	sh.Run("rtk-inject", slices.Concat([]string{"add"}, flags, []string{sh.Debian(), "oci:twin:1"})...)
	return sh.Run("podman", "pull", "--quiet", "oci:twin:1")
}

// An agent is a real agent's program, which is mounted into a container at /agent.
type agent struct {
	name, program string
	args          func(modelURL string) []string
}

func claude(flags ...string) agent {
	return agent{"claude", "agents/node_modules/@anthropic-ai/claude-code-linux-x64/claude", func(url string) []string {
		return append([]string{
			"env", "ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=made-up", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			"/agent", "-p", "go", "--permission-mode", "bypassPermissions",
		}, flags...)
	}}
}

var codex = agent{"codex", "npm/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex", func(url string) []string {
	args := []string{"/agent", "exec", "go", "--skip-git-repo-check"}
	for _, setting := range []string{
		"model=scripted", "model_provider=scripted", "approval_policy=never", "sandbox_mode=danger-full-access",
		"analytics.enabled=false", "features.plugins=false", "features.apps=false", "features.daemon_auto_start=false",
		`model_providers.scripted={name="scripted",base_url="` + url + `/v1",request_max_retries=0,stream_max_retries=0}`,
	} {
		args = append(args, "-c", setting)
	}
	return args
}}

// asNewUser starts a container as a user who has no account and an empty home. The
// "host" network is the test's own namespace.
var asNewUser = []string{
	"run", "--rm", "--timeout", "120", "--network", "host", "--user", "4321:4321", "--workdir", "/work",
	"--tmpfs", "/home/empty:mode=1777", "--env", "HOME=/home/empty",
}

// run has the agent run the commands in a container, and returns what the model saw.
// The last of podmanArgs is the image.
func (a agent) run(sh *rig.Shell, podmanArgs []string, commands ...string) []model.Result {
	sh.T.Helper()
	script := &model.Script{Commands: commands}
	server := httptest.NewServer(script)
	defer server.Close()
	mount := []string{"--volume", rig.Tool(sh.T, a.program) + ":/agent:ro"}
	r := sh.Try("podman", slices.Concat(asNewUser, mount, podmanArgs, a.args(server.URL))...)
	if r.Code != 0 || len(script.Results()) != len(commands) {
		sh.T.Fatalf("%s: the model saw %+v\n%+v", a.name, script.Results(), r)
	}
	return script.Results()
}

func TestRealAgentsInAHookedImage(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	rig.Binary(t, "rtk-hook") // rtk-inject finds it in its own folder.
	sh.Script("mkdir work && echo alpha >work/a.txt")
	sh.Write("work/make", "#!/bin/sh\nprintf 'ok  \\texample.com/package%s\\t0.01s\\n' $(seq 40)\n") // a stand-in for a test run
	image := twinOfDebian(sh, "--hook", "claude,codex", "--env", "RTK_HOOK_POLICY=standard", "--copy", "work:/work")
	rig.Offline(t)

	// Only the standard policy rewrites ls.
	for _, a := range []agent{claude(), codex} {
		got := a.run(sh, []string{image}, "ls -l", "./make", "id -u")
		for i, want := range []string{"a.txt  6B", "[rtk-hook left out ", "4321"} {
			if !strings.Contains(got[i].Text, want) {
				t.Errorf("%s: want %q in %q", a.name, want, got[i].Text)
			}
		}
	}

	report := sh.Run("podman", slices.Concat(asNewUser, []string{image, "rtk-hook", "doctor"})...)
	if words := strings.Join(strings.Fields(report), " "); strings.Count(words, "installed in /etc/") != 2 ||
		strings.Count(words, "rewriting ok") != 2 || strings.Count(words, "folding ok") != 2 {
		t.Errorf("doctor said:\n%s", report)
	}

	// The control has the same hook without parentSettingsBehavior, and loses the launcher's rule.
	const dropIn = "/etc/claude-code/managed-settings.d/50-rtk-hook.json"
	control := sh.Write("control.json", `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "rtk-hook claude"}]}]}}`)
	launched := claude("--managed-settings", `{"permissions": {"deny": ["Bash(cat:*)"]}}`)
	if got := launched.run(sh, []string{"--volume", control + ":" + dropIn + ":ro", image}, "cat a.txt")[0]; !strings.Contains(got.Text, "alpha") {
		t.Errorf("the control kept the launcher's rule, so this test shows nothing: %q", got.Text)
	}
	if got := launched.run(sh, []string{image}, "cat a.txt")[0]; !strings.Contains(got.Text, "denied") {
		t.Errorf("the twin lost the launcher's rule: %q", got.Text)
	}
}
