package hook_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

func reply(t *testing.T, home *hooktest.Home, agent hook.Agent, payload string) string {
	t.Helper()
	out, err := hook.Hook{Agent: agent, Getenv: home.Getenv}.Reply(t.Context(), strings.NewReader(payload))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func TestReplyShapes(t *testing.T) {
	// This matches a whole rewrite of ls, so that the replies below can leave out its self-check.
	selfCheck := regexp.MustCompile(`("command"|"cmd"):"(?:[^"\\]|\\.)*rtk ls(?:[^"\\]|\\.)*"`)
	const (
		start  = `{"hookSpecificOutput":{"hookEventName":"PreToolUse",`
		allow  = `"permissionDecision":"allow",`
		claude = `{"session_id":"s","transcript_path":"/t.jsonl","cwd":"$HOME","permission_mode":"default","hook_event_name":"PreToolUse",
			"tool_name":"Bash","tool_use_id":"u","tool_input":{"command":"ls","description":"<é>","timeout":9007199254740993,"run_in_background":false}}`
		claudeInput = `"updatedInput":{"command":"rtk ls","description":"<é>","run_in_background":false,"timeout":9007199254740993}}}`
	)
	for name, c := range map[string]struct {
		agent         hook.Agent
		payload, want string
	}{
		"hermes": {hook.Hermes, `{"hook_event_name":"pre_tool_call","tool_name":"terminal","tool_input":{"command":"ls","workdir":"/x"},"cwd":"/","extra":{}}`,
			`{"action":"modify","args":{"command":"rtk ls"}}`},
		"claude":                    {hook.Claude, claude, start + allow + claudeInput},
		"claude, BOM":               {hook.Claude, "\ufeff" + claude + "\r\n", start + allow + claudeInput},
		"claude, with no prompts":   {hook.Claude, strings.Replace(claude, "default", "bypassPermissions", 1), start + claudeInput},
		"copilot":                   {hook.Copilot, `{"toolName":"bash","toolArgs":{"command":"ls","n":1}}`, `{"modifiedArgs":{"command":"rtk ls","n":1}}`},
		"copilot, JSON in a string": {hook.Copilot, `{"toolName":"bash","toolArgs":"{\"command\":\"ls\"}"}`, `{"modifiedArgs":{"command":"rtk ls"}}`},
		"opencode":                  {hook.OpenCode, `{"tool_name":"bash","tool_input":{"command":"ls"}}`, `{"command":"rtk ls"}`},
		"codex": {hook.Codex, `{"hook_event_name":"PreToolUse","tool_name":"Bash","transcript_path":null,"tool_input":{"command":"ls","x":[1]}}`,
			start + allow + `"updatedInput":{"command":"rtk ls","x":[1]}}}`},
		"codez": {hook.Codex, `{"tool_name":"functions.exec_command","tool_input":{"cmd":"ls","tty":true}}`,
			start + `"updatedInput":{"cmd":"rtk ls","tty":true}}}`},
		"codex, remote target":       {hook.Codex, `{"tool_name":"Bash","tool_target_is_remote":true,"tool_input":{"command":"ls"}}`, ""},
		"claude, out of the sandbox": {hook.Claude, `{"tool_name":"Bash","tool_input":{"command":"ls","dangerouslyDisableSandbox":true}}`, ""},
		"other tool":                 {hook.Claude, `{"tool_name":"Read","tool_input":{"command":"ls"}}`, ""},
		"other event":                {hook.Claude, strings.Replace(claude, "PreToolUse", "Notification", 1), ""},
		"other input":                {hook.Codex, `{"tool_name":"Bash","tool_input":"ls"}`, ""},
		"command is a list":          {hook.Codex, `{"tool_name":"Bash","tool_input":{"command":["ls"]}}`, ""},
		"lone surrogate":             {hook.Claude, `{"tool_name":"Bash","tool_input":{"command":"ls \udc80"}}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := standardHome(t)
			home.Env["RTK_HOOK_FALLBACK"] = "never"
			home.Env["COPILOT_ALLOW_ALL"] = "true"
			got := reply(t, home, c.agent, strings.ReplaceAll(c.payload, "$HOME", home.Dir))
			if got = selfCheck.ReplaceAllString(got, `$1:"rtk ls"`); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

// form says whether a reply has no rewrite, one that checks rtk's version, or a plain one.
func form(reply string) string {
	switch {
	case reply == "":
		return "none"
	case strings.Contains(reply, "rtk --version"):
		return "checked"
	}
	return "plain"
}

func TestGateAndFallback(t *testing.T) {
	type m = map[string]string
	const (
		docker   = "terminal: {backend: docker}\n"
		terminal = `{"tool_name":"terminal","tool_input":{"command":"git status"}}`
		remote   = `{"tool_name":"terminal_remote","tool_input":{"command":"git status","target":"Dev"}}`
	)
	ours := func(s string) string { return "plugins: {entries: {rtk-hook: {settings: {" + s + "}}}}\n" }
	viaPlugin := func(backend string) string { return `{"rtk_hook":{"backend":"` + backend + `"},` + terminal[1:] }
	for name, c := range map[string]struct {
		profile, user string
		env           m
		payload, want string
	}{
		"local by default":        {"", "", nil, terminal, "checked"},
		"docker is not":           {docker, "", nil, terminal, "none"},
		"process says local":      {docker, "", m{"TERMINAL_ENV": "local"}, terminal, "none"},
		"process says docker":     {"terminal: {backend: local}", "", m{"TERMINAL_ENV": "docker"}, terminal, "checked"},
		"list":                    {docker + ours("backends: [local, docker]"), "", nil, terminal, "checked"},
		"comma string":            {docker + ours(`backends: "local, Docker"`), "", nil, terminal, "checked"},
		"list in a string":        {docker + ours(`backends: '["local","docker"]'`), "", nil, terminal, "checked"},
		"all":                     {docker + ours("backends: ALL"), "", nil, terminal, "checked"},
		"empty list":              {ours("backends: []"), "", nil, terminal, "none"},
		"null is unset":           {ours("backends: null"), "", nil, terminal, "checked"},
		"unknown, even with all":  {"terminal: {backend: '${X}'}\n" + ours("backends: all"), "", nil, terminal, "none"},
		"legacy settings":         {docker + "plugins: {entries: {rtk-rewrite-docker: {settings: {backends: all}}}}", "", nil, terminal, "checked"},
		"ours over legacy":        {docker + "plugins: {entries: {rtk-rewrite-docker: {settings: {backends: all}}, rtk-hook: {settings: {backends: local}}}}", "", nil, terminal, "none"},
		"user file":               {docker, "\ufeffVersion: 1\r\nBACKENDS:\r\n- Docker\r\n", nil, terminal, "checked"},
		"profile over user file":  {docker + ours("backends: local"), "backends: all", nil, terminal, "none"},
		"environment over both":   {docker + ours("backends: local"), "", m{"RTK_HOOK_BACKENDS": "docker"}, terminal, "checked"},
		"plugin knows better":     {"", "", nil, viaPlugin("docker"), "none"},
		"plugin says local":       {docker, "", m{"TERMINAL_ENV": "docker"}, viaPlugin("local"), "checked"},
		"plugin does not know":    {ours("backends: all"), "", nil, viaPlugin(""), "none"},
		"remote is not local":     {"", "", nil, remote, "none"},
		"remote is ssh":           {ours("backends: ssh"), "", nil, remote, "checked"},
		"one target":              {ours("backends: ['ssh:Dev']"), "", nil, remote, "checked"},
		"another target":          {ours("backends: ['ssh:prod']"), "", nil, remote, "none"},
		"a target is not backend": {"terminal: {backend: ssh}\n" + ours("backends: ['ssh:dev']"), "", nil, terminal, "none"},
		"fallback always":         {ours("fallback: Always"), "", nil, terminal, "checked"},
		"fallback never":          {docker + ours("backends: all, fallback: never"), "", nil, terminal, "plain"},
		"bypass, even with 0":     {"", "", m{"RTK_CODEX_BYPASS": "0"}, terminal, "none"},
	} {
		t.Run(name, func(t *testing.T) {
			home := hooktest.NewHome(t)
			home.Write(".hermes/config.yaml", c.profile)
			home.Write(".config/rtk-hook/config.yaml", c.user)
			for name, value := range c.env {
				home.Env[name] = value
			}
			got := reply(t, home, hook.Hermes, c.payload)
			if form(got) != c.want {
				t.Errorf("got %q, want %s", got, c.want)
			}
			if c.want == "none" && home.Read("args") != "" {
				t.Error("rtk was asked")
			}
		})
	}
}

func TestProfilesAndSettingsAreReadOnEachCall(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Env["TERMINAL_ENV"] = "local"
	home.Write(".hermes/profiles/here/config.yaml", "terminal: {backend: local}")
	home.Write(".hermes/profiles/box/.env", "TERMINAL_ENV=docker")
	var got []string
	for i, profile := range []string{"here", "box", "here", "box"} {
		if i == 3 {
			home.Write(".config/rtk-hook/config.yaml", "backends: all")
		}
		home.Env["HERMES_HOME"] = home.Path(".hermes/profiles/" + profile)
		got = append(got, form(reply(t, home, hook.Hermes, `{"tool_name":"terminal","tool_input":{"command":"git status"}}`)))
	}
	if want := "checked none checked checked"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// A real rtk is asked by neither the fuzzer nor its seeds.
func FuzzReply(f *testing.F) {
	f.Add(`{"tool_name":"terminal","tool_input":{"command":"env -u X timeout 5 sh -c 'ls \"$a\"' <<E\n$(x)\nE"},"rtk_hook":{"backend":"local"}}`)
	f.Add(`{"tool_name":"Bash","cwd":"/","tool_input":{"command":"git -C x status && export A=1","n":1e999}}`)
	f.Add(`{"tool_name":"a.exec_command","tool_input":{"cmd":"bash -lc 'head -5 f'"}}`)
	f.Add(`{"toolName":"bash","toolArgs":"{\"command\":\"cd a && wc 'b' 2>&1\"}"}`)
	home := hooktest.NewHome(f)
	home.Program("bin/rtk", "echo rtk ls; exit 3")
	f.Fuzz(func(t *testing.T, payload string) {
		for _, agent := range []hook.Agent{hook.Hermes, hook.Claude, hook.Codex, hook.Gemini, hook.Copilot, hook.OpenCode} {
			out, err := hook.Hook{Agent: agent, Getenv: home.Getenv}.Reply(t.Context(), strings.NewReader(payload))
			if out != nil && (err != nil || !json.Valid(out) || !json.Valid([]byte(strings.TrimSpace(strings.TrimPrefix(payload, "\ufeff"))))) {
				t.Errorf("%s: the reply %q, with the error %v", agent, out, err)
			}
			if agent == hook.Claude && strings.Contains(string(out), `"permissionDecision":"allow"`) &&
				strings.Contains(gjson.Get(payload, "tool_input.command").Str, "$") {
				t.Errorf("allowed a command that expands something: %s", out)
			}
		}
	})
}

// A long config is read through a cache, which must hold all that the hook reads.
func TestLongHermesConfig(t *testing.T) {
	home := hooktest.NewHome(t)
	for config, want := range map[string]string{
		"terminal: {backend: local}":                                           "modify",
		"terminal: {backend: docker}":                                          "",
		"terminal: {env_type: modal}":                                          "",
		"terminal: docker":                                                     "",
		"approvals: {deny: ['git*']}":                                          "",
		"command_allowlist: [git status]":                                      "",
		"plugins: {entries: {rtk-hook: {settings: {backends: []}}}}":           "",
		"plugins: {entries: {rtk-rewrite-docker: {settings: {backends: []}}}}": "",
	} {
		home.Write(".hermes/config.yaml", config+strings.Repeat("\n# and much else", 500))
		for range 2 {
			got := reply(t, home, hook.Hermes, `{"tool_name":"terminal","tool_input":{"command":"git status"}}`)
			if !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s: got %q, want %q", config, got, want)
			}
		}
	}
	if files := home.Files(".cache"); len(files) != 2 { // the other holds rtk's version
		t.Errorf("the cache holds %v", files)
	}
}
