//go:build e2e

package hook_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// A scriptedModel speaks the Responses API. It asks for each command in turn,
// and keeps the results that Codex sends back.
type scriptedModel struct {
	commands []string

	mu      sync.Mutex
	results []string
}

func (m *scriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || !strings.HasSuffix(r.URL.Path, "/responses") {
		http.NotFound(w, r)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.results = nil
	for _, output := range gjson.GetBytes(body, `input.#(type=="function_call_output")#.output`).Array() {
		m.results = append(m.results, output.String())
	}
	type object = map[string]any
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "done"}}}
	if n := len(m.results); n < len(m.commands) {
		arguments, _ := json.Marshal(object{"cmd": m.commands[n], "login": false, "yield_time_ms": 30000})
		item = object{"type": "function_call", "call_id": fmt.Sprint("call", n), "name": "exec_command", "arguments": string(arguments)}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []object{
		{"type": "response.created", "response": object{"id": "r"}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": "r"}},
	} {
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
	}
}

// codex has the real Codex CLI run the commands, and returns what the model saw.
func codex(t *testing.T, home *hooktest.Home, flags []string, commands ...string) []string {
	t.Helper()
	model := &scriptedModel{commands: commands}
	server := httptest.NewServer(model)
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
	r := run(t, home, "", append([]string{program, "exec", "go", "--skip-git-repo-check", "--ephemeral"}, flags...)...)
	model.mu.Lock()
	defer model.mu.Unlock()
	if r.Exit != 0 || len(model.results) != len(commands) {
		t.Fatalf("the model saw %q; codex: %+v", model.results, r)
	}
	return model.results
}

func TestTheRealCodex(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	offline(t)
	succeed(t, home, "rtk-hook", "install", "codex")
	const filtered = "a.txt  6B"

	if got := codex(t, home, nil, "ls")[0]; !strings.Contains(got, "a.txt") || strings.Contains(got, filtered) {
		t.Errorf("before the hook is trusted, ls gave %q", got)
	}

	home.Write(".codex/rules/default.rules", `
prefix_rule(pattern = ["wc"], decision = "forbidden", justification = "no wc")
prefix_rule(pattern = ["rtk", "read"], decision = "forbidden", justification = "no rtk read")`)
	cases := [][2]string{
		{"ls", filtered},
		{"RTK_CODEX_BYPASS=1 ls", "a.txt\n"},
		{"ls; true", "a.txt\n"},
		{"wc -l a.txt", "no wc"},     // a rewrite would slip past this rule
		{"cat a.txt", "no rtk read"}, // the reply's "allow" grants nothing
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
