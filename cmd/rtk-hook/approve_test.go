package main

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

func TestApprove(t *testing.T) {
	home := hooktest.NewHome(t)
	master, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer terminal.Close()
	owner := func(line string, exit int, want string) {
		t.Helper()
		if r := runIn(t, home, terminal, strings.Fields(line)...); r.exit != exit || !strings.Contains(r.stdout+r.stderr, want) {
			t.Errorf("%s: got %+v, want %q", line, r, want)
		}
	}
	one, two := "sha256:"+strings.Repeat("1", 64), "sha256:"+strings.Repeat("2", 64)
	explain := "explain --agent claude -- rtk-inject add base:1 me/app:1 --expect-digest "
	expect(t, home, "install claude --publish-guard", 0)

	expect(t, home, "approve me/app:1 "+one, exitFailed, "not a terminal")
	expect(t, home, explain+one, 0, "blocks:", "runs nothing")
	owner("approve me/app:1 "+one, 0, "approved docker.io/me/app:1@"+one)
	expect(t, home, explain+one, 0, "asks:")
	owner("approve index.docker.io/me/app:1@"+two, 0, "revoked docker.io/me/app:1@"+one)
	expect(t, home, explain+one, 0, "another digest")
	expect(t, home, "approve --list", 0, "docker.io/me/app:1 "+two)
	owner("approve --revoke me/app:1", 0, "revoked")
	owner("approve --revoke me/app:1", exitFailed, "has no approval")
	for _, operands := range []string{"", "me/app:1", "me/app " + one, "oci:dir " + one, "me/app:1 sha256:12", one + " me/app:1", "a/b:1@" + one + " " + two} {
		owner("approve "+operands, exitUsage, "--dry-run")
	}
	home.Write(".local/state/rtk-hook/approvals.json", "{")
	owner("approve me/app:1 "+one, exitFailed, "or remove")
}

func TestPublishGuardFlagFailsClosed(t *testing.T) {
	for agent, tool := range map[string]string{"hermes": "terminal", "claude": "Bash", "codex": "Bash"} {
		payload := func(command string) io.Reader {
			return strings.NewReader(`{"tool_name":"` + tool + `","tool_input":{"command":` + command + `}}`)
		}
		for name, c := range map[string]struct {
			stdin        io.Reader
			config, args string
			blocks       bool
		}{
			"empty":                {stdin: strings.NewReader(""), blocks: true},
			"no event":             {stdin: strings.NewReader("{}"), blocks: true},
			"a list":               {stdin: payload(`["gh"]`), blocks: true},
			"panic":                {stdin: panicking{}, blocks: true},
			"bad flag":             {stdin: payload(`"ls"`), args: "--bad", blocks: true},
			"set to off":           {stdin: payload(`"docker push me/app"`), config: "publish_guard: false", blocks: true},
			"broken config, push":  {stdin: payload(`"docker push registry.internal/app"`), config: "a: [", blocks: true},
			"broken config, other": {stdin: payload(`"ls"`), config: "a: ["},
			"no rtk":               {stdin: payload(`"ls"`)},
			"another tool":         {stdin: strings.NewReader(`{"tool_name":"Read"}`)},
		} {
			home := hooktest.NewHome(t)
			home.Env["RTK_BIN"] = "/no/rtk"
			home.Write(".config/rtk-hook/config.yaml", c.config)
			r := runIn(t, home, c.stdin, strings.Fields(agent+" "+c.args+" --publish-guard")...)
			blocks := gjson.Get(r.stdout, "action").Str == "block" || gjson.Get(r.stdout, "hookSpecificOutput.permissionDecision").Str == "deny"
			if r.exit != 0 || blocks != c.blocks || strings.Count(r.stdout, "\n") > 1 {
				t.Errorf("%s, %s: %+v", agent, name, r)
			}
		}
	}
}

func TestMistakesThatWouldOpenTheGuardShow(t *testing.T) {
	home := hooktest.NewHome(t)
	expect(t, home, "install claude", 0)
	configure := func(text string) { home.Write(".config/rtk-hook/config.yaml", text) }

	configure("publish-guard: true\npublic_registries: docker.io ghcr.io")
	expect(t, home, "explain --agent claude docker push ghcr.io/o/app", 0, "agent claude", "blocks:")
	configure("publish_guards: true")
	expect(t, home, "doctor", exitFinding, "keys that do nothing: publish_guards")
	configure("publish_guard: true\npublic_registries: [ghcr]")
	expect(t, home, "doctor", exitFinding, "not a host name")
	home.Write(".local/state/rtk-hook/approvals.json", "{")
	expect(t, home, "doctor", exitFinding, "no approval can be read")
}

func TestInstallGuards(t *testing.T) {
	for _, file := range []string{claudeConfig, codexConfig} {
		hooks := gjson.Get(roundTrip(t, file, "{\"a\": 1}\n", "--publish-guard --budgets"), "hooks")
		before, after := hooks.Get("PreToolUse.0.hooks.0.command").Str, hooks.Get("PostToolUse.0.hooks.0.command").Str
		if !strings.Contains(before, "--publish-guard") || !strings.HasSuffix(after, "--budgets") {
			t.Errorf("%s has %s", file, hooks)
		}
		gone := exec.Command("sh", "-c", "/gone"+before)
		if _ = gone.Run(); gone.ProcessState.ExitCode() != 2 {
			t.Errorf("with rtk-hook gone, %q does not block: %s", before, gone.ProcessState)
		}
	}
	if got := roundTrip(t, hermesConfig, "a: 1\n", "--shell-hook --publish-guard"); !strings.Contains(got, "fail_closed: true") {
		t.Error(got)
	}

	home := hooktest.NewHome(t)
	for _, agent := range []string{"hermes", "claude"} {
		expect(t, home, "install "+agent+" --publish-guard", 0)
		expect(t, home, "install "+agent, 0, "nothing to change")
		expect(t, home, "explain --agent "+agent+" docker push me/app", 0, "blocks:")
		expect(t, home, "install "+agent+" --publish-guard=false", 0)
		expect(t, home, "explain --agent "+agent+" docker push me/app", 0, "runs the original")
	}
	home.Write(claudeConfig, `{"hooks": {"PreToolUse": [{"hooks": [{"command": "`+linkHook(t, home)+` claude"}]}]}}`)
	home.Write(".config/rtk-hook/config.yaml", "budgets: true")
	expect(t, home, "doctor", exitFinding, "does not call the hook after a command > rtk-hook install claude")
	expect(t, home, "install claude", 0, "updated")
	if r := runIn(t, home, nil, "doctor"); strings.Contains(r.stdout, "does not call") {
		t.Error(r.stdout)
	}
}
