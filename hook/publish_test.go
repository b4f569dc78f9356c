package hook_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
	"github.com/rtk-inject/rtk-inject/internal/hook/publishguard"
)

const (
	goPublic = "gh repo edit o/r --visibility public"
	// approving is what a stand-in for Open-Ready's publisher prints.
	approving = `echo '{"command":"check","exit_code":0,"approval_file":"/a","results":[{"candidate_digest":null},{"candidate_digest":"sha256:ab"}]}'`
)

func guardedHome(t *testing.T) *hooktest.Home {
	home := hooktest.NewHome(t)
	home.Write(".config/rtk-hook/config.yaml", "publish_guard: true\nopenready_licence: MIT")
	home.Write("work/.openready-candidate/CANDIDATE.json", "{}")
	home.Program("bin/python3", approving)
	return home
}

func expectVerdict(t *testing.T, home *hooktest.Home, command string, want hook.Verdict, reason string) {
	t.Helper()
	d, _ := decide(t, home, hook.Claude, command)
	if d.Verdict != want || !strings.Contains(d.Reason, reason) || want != hook.Run && d.Command != "" {
		t.Errorf("%s: got %+v, want the verdict %d with %q", command, d, want, reason)
	}
}

func TestRepositoryApprovals(t *testing.T) {
	for publisher, reason := range map[string]string{
		`echo '{"command":"check","results":[{"status":"FAIL","message":"not for o/r"}]}'; exit 1`: "not for o/r. Next:",
		approving + "; exit 2": "exited 2",
		"exit 0":               "could not run",
		"echo approved":        "could not run",
		"kill -9 $$":           "could not run",
		strings.Replace(approving, `:0,`, `:"0",`, 1):      "could not run",
		strings.Replace(approving, `"/a"`, `""`, 1):        "could not run",
		strings.Replace(approving, `"check"`, `"x"`, 1):    "could not run",
		strings.Replace(approving, `"sha256:ab"`, `""`, 1): "could not run",
	} {
		home := guardedHome(t)
		home.Program("bin/python3", publisher)
		expectVerdict(t, home, goPublic, hook.Block, reason)
	}

	home := guardedHome(t)
	home.Env["GH_TOKEN"], home.Env["PYTHONPATH"], home.Env["OPENREADY_APPROVAL_HOME"] = "secret", "secret", "/approvals"
	home.Program("bin/python3", `{ echo "$@"; echo "[$(ls -A)]"; env; } >"$HOME/seen"; `+approving)
	expectVerdict(t, home, goPublic, hook.Ask, "o/r (sha256:ab)")
	want := "-m openready.publisher check --json --candidate " + home.Path("work/.openready-candidate") + " --destination o/r --licence MIT\n[]\n"
	if seen := home.Read("seen"); !strings.HasPrefix(seen, want) || strings.Contains(seen, "secret") || !strings.Contains(seen, "=/approvals") {
		t.Errorf("the publisher saw:\n%s", seen)
	}
	expectVerdict(t, home, "cd ~/other && "+goPublic, hook.Block, "no candidate at "+home.Path("other"))
	expectVerdict(t, home, goPublic+"; gh repo create x --public", hook.Block, "does not name the repository")
	home.Env["RTK_HOOK_OPENREADY_PYTHON"] = "bin/python3"
	expectVerdict(t, home, goPublic, hook.Block, "set openready_python")

	home.Env["RTK_HOOK_OPENREADY_PYTHON"] = home.Program("bin/hung", "sleep 60")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if d, _ := (hook.Hook{Agent: hook.Claude, Getenv: home.Getenv}).Decide(ctx, hook.Call{Command: goPublic, Dir: home.Path("work")}); d.Verdict != hook.Block {
		t.Errorf("with a check that hangs: %+v", d)
	}
}

