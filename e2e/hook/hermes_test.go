//go:build e2e

package hook_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// A call is a request to testdata/drive_hermes.py.
type call struct {
	Do     string         `json:"do"`
	Args   map[string]any `json:"args"`
	Tool   string         `json:"tool,omitempty"`
	Home   string         `json:"home,omitempty"`
	Answer string         `json:"answer,omitempty"`
}

func do(what, command string) call { return call{Do: what, Args: map[string]any{"command": command}} }

// hermes makes the calls in one process of the real Hermes.
func hermes(t *testing.T, home *hooktest.Home, calls ...call) []gjson.Result {
	t.Helper()
	home.Env["TIRITH_BIN"] = rig.Tool(t, "npm/node_modules/@sheeki03/tirith-linux-x64/bin/tirith")
	driver, err := filepath.Abs("testdata/drive_hermes.py")
	must(t, err)
	input, err := json.Marshal(calls)
	must(t, err)
	if r := run(t, home, string(input), rig.Tool(t, "hermes/bin/python"), driver, home.Path("results")); r.Exit != 0 {
		t.Fatalf("%+v", r)
	}
	return gjson.Parse(home.Read("results")).Array()
}

// runbox is not installed: its calls go through Hermes, and their commands run as it runs them.
func TestRunboxInTheRealHermes(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	home.Env["RTK_HOOK_FALLBACK"], home.Env["RTK_HOOK_POLICY"] = "never", "standard"
	home.Write(".hermes/config.yaml", "terminal:\n  backend: local\n")
	home.Write(".hermes/profiles/off/config.yaml", "terminal:\n  backend: local\n")
	succeed(t, home, "rtk-hook", "install", "hermes", "--backends", "runbox")
	box := func(profile, action string) call {
		return call{Do: "hooks", Tool: "runbox", Home: home.Path(profile), Args: map[string]any{"action": action, "command": "ls"}}
	}
	got := hermes(t, home, box(".hermes", "run"), box(".hermes", "test"), box(".hermes/profiles/off", "run"))
	if got[1].Get("replies.#").Int()+got[2].Get("replies.#").Int() > 0 {
		t.Errorf("another action, or a profile that has not opted in, got a reply: %s", got[1:])
	}
	for path, want := range map[string]string{home.Env["PATH"]: "a.txt  6B\n", "/usr/bin:/bin": "a.txt\n"} {
		if out := succeed(t, home, "PATH="+path, "sh", "-c", got[0].Get("args.command").Str); out != want {
			t.Errorf("with PATH=%s, %s printed %q, want %q", path, got[0].Raw, out, want)
		}
	}
}

func TestPluginInTheRealHermes(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	home.Write(".hermes/config.yaml", "# mine\nterminal:\n  backend: local\n")
	home.Write(".hermes/profiles/off/config.yaml", "plugins: {entries: {rtk-rewrite-docker: {settings: {backends: []}}}}\n")
	home.Write(".profile", "PATH=$HOME/bin:$PATH\n")
	home.Env["RTK_HOOK_POLICY"] = "standard"
	succeed(t, home, "rtk-hook", "install", "hermes", "--backends", "local,ssh:dev", "--skill")

	full := call{Do: "hooks", Args: map[string]any{"command": "ls", "timeout": 5, "workdir": "/x"}}
	in := func(profile string) call {
		c := do("hooks", "ls")
		c.Home = home.Path(profile)
		return c
	}
	remote := func(target, command string) call {
		return call{Do: "hooks", Tool: "terminal_remote", Args: map[string]any{"command": command, "target": target}}
	}
	rewrite := ask(t, home, "hermes", "ls").Get("args.command").Raw
	modify := `[{"action":"modify","args":{"command":` + rewrite + `}}]`
	steps := []struct {
		call       call
		path, want string
	}{
		{do("tool", "ls"), "output", "a.txt  6B"},
		{do("tool", "RTK_DISABLED=1 ls"), "output", "a.txt"},
		{full, "args", `{"command":` + rewrite + `,"timeout":5,"workdir":"/x"}`},
		{in(".hermes/profiles/off"), "replies", "[]"},
		{in(".hermes"), "replies", modify},
		{remote("dev", "ls"), "replies.#", "1"},
		{remote("prod", "ls"), "replies", "[]"},
		{remote("dev", "ls &"), "replies", "[]"}, // Hermes refuses this one, and must still see why
		{call{Do: "hooks", Args: map[string]any{"command": 7}}, "replies", "[]"},
		{call{Do: "learn_modify"}, "", ""},
		{full, "[replies,args.command]", "[" + modify + `,"ls"]`},
		{call{Do: "lose_backend"}, "", ""},
		{full, "replies", "[]"},
	}
	var calls []call
	for _, step := range steps {
		calls = append(calls, step.call)
	}
	for i, got := range hermes(t, home, calls...) {
		if step := steps[i]; step.path != "" && got.Get(step.path+"|@ugly").String() != step.want {
			t.Errorf("%+v: want %s to be %s in %s", step.call, step.path, step.want, got.Raw)
		}
	}

	for _, broken := range []string{"exit 2", "echo '[1]'", `echo '{"action":"modify"}'`} {
		program := home.Program("broken", broken)
		home.Write(".hermes/plugins/rtk-hook/hook.json", `{"version":1,"command":["`+program+`"]}`)
		script := "import runpy; print(runpy.run_path('../.hermes/plugins/rtk-hook/__init__.py')['pre_tool_call']('terminal', {'command': 'ls'}))"
		if out := succeed(t, home, "python3", "-c", script); out != "None\n" {
			t.Errorf("with a hook that does %q: %s", broken, out)
		}
	}
	succeed(t, home, "rtk-hook", "uninstall", "hermes")
	if files := home.Files(".hermes/plugins"); len(files) > 0 || home.Read(".hermes/config.yaml") != "# mine\nterminal:\n  backend: local\n" {
		t.Errorf("uninstall left %d files and this config:\n%s", len(files), home.Read(".hermes/config.yaml"))
	}
}

