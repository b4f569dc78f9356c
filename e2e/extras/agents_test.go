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

func TestRealAgentsAreHookedForAnyUser(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	rig.Binary(t, "rtk-hook") // found beside rtk-inject
	sh.Script("mkdir work && echo alpha >work/a.txt")
	image := twinOfDebian(sh, "--hook", "claude,codex", "--copy", "work:/work")
	rig.Offline(t)

	for _, agent := range []struct {
		name, program string
		args          func(url string) []string
	}{
		{"claude", "agents/node_modules/@anthropic-ai/claude-code-linux-x64/claude", func(url string) []string {
			return []string{
				"env", "ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=made-up", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
				"/claude", "-p", "go", "--permission-mode", "default",
			}
		}},
		{"codex", "npm/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex", func(url string) []string {
			args := []string{"/codex", "exec", "go", "--skip-git-repo-check"}
			for _, setting := range []string{
				"model=scripted", "model_provider=scripted", "approval_policy=never", "sandbox_mode=danger-full-access",
				"analytics.enabled=false", "features.plugins=false", "features.apps=false", "features.daemon_auto_start=false",
				`model_providers.scripted={name="scripted",base_url="` + url + `/v1",request_max_retries=0,stream_max_retries=0}`,
			} {
				args = append(args, "-c", setting)
			}
			return args
		}},
	} {
		script := &model.Script{Commands: []string{"ls -l", "id -u"}}
		server := httptest.NewServer(script)
		// The "host" network is this test's own namespace.
		r := sh.Try("podman", append([]string{
			"run", "--rm", "--timeout", "120", "--network", "host", "--user", "4321:4321", "--workdir", "/work",
			"--tmpfs", "/home/empty:mode=1777", "--env", "HOME=/home/empty",
			"--volume", rig.Tool(t, agent.program) + ":/" + agent.name + ":ro", image,
		}, agent.args(server.URL)...)...)
		server.Close()

		got := script.Results()
		if r.Code != 0 || len(got) != 2 || !strings.Contains(got[0].Text, "a.txt  6B") || !strings.Contains(got[1].Text, "4321") {
			t.Errorf("%s: want rtk's listing and the user's ID, and the model saw %+v\n%+v", agent.name, got, r)
		}
	}
}