func TestImageApprovals(t *testing.T) {
	home := guardedHome(t)
	digest, other := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	push := "rtk-inject add base:1 ghcr.io/o/app:1 --expect-digest "
	expectVerdict(t, home, push+digest, hook.Block, "rtk-hook approve ghcr.io/o/app:1 "+digest)
	if _, err := publishguard.Approve(t.Context(), home.Getenv, "ghcr.io/o/app:1", digest); err != nil {
		t.Fatal(err)
	}
	expectVerdict(t, home, push+digest, hook.Ask, digest)
	for command, reason := range map[string]string{
		push + other:        "another digest",
		push + "sha256:abc": "64 hex digits",
		push + digest + " --expect-digest=" + other:                        "another digest",
		push + digest + " --tag latest":                                    "ghcr.io/o/app:latest",
		"rtk-inject add base:1 ghcr.io/o/app:2 --expect-digest " + digest:  "no approval",
		"rtk-inject add base:1 ghcr.io/o/app:1":                            "--dry-run",
		"docker push ghcr.io/o/app:1":                                      "rtk-hook approve DESTINATION DIGEST",
		"rtk-hook approve ghcr.io/o/app:1 " + other + "; " + push + digest: "only the owner",
	} {
		expectVerdict(t, home, command, hook.Block, reason)
	}
	for _, damaged := range []string{"{", `{"version":2}`} {
		home.Write(".local/state/rtk-hook/approvals.json", damaged)
		expectVerdict(t, home, push+digest, hook.Block, "could not run")
	}
	home.Env["RTK_HOOK_PUBLIC_REGISTRIES"] = "Registry.Example"
	expectVerdict(t, home, "docker push ghcr.io/o/app:1", hook.Run, "")
	expectVerdict(t, home, "docker push registry.example/app", hook.Block, "")
}

func TestGuardIsOnOnlyWhenAskedAndThenStaysOn(t *testing.T) {
	home := hooktest.NewHome(t)
	expectVerdict(t, home, goPublic, hook.Run, "")
	home.Env["RTK_DISABLED"], home.Env["RTK_HOOK_BACKENDS"] = "1", "docker"
	for _, config := range []string{"\ufeffPublish_Guard: YES\r\n", "publish_guard: ture", "publish_guard: true\npolicy: strict", "version: 2\npublish_guard: on"} {
		home.Write(".config/rtk-hook/config.yaml", config)
		expectVerdict(t, home, goPublic, hook.Block, "")
		expectVerdict(t, home, "ls", hook.Run, "")
	}
}

func TestATypoDoesNotSwitchTheGuardOff(t *testing.T) {
	for config, want := range map[string]hook.Verdict{
		"publish_guard: true\nbackends: [local":                                                hook.Block,
		"policy: faithful\r\n  Publish-Guard: yes\r\n":                                         hook.Block,
		"\tfold: true\n'publish_guard':true":                                                   hook.Block,
		"\xff\xfe" + strings.Join(strings.Split("[\npublish_guard: on ", ""), "\x00") + "\x00": hook.Block,
		"publish_guard: false\nbackends: [local":                                               hook.Run,
		"# publish_guard: true\nbackends: [local":                                              hook.Run,
	} {
		home := hooktest.NewHome(t)
		home.Write(".config/rtk-hook/config.yaml", config)
		expectVerdict(t, home, goPublic, want, "")
		expectVerdict(t, home, "ls", hook.Run, "")
	}
	home := hooktest.NewHome(t)
	home.Write(".hermes/config.yaml", "plugins: {entries: {rtk-hook: {settings: {publish_guard: true}}}}\nmodel: 'x")
	if d, _ := decide(t, home, hook.Hermes, goPublic); d.Verdict != hook.Block || !strings.Contains(d.Reason, "config.yaml") {
		t.Errorf("with a typo in the Hermes profile: %+v", d)
	}
}

func TestVerdictsInEachAgent(t *testing.T) {
	home := guardedHome(t)
	plugin := object{"tool_name": "terminal", "rtk_hook": object{"backend": "docker"}}
	for name, c := range map[string]struct {
		agent             hook.Agent
		payload           object
		approved, refused string
	}{
		"claude":             {hook.Claude, object{"tool_name": "Bash", "permission_mode": "default"}, "ask", "deny"},
		"claude, no prompts": {hook.Claude, object{"tool_name": "Bash", "permission_mode": "bypassPermissions"}, "deny", "deny"},
		"codex":              {hook.Codex, object{"tool_name": "Bash"}, "deny", "deny"},
		"hermes plugin":      {hook.Hermes, plugin, "approve", "block"},
		"hermes shell hook":  {hook.Hermes, object{"tool_name": "terminal_remote"}, "block", "block"},
	} {
		for dir, want := range map[string]string{"work": c.approved, os.TempDir() + "/none": c.refused} {
			got := gjson.Parse(reply(t, home, c.agent, encode(c.payload, object{"cwd": home.Dir, "tool_input": object{"command": goPublic, "workdir": dir}})))
			verdict := got.Get("action").Str + got.Get("hookSpecificOutput.permissionDecision").Str
			reason := got.Get("message").Str + got.Get("hookSpecificOutput.permissionDecisionReason").Str
			if verdict != want || !strings.Contains(reason, "o/r") || strings.Contains(reason, "has approved") != (dir == "work") {
				t.Errorf("%s, in %s: want %s, got %s", name, dir, want, got)
			}
		}
	}
}