// The user's plugin is loaded after ours, so it would see only our rewrite.
func TestAnotherPluginOfHermesKeepsItsWord(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	home.Env["RTK_HOOK_POLICY"] = "standard"
	home.Write(".hermes/config.yaml", "plugins:\n  enabled: [zz]\n")
	home.Write(".hermes/plugins/zz/plugin.yaml", "name: zz\nversion: 1.0.0\n")
	home.Write(".hermes/plugins/zz/__init__.py", `def register(ctx):
    refusal = {"action": "block", "message": "not that file"}
    ctx.register_hook("pre_tool_call", lambda args, **_: refusal if args["command"].startswith("wc a.txt") else None)
`)
	without := hermes(t, home, do("tool", "wc a.txt"))[0]
	succeed(t, home, "rtk-hook", "install", "hermes")
	if with := hermes(t, home, do("tool", "wc a.txt"))[0]; !strings.Contains(without.Raw, "not that file") || with.Raw != without.Raw {
		t.Errorf("got %s without the hook, and %s with it", without.Raw, with.Raw)
	}
}

// Hermes 0.19.0 runs a shell hook but ignores its `modify`, so the reply is
// taken from the hook's output. Its guards then judge both commands.
func TestShellHookChangesNoVerdictOfHermes(t *testing.T) {
	t.Parallel()
	home := newHome(t)
	rig.Offline(t)
	home.Write(".hermes/config.yaml", "terminal: {backend: docker}\n")
	home.Env["TERMINAL_ENV"] = "local"
	succeed(t, home, "rtk-hook", "install", "hermes", "--shell-hook", "--backends", "docker")

	commands := []string{
		"git status", "cd /tmp && ls -la # look", `rg -n "it's" . || true`, "wc .env", "wc /etc/hosts", "npx jest",
		"pytest -q", "ls\nwc -l a.txt", "make &", "ls; find . -name '*.o' -delete", "ls; rm -r x", "ls; reboot", "ls; python -c 1",
	}
	leftAlone := []string{"wc /etc/hosts && cp a b", "rg --pre sh x", "rm a; ls; echo a | xargs wc"}
	calls := []call{do("shell_hook", "ls"), do("guards", `if [ "$(rtk --version)" = x ]; then ls; fi`)}
	ordinary := len(commands)
	commands = append(commands, "git status", "cd /tmp && git status 2>&1")
	for i, command := range commands {
		home.Env["RTK_HOOK_POLICY"] = "standard"
		if i >= ordinary {
			home.Env["RTK_HOOK_POLICY"] = "faithful" // Its rewrite has a content check.
		}
		rewrite := ask(t, home, "hermes", command).Get("args.command").Str
		if !strings.Contains(rewrite, "rtk --version") {
			t.Fatalf("%q became %q", command, rewrite)
		}
		calls = append(calls, do("guards", command), do("guards", rewrite))
	}
	home.Env["RTK_HOOK_POLICY"] = "standard"
	for _, command := range leftAlone {
		if reply := ask(t, home, "hermes", command); reply.Exists() {
			t.Errorf("%q got the reply %s", command, reply)
		}
	}

	results := hermes(t, home, calls...)
	if got := results[0]; !got.Get("matches").Bool() || !strings.Contains(got.Get("stdout").Str, `rtk ls\nelse\nls\nfi`) {
		t.Errorf("the installed shell hook gave %s", got.Raw)
	}
	if results[1].Get("tirith").Str == "allow" {
		t.Error("tirith passed the form that it is known to stop, so it is not running")
	}
	for i, command := range commands {
		if original, rewrite := results[2+2*i].Raw, results[3+2*i].Raw; original != rewrite {
			t.Errorf("%q: %s became %s", command, original, rewrite)
		}
	}
}
