//go:build e2e

package hook_test

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

func TestInstallIntoAMountedFile(t *testing.T) {
	t.Parallel()
	for mount, cause := range map[string]string{"--bind": "it is a mount", "--ro-bind": "is read-only"} {
		home := newHome(t)
		source, settings := home.Write("managed.json", "{}"), home.Write(".claude/settings.json", "")
		r := run(t, home, "", "bwrap", "--dev-bind", "/", "/", mount, source, settings, "rtk-hook", "install", "claude", "--skill")
		if r.Exit != 1 || !strings.Contains(r.Stderr, cause) || !strings.Contains(r.Stderr, succeed(t, home, "rtk-hook", "install", "claude", "--print")) {
			t.Errorf("%s: want the cause and the settings to add, got %+v", mount, r)
		}
		if files := home.Files(".claude"); len(files) != 1 || home.Read("managed.json") != "{}" {
			t.Errorf("%s: install left %v", mount, files)
		}
	}
}

// codexHooks returns the real Codex's description of the hooks that it has loaded.
func codexHooks(t *testing.T, home *hooktest.Home) gjson.Result {
	t.Helper()
	program := rig.Tool(t, "npm/node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex")
	cmd := exec.Command(program, "app-server", "-c", "analytics.enabled=false", "-c", "features.plugins=false", "-c", "features.apps=false")
	cmd.Dir, cmd.Env = home.Path("work"), home.Environ()
	requests, err := cmd.StdinPipe()
	must(t, err)
	replies, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	kill := func() { _ = cmd.Process.Kill() }
	timer := time.AfterFunc(2*time.Minute, kill)
	defer func() { timer.Stop(); kill(); _ = cmd.Wait() }()
	_, err = io.WriteString(requests, `{"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
{"method": "initialized"}
{"id": 2, "method": "hooks/list", "params": {}}
`)
	must(t, err)
	for lines := bufio.NewScanner(replies); lines.Scan(); {
		if reply := gjson.Parse(lines.Text()); reply.Get("id").Int() == 2 {
			return reply.Get("result.data.0")
		}
	}
	t.Fatal("Codex did not list its hooks")
	return gjson.Result{}
}

func TestDoctorAgreesWithCodexOnTrust(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	const config = ".codex/config.toml"
	home.Write(config, "[[hooks.PreToolUse]]\nmatcher = 'apply_patch'\n[[hooks.PreToolUse.hooks]]\ntype = 'command'\ncommand = 'true'\n")
	succeed(t, home, "rtk-hook", "install", "codex")
	expect := func(statuses, finding string) gjson.Result {
		t.Helper()
		listed := codexHooks(t, home)
		if got := listed.Get("hooks.#.trustStatus").Raw; got != statuses || listed.Get("warnings.#").Int() != 0 {
			t.Errorf("want %s and no warning, and Codex listed %s", statuses, listed.Raw)
		}
		if report := succeed(t, home, "rtk-hook", "doctor"); !strings.Contains(strings.Join(strings.Fields(report), " "), finding) {
			t.Errorf("want %q in:\n%s", finding, report)
		}
		return listed
	}

	for _, hook := range expect(`["untrusted","untrusted","untrusted"]`, "folding off").Get("hooks").Array() {
		home.Write(config, home.Read(config)+fmt.Sprintf("[hooks.state.%s]\ntrusted_hash = %s\n", hook.Get("key").Raw, hook.Get("currentHash").Raw))
	}
	expect(`["trusted","trusted","trusted"]`, "folding ok")
	succeed(t, home, "rtk-hook", "install", "codex", "--publish-guard")
	expect(`["trusted","modified","trusted"]`, "PreToolUse hook seems to have changed")
}
