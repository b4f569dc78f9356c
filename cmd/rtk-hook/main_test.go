package main

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

type result struct {
	exit           int
	stdout, stderr string
}

// runIn runs the command in the home, with that environment and no other.
func runIn(t *testing.T, home *hooktest.Home, stdin io.Reader, args ...string) result {
	t.Helper()
	t.Chdir(home.Dir)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		t.Setenv(name, "")
	}
	for name, value := range home.Env {
		t.Setenv(name, value)
	}
	var stdout, stderr strings.Builder
	exit := run(args, stdin, &stdout, &stderr)
	return result{exit, stdout.String(), stderr.String()}
}

// expect runs a command line, and checks its exit code and that each text is in
// its output, where runs of spaces count as one.
func expect(t *testing.T, home *hooktest.Home, line string, exit int, texts ...string) result {
	t.Helper()
	r := runIn(t, home, nil, strings.Fields(line)...)
	output := strings.Join(strings.Fields(r.stdout+r.stderr), " ")
	if i := slices.IndexFunc(texts, func(s string) bool { return !strings.Contains(output, s) }); i >= 0 || r.exit != exit {
		t.Errorf("%s: want exit %d and %q; got exit %d:\n%s%s", line, exit, texts[max(i, 0):], r.exit, r.stdout, r.stderr)
	}
	return r
}

// linkHook puts the test binary on the home's PATH as rtk-hook, and returns that path.
func linkHook(t *testing.T, home *hooktest.Home) string {
	t.Helper()
	program, err := os.Executable()
	if err == nil {
		err = os.Symlink(program, home.Path("bin/rtk-hook"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return home.Path("bin/rtk-hook")
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("one\ntwo") }

func TestHooksAreNeverInTheWay(t *testing.T) {
	for agent, tool := range map[string]string{"hermes": "terminal", "claude": "Bash", "codex": "Bash"} {
		good := `{"tool_name":"` + tool + `","tool_input":{"command":"git status"}}`
		for name, c := range map[string]struct {
			payload, config, args, rtk, want string
		}{
			"empty":          {payload: " ", want: "empty"},
			"cut short":      {payload: good[:20], want: "not a hook's JSON"},
			"not an object":  {payload: "[1]", want: "not a hook's JSON"},
			"deep":           {payload: strings.Repeat("[", 1<<20), want: "not a hook's JSON"},
			"huge":           {payload: strings.Repeat(" ", 17<<20) + good, want: "over 16 MiB"},
			"broken config":  {config: "a: [", want: "config.yaml"},
			"bad setting":    {config: "policy: strict", want: "use one of: standard, conservative"},
			"bad backends":   {config: "backends: {local: true}", want: "must be a list"},
			"later version":  {config: "version: 2", want: "update rtk-hook"},
			"bad flag":       {args: "AGENT --bad", want: "unknown flag"},
			"bad flag first": {args: "--bad AGENT", want: "unknown flag"},
			"extra argument": {args: "AGENT x", want: "unexpected argument"},
			"no rtk":         {args: "AGENT --policy faithful", rtk: "/no/rtk", want: "not a program"},
			"panic":          {want: "one two"},
		} {
			t.Run(agent+"/"+name, func(t *testing.T) {
				home := hooktest.NewHome(t)
				home.Write(".config/rtk-hook/config.yaml", c.config)
				home.Env["RTK_BIN"] = c.rtk
				var stdin io.Reader = strings.NewReader(cmp.Or(c.payload, good))
				if name == "panic" {
					stdin = panicking{}
				}
				r := runIn(t, home, stdin, strings.Fields(strings.Replace(cmp.Or(c.args, agent), "AGENT", agent, 1))...)
				if r.exit != 0 || r.stdout != "" || strings.Count(r.stderr, "\n") != 1 || !strings.Contains(r.stderr, c.want) {
					t.Errorf("got %+v, want one line with %q", r, c.want)
				}
			})
		}
		if r := runIn(t, hooktest.NewHome(t), strings.NewReader(good), agent, "--policy=faithful"); !strings.Contains(r.stdout, "rtk git status") || r.stderr != "" {
			t.Errorf("%s, with nothing wrong: %+v", agent, r)
		}
	}
}

func TestUsage(t *testing.T) {
	home := hooktest.NewHome(t)
	for line, want := range map[string]string{
		"":                              "Commands:",
		"instal":                        "unknown command",
		"install":                       "name one of: hermes, claude, codex, gemini, copilot, opencode",
		"install cursor":                "is not one of",
		"install claude --backends all": "for hermes only",
		"install hermes --profile":      "needs a NAME",
		"install hermes --backends ,":   "names no backend",
		"install hermes --skill=maybe":  "takes no value",
		"doctor now":                    "unexpected argument",
		"explain":                       "name the command",
		"explain --agent x -- ls":       "unknown agent",
	} {
		if r := expect(t, home, line, exitUsage, want); r.stdout != "" {
			t.Errorf("%s: printed %q on stdout", line, r.stdout)
		}
	}
	expect(t, home, "--version", 0, "rtk-hook ")
	for _, cmd := range commands() {
		expect(t, home, "--help", 0, cmd.name+" "+cmd.summary)
		for _, f := range cmd.flags {
			expect(t, home, cmd.name+" -h", 0, "--"+f.name, f.help)
		}
	}
}

func TestExplain(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Write(".hermes/profiles/box/config.yaml", "terminal: {backend: docker}")
	expect(t, home, "explain -- git status", 0, "gate open", "leave alone no", "proposes: rtk git status", "rtk git status; else git status; fi")
	expect(t, home, "explain -- go test ./...", 0, "runs the original", "folding yes")
	expect(t, home, "explain -- cat a.txt", 0, "folding no: the line is not just a known test")
	expect(t, home, "explain --agent gemini -- go test", 0, "folding no: Gemini CLI")
	expect(t, home, "explain -- wc a|b", 0, "command wc 'a|b'", "runs the original")
	expect(t, home, "explain --profile box -- ls", 0, "the backend docker is not opted in", "runs the original")
	expect(t, home, "explain -- RTK_DISABLED=1 ls", 0, "it sets RTK_DISABLED")
	expect(t, home, "explain --agent codex -- git status", 0, "the conservative policy")
	expect(t, home, "explain --profile nope -- ls", exitFailed, "choose from: default, box")
	home.Env["RTK_HOOK_BACKENDS"] = "ssh:dev"
	expect(t, home, "explain --backend ssh:dev -- git status", 0, "unless the backend has rtk 0.50.0", "else git status fi")
	home.Env["RTK_HOOK_POLICY"] = "x"
	expect(t, home, "explain -- ls", 0, "trouble RTK_HOOK_POLICY", "runs the original")
}

// Each of these would slow down every command that an agent runs.
func TestLinksNoNetworkCode(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "mvdan.cc/sh") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for pkg := range strings.FieldsSeq(string(out)) {
		if pkg == "net/http" || strings.Contains(pkg, "go-containerregistry") {
			t.Errorf("rtk-hook links %s", pkg)
		}
	}
}
