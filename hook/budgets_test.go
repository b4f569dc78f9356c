package hook_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

type object = map[string]any

func encode(parts ...object) string {
	all := object{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	data, _ := json.Marshal(all)
	return string(data)
}

func result(command string, response any, more ...object) string {
	return encode(append([]object{{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": object{"command": command}, "tool_response": response}}, more...)...)
}

// codexResult is Codex's payload for a command that exited with code 5, as its transcript says.
func codexResult(home *hooktest.Home, command string, response any, more ...object) string {
	ids := object{"tool_use_id": "u"}
	for _, part := range more {
		maps.Copy(ids, part)
	}
	item := object{"type": "CommandExecution", "id": ids["tool_use_id"], "exit_code": 5}
	ids["transcript_path"] = home.Write("transcript.jsonl", encode(object{"payload": object{"item": item}})+"\n")
	return result(command, response, ids)
}

const codexHeader = "Process exited with code 5\nOutput:\n"

// budgetedHome is a home in which the budgets are on.
func budgetedHome(t *testing.T) *hooktest.Home {
	home := hooktest.NewHome(t)
	home.Env["RTK_HOOK_BUDGETS"] = "true"
	return home
}

// summarize returns what Codex would show after the exit status in place of a result, or "".
func summarize(t *testing.T, home *hooktest.Home, command string, response any, more ...object) string {
	t.Helper()
	return strings.TrimPrefix(gjson.Get(reply(t, home, hook.Codex, codexResult(home, command, response, more...)), "stopReason").Str, codexHeader)
}

func field(summary, key string) string {
	_, rest, _ := strings.Cut(summary, "\n"+key+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func bytesOf(n int) string { return strings.Repeat("x", n) }

func TestBudgets(t *testing.T) {
	for _, c := range []struct{ env, command, text, reason string }{
		{"", "ls", bytesOf(5120), ""},
		{"", "ls", bytesOf(5121), "human-facing output exceeded 5120 bytes"},
		{"", "./tool", bytesOf(12288), ""},
		{"", "./tool", bytesOf(12289), "exceeded 12288 bytes"},
		{"", "./tool", strings.Repeat("a line of text\n", 300), ""},
		{"", "./tool", strings.Repeat("a line of text\n", 301), "exceeded 300 lines"},
		{"", "./tool", strings.Repeat("\n", 400), ""}, // a summary would be longer
		{"RTK_CODEX_HUMAN_OUTPUT_BYTES=1", "ls", bytesOf(3000), "exceeded 1024 bytes"},
		{"RTK_CODEX_HUMAN_OUTPUT_BYTES=lots", "ls", bytesOf(6000), "exceeded 5120 bytes"},
		{"RTK_CODEX_VISIBLE_OUTPUT_BYTES=99999999999999999999", "./tool", bytesOf(2 << 20), "exceeded 1048576 bytes"},
		{"RTK_CODEX_VISIBLE_OUTPUT_LINES=-1", "./tool", strings.Repeat(bytesOf(99)+"\n", 30), "exceeded 20 lines"},
		{"RTK_CODEX_BYPASS=1", "ls", bytesOf(20000), ""},
		{"RTK_HOOK_EXCLUDE=ls", "ls", bytesOf(20000), ""},
		{"RTK_DISABLED=off", "ls", bytesOf(20000), "exceeded"},
		{"RTK_HOOK_BUDGETS=false", "ls", bytesOf(20000), ""},
		{"", "bash -lc 'env RTK_CODEX_BYPASS=1 ls'", bytesOf(20000), ""},
		{"", "rtk-hook artifacts show 12ab --lines 1:500", bytesOf(20000), ""},
	} {
		home := budgetedHome(t)
		name, value, _ := strings.Cut(c.env, "=")
		home.Env[name] = value
		got := summarize(t, home, c.command, c.text)
		if !strings.Contains(field(got, "reason"), c.reason) || (got == "") != (c.reason == "") || len(got) >= len(c.text) {
			t.Errorf("%s %s, %d bytes: got %.200q, want %q", c.env, c.command, len(c.text), got, c.reason)
		}
		if files := home.Files(".local"); len(files) != min(1, len(got)) {
			t.Errorf("%s %s, %d bytes: %d files are saved", c.env, c.command, len(c.text), len(files))
		}
	}
}

func TestASummaryShowsWholeLines(t *testing.T) {
	for width := 5; width < 12; width++ {
		line := bytesOf(width-1) + "\n"
		_, excerpt, found := strings.Cut(summarize(t, budgetedHome(t), "./tool", strings.Repeat(line, 4000)), "--- head ---\n")
		if !found {
			t.Fatal("the summary has no excerpt")
		}
		for got := range strings.Lines(excerpt) {
			if got != line && !strings.HasPrefix(got, "--- ") {
				t.Errorf("the line %q became %q", line, got)
			}
		}
	}
}

func TestSummary(t *testing.T) {
	home := budgetedHome(t)
	text := "first\n" + strings.Repeat("日本語😀", 3000) + "\nlast\n"
	got := summarize(t, home, "go test\n"+strings.Repeat("é", 900), text, object{"session_id": "s", "turn_id": 7, "tool_use_id": "u"})
	saved, err := os.ReadFile(field(got, "artifact"))
	if err != nil || string(saved) != text || field(got, "sha256") != fmt.Sprintf("%x", sha256.Sum256(saved)) {
		t.Fatalf("%v:\n%s", err, got)
	}
	head, tail, _ := strings.Cut(got[strings.Index(got, "--- head ---\n")+13:], "\n--- "+field(got, "hidden_bytes")+" bytes omitted ---\n--- tail ---\n")
	if !utf8.ValidString(got) || !strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) || len(head) < 4093 || len(head) > 4096 || len(tail) < 2045 || len(tail) > 2048 {
		t.Errorf("the excerpt has %d and %d bytes:\n%s", len(head), len(tail), got)
	}
	for key, want := range map[string]any{
		"tool": "Bash", "original_bytes": len(text), "original_lines": 3, "excerpt": "default", "hidden_range": "2:2",
		"visible_excerpt_bytes": len(head + tail), "hidden_bytes": len(text) - len(head+tail),
	} {
		if field(got, key) != fmt.Sprint(want) {
			t.Errorf("%s is %q, want %v", key, field(got, key), want)
		}
	}
	if !strings.HasPrefix(got, "[rtk-output-guard: output compacted]\n") || len(field(got, "command")) > 512 || !strings.Contains(field(got, "artifact"), "/artifacts/s/7/") {
		t.Errorf("%.1500s", got)
	}
	home.Env["RTK_CODEX_HUMAN_OUTPUT_BYTES"] = "1024"
	for size, want := range map[int]string{6000: "small", 2000: "none"} {
		if got := field(summarize(t, home, "ls", bytesOf(size)), "excerpt"); got != want {
			t.Errorf("%d bytes have the excerpt %q, want %q", size, got, want)
		}
	}
	for command, want := range map[string]string{
		"ls | wc": "shell-control-or-pipeline", "ls 'a": "unparseable", "sudo docker logs x": "container-log-or-dump", "podman ps": "container-control",
		"ssh box ls": "ssh-remote-output", "jq . f": "structured-json", "sh -c 'rg x'": "search-output", "rtk git log": "git-output",
		"npm test": "build-or-test-output", "tree": "human-facing-output", "gh pr list --json x": "machine-readable-output", "/bin/seq 9": "seq",
	} {
		if got := field(summarize(t, home, command, bytesOf(20000)), "class"); got != want {
			t.Errorf("%s is %q, want %q", command, got, want)
		}
	}
}

func TestTurnBudget(t *testing.T) {
	home := budgetedHome(t)
	standing := func(calls int, ids object) int {
		var wg sync.WaitGroup
		var n atomic.Int32
		payload := codexResult(home, "./tool", bytesOf(4096), ids)
		for range calls {
			wg.Go(func() {
				out, err := hook.Hook{Agent: hook.Codex, Getenv: home.Getenv}.Reply(t.Context(), strings.NewReader(payload))
				if out == nil && err == nil {
					n.Add(1)
				}
			})
		}
		wg.Wait()
		return int(n.Load())
	}
	for _, ids := range []object{{"session_id": "a-b", "turn_id": "c"}, {"session_id": "a", "turn_id": "b-c"}, {"session_id": "a", "prompt_id": "d"}} {
		if n := standing(20, ids); n != 8 {
			t.Errorf("%v: %d of 20 parallel outputs of 4 KiB stand, want 8", ids, n)
		}
	}
	if n := standing(20, object{"session_id": "a"}); n != 20 {
		t.Errorf("with no turn id, %d of 20 stand", n)
	}
	late := object{"session_id": "a", "turn_id": "b-c"}
	if summarize(t, home, "./tool", bytesOf(4000), late)+summarize(t, home, "cd src && sed -n 1,99p a.go", bytesOf(5000), late) != "" {
		t.Error("late in a turn, a short output or a file was cut")
	}
	home.Env["RTK_CODEX_AGGREGATE_VISIBLE_OUTPUT_BYTES"] = "0"
	if n := standing(2, object{"session_id": "a", "turn_id": "b-c"}); n != 2 {
		t.Errorf("with the budget off, %d of 2 stand", n)
	}
}

func TestStateIsPrivateConfinedAndPruned(t *testing.T) {
	home := budgetedHome(t)
	home.Env["RTK_CODEX_ARTIFACT_DIR"], home.Env["RTK_CODEX_BUDGET_DIR"] = "~/state/a", home.Path("state/b")
	for _, id := range []string{"..", "../../x", "/etc/x", ".", "a\x00b", strings.Repeat("é", 500)} {
		path := field(summarize(t, home, "ls", bytesOf(20000), object{"session_id": id, "turn_id": id, "tool_use_id": id}), "artifact")
		if rel, err := filepath.Rel(home.Path("state/a"), path); err != nil || !filepath.IsLocal(rel) || strings.Count(rel, "/") != 2 {
			t.Errorf("the id %q led to %q", id, path)
		}
	}
	old := time.Now().Add(-8 * 24 * time.Hour)
	err := filepath.WalkDir(home.Path("state"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
		return os.Chtimes(path, old, old)
	})
	if err := os.Chtimes(home.Write("state/a/mine.txt", "keep"), old, old); err != nil {
		t.Fatal(err)
	}
	summarize(t, home, "ls", bytesOf(20000), object{"turn_id": "new"})
	if files := home.Files("state"); err != nil || len(files) != 3 || files["state/a/mine.txt"] != "keep" {
		t.Errorf("after a week there are %d files, want a stranger's, an artifact and a count (%v)", len(files), err)
	}
	home.Env["RTK_HOOK_ARTIFACT_MAX_MIB"] = "1"
	summarize(t, home, "ls", bytesOf(600<<10))
	path := field(summarize(t, home, "ls", bytesOf(2<<20)), "artifact")
	if _, err := os.Stat(path); err != nil || len(home.Files("state/a")) != 2 {
		t.Errorf("over the size limit, only the newest should stay: %v", err)
	}

	home.Env["RTK_CODEX_ARTIFACT_DIR"] = home.Path("state/a/mine.txt")
	out, err := hook.Hook{Agent: hook.Codex, Getenv: home.Getenv}.Reply(t.Context(), strings.NewReader(codexResult(home, "ls", bytesOf(20000))))
	if out != nil || err == nil {
		t.Errorf("when saving fails: %s, %v", out, err)
	}
}

func TestStreamsAndParallelCalls(t *testing.T) {
	home, big := budgetedHome(t), bytesOf(6000)
	poll := func(id int) object { return object{"tool_name": "write_stdin", "tool_input": object{"session_id": id}} }
	parallel := func(a, b string) object {
		return object{"tool_name": "multi_tool_use.parallel", "tool_input": object{"tool_uses": []object{{"parameters": object{"cmd": a}}, {"parameters": object{"cmd": b}}}}}
	}
	summarize(t, home, "RTK_DISABLED=1 make", "Process running with session ID 41\n")
	for i, c := range []struct {
		payload   object
		compacted bool
	}{
		{poll(41), false}, {poll(42), true},
		{parallel("RTK_DISABLED=1 a", "RTK_DISABLED=1 b"), false}, {parallel("RTK_DISABLED=1 a", "b"), true},
		{object{"tool_target_is_remote": true}, false}, {object{"tool_name": "apply_patch"}, false}, {object{"tool_response": []string{big}}, false},
	} {
		if got := summarize(t, home, "ls", big, c.payload); (got != "") != c.compacted {
			t.Errorf("case %d: got %.80q", i, got)
		}
	}
}

func TestBudgetsForClaudeAndHermes(t *testing.T) {
	home, big := hooktest.NewHome(t), bytesOf(20000)
	claude := func(response object) gjson.Result {
		return gjson.Get(reply(t, home, hook.Claude, result("ls", response)), "hookSpecificOutput.updatedToolOutput")
	}
	hermes := func(event, backend string) gjson.Result {
		return gjson.Parse(reply(t, home, hook.Hermes, result("ls", big, object{"hook_event_name": event, "tool_name": "terminal", "rtk_hook": object{"backend": backend}})))
	}
	if claude(object{"stdout": big}).Exists() || hermes("transform_tool_result", "local").Exists() || hermes("pre_tool_call", "local").Get("rtk_hook").Exists() {
		t.Error("budgets are on by default")
	}
	home.Write(".config/rtk-hook/config.yaml", "budgets: Yes\nbackends: all")
	got := claude(object{"stdout": big, "stderr": "warning", "interrupted": false})
	if field(got.Get("stdout").Str, "original_bytes") != "20000" || got.Get("[stderr,interrupted]").Raw != `["warning",false]` {
		t.Errorf("claude: %.900s", got.Raw)
	}
	if got = claude(object{"stdout": "a", "stderr": big}); field(got.Get("stdout").Str, "original_bytes") != "20002" || got.Get("stderr").Raw != `""` {
		t.Errorf("claude, a long stderr: %.900s", got.Raw)
	}
	if claude(object{"stdout": big, "isImage": true}).Exists() {
		t.Error("an image was compacted")
	}
	for backend, want := range map[string]bool{"local": true, "docker": false, "": false} {
		if hermes("transform_tool_result", backend).Get("output").Exists() != want || hermes("pre_tool_call", backend).Get("rtk_hook.budgets").Bool() != want {
			t.Errorf("hermes on %q: want compaction to be %t", backend, want)
		}
	}
}

func TestSelectsTheOutputLimiter(t *testing.T) {
	home := budgetedHome(t)
	program := home.Program("bin/rtk-hook", "")
	home.Env["RTK_BIN"] = "/no/rtk"
	home.Write("work/.git/HEAD", "")
	home.Write(".codex/rules/a.rules", `prefix_rule(pattern = ["cat", "ruled.log"])`)
	guarded := func(agent hook.Agent, command string) string {
		d, _ := decide(t, home, agent, command) // the others end at the missing rtk
		return d.Command
	}
	for _, command := range []string{
		"rg x | head", "git log -p | tail -5", "find . |& sed -n 1,9p", "LC_ALL=C timeout 5 grep 'a|b' f | sort | head", "./dump a.JSONL | head",
		"head -1 big.json", "tail app.log.1", "sed -ne 3p a.ndjson", "cat ../out.go | head", "cat /etc/a.conf | head", "cat a.txt | head",
		"codex debug prompt-input", "codex debug prompt-input | rg x",
	} {
		runsLimiter := func(c shell.Command) bool {
			return slices.Equal(c.Args(), []string{"guard", "--", command}) && c.Words[0].Text == program
		}
		for _, typed := range []string{command, shell.Join("bash", "-lc", command)} {
			got := guarded(hook.Codex, typed)
			if script, err := shell.Parse(got); err != nil || !script.Any(runsLimiter) {
				t.Errorf("%q became %q", typed, got)
			}
		}
	}
	for _, command := range []string{
		"rg x", "ls | head", "cat a.log", "cat a.log | wc", "head a.txt", "cat main.go | head -20", "nl -ba main.go | sed -n '5,9p'",
		"rg x | head > f", "rg x | head; ls", "rg x | head &", "rg $x | head", "rg x **/*.c | head", "(rg x | head)", "sudo cat a.log | head",
		"RTK_DISABLED=1 rg x | head", "git push | head", "cat ruled.log | head", "codex debug prompt-input | wc", "rtk-hook guard -- cat a.log | head",
	} {
		if got := guarded(hook.Codex, command); got != "" {
			t.Errorf("%q became %q", command, got)
		}
	}
	ephemeral := object{"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": object{"command": "rg x | head"}, "transcript_path": nil}
	if got := reply(t, home, hook.Codex, encode(ephemeral)); got != "" {
		t.Errorf("with --ephemeral, the reply is %s", got)
	}
	home.Write(".codex/hooks.json", `{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "redact"}]}]}}`)
	if got := guarded(hook.Codex, "rg x | head"); got != "" {
		t.Errorf("beside a hook that may redact the output, the command became %q", got)
	}
	home.Env["RTK_HOOK_BACKENDS"] = "all"
	home.Env["RTK_HOOK_BUDGETS"] = ""
	off := guarded(hook.Hermes, "rg x | head")
	home.Env["RTK_HOOK_BUDGETS"] = "on"
	local := guarded(hook.Hermes, "rg x | head")
	home.Write(".hermes/config.yaml", "terminal: {backend: docker}")
	if docker := guarded(hook.Hermes, "rg x | head"); off != "" || local == "" || docker != "" {
		t.Errorf("hermes: without budgets %q, local %q, docker %q", off, local, docker)
	}
}
