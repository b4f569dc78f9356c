package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

const (
	openCodePlugin = ".config/opencode/plugins/rtk-hook.js"
	codexTOML      = ".codex/config.toml"
)

// claudeHooks returns Claude Code's settings with one hook before a command for each line.
func claudeHooks(lines ...string) string {
	var groups []string
	for _, line := range lines {
		quoted, _ := json.Marshal(line)
		groups = append(groups, `{"matcher": "Bash", "hooks": [{"type": "command", "command": `+string(quoted)+`, "timeout": 3}]}`)
	}
	return `{"hooks": {"PreToolUse": [` + strings.Join(groups, ", ") + `]}}`
}

func linesOf(settings, event string) (lines []string) {
	for _, line := range gjson.Get(settings, "hooks."+event+".#.hooks.#.command|@flatten").Array() {
		lines = append(lines, line.Str)
	}
	return lines
}

func wantLines(t *testing.T, home *hooktest.Home, event string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, linesOf(home.Read(claudeConfig), event)); diff != "" {
		t.Errorf("%s hooks:\n%s", event, diff)
	}
}

func TestInstallKeepsTheUsersSpelling(t *testing.T) {
	for _, line := range []string{
		"rtk-hook claude",
		"~/bin/rtk-hook claude",
		`"$HOME"/bin/rtk-hook claude 2>/dev/null`,
		"NO_COLOR=1 rtk-hook claude",
		"env NO_COLOR=1 timeout 5 rtk-hook claude || true",
		"command -v rtk-hook >/dev/null && rtk-hook claude || true",
		"if command -v rtk-hook >/dev/null; then exec rtk-hook claude; fi",
		`sh -c 'rtk-hook claude'`,
		`"$(command -v rtk-hook)" claude`,
		`${RTK_HOOK:-rtk-hook} claude`,
	} {
		home := hooktest.NewHome(t)
		linkHook(t, home)
		home.Write(claudeConfig, claudeHooks(line, "/old/rtk-hook claude"))
		if r := expect(t, home, "install claude", 0); strings.Contains(r.stderr, "warning") {
			t.Errorf("%s: %s", line, r.stderr)
		}
		wantLines(t, home, "PreToolUse", line)
		wantLines(t, home, "PostToolUse", line)
		expect(t, home, "doctor", 0, "hook ok installed")

		expect(t, home, "install claude --policy standard", 0)
		wantLines(t, home, "PreToolUse", strings.Replace(line, " claude", " claude --policy standard", 1))
		expect(t, home, "uninstall claude", 0)
		if got := home.Read(claudeConfig); strings.Contains(got, "claude") {
			t.Errorf("uninstall left %s", got)
		}
	}
}

func TestInstallFindsAFileThatTheUserRenamed(t *testing.T) {
	for agent, file := range map[string]string{"copilot": ".copilot/hooks/rtk-hook.json", "opencode": openCodePlugin} {
		home := hooktest.NewHome(t)
		expect(t, home, "install "+agent, 0)
		renamed := strings.Replace(file, "rtk-hook", "mine", 1)
		if err := os.Rename(home.Path(file), home.Path(renamed)); err != nil {
			t.Fatal(err)
		}
		expect(t, home, "install "+agent, 0, "nothing to change")
		expect(t, home, "uninstall "+agent, 0, "removed "+home.Path(renamed))
	}
}

func TestInstallChangesItsOwnEntryInPlace(t *testing.T) {
	home := hooktest.NewHome(t)
	home.Write(claudeConfig, claudeHooks("/old/rtk-hook claude", "mine"))
	expect(t, home, "install claude --publish-guard", 0)
	first := gjson.Get(home.Read(claudeConfig), "hooks.PreToolUse.0.hooks.0")
	if line := first.Get("command").Str; strings.Contains(line, "/old/") || !strings.HasSuffix(line, "--publish-guard || exit 2") || first.Get("timeout").Int() != 3 {
		t.Errorf("the first hook is %s", first)
	}
}

func TestInstallLeavesTheUsersOwnCommandsAlone(t *testing.T) {
	for _, line := range []string{"audit-log; rtk-hook claude", "bash ~/wrapper"} {
		home := hooktest.NewHome(t)
		linkHook(t, home)
		home.Write("wrapper", "exec rtk-hook claude\n")
		home.Write(claudeConfig, claudeHooks(line))
		expect(t, home, "install claude", 0)
		wantLines(t, home, "PreToolUse", line)
		before := home.Files(".claude")
		expect(t, home, "install claude --publish-guard", exitFailed, "by hand")
		expect(t, home, "uninstall claude", exitFailed, "remove that call by hand")
		if diff := cmp.Diff(before, home.Files(".claude")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestInstallKeepsTheUsersSpellingInHermes(t *testing.T) {
	const config = "hooks:\n  pre_tool_call:\n    - {matcher: terminal, command: env A=1 rtk-hook hermes, timeout: 3}\n"
	home := hooktest.NewHome(t)
	home.Write(hermesConfig, config)
	expect(t, home, "install hermes --shell-hook", 0, "nothing to change")
	expect(t, home, "install hermes --shell-hook --policy standard", 0)
	if got := home.Read(hermesConfig); !strings.Contains(got, "env A=1 rtk-hook hermes --policy standard") || strings.Count(got, "timeout") != 1 {
		t.Error(got)
	}

	// The plugin takes over the spelling of the shell hook that it replaces.
	const saved = ".hermes/plugins/rtk-hook/hook.json"
	expect(t, home, "install hermes", 0)
	if got := home.Read(saved); !strings.Contains(got, `["env","A=1","rtk-hook","hermes","--policy","standard"]`) {
		t.Error(got)
	}
	home.Write(saved, `{"version": 1, "command": ["sh", "-c", "A=1 rtk-hook hermes"]}`)
	expect(t, home, "install hermes --budgets", 0)
	if got := home.Read(saved); !strings.Contains(got, `["sh","-c","A=1 rtk-hook hermes --budgets"]`) {
		t.Error(got)
	}
}

func TestInstallChoosesThePolicy(t *testing.T) {
	for _, agent := range []string{"claude", "codex", "copilot", "gemini", "hermes", "opencode"} {
		home := hooktest.NewHome(t)
		home.Write(".config/rtk-hook/config.yaml", "policy: conservative")
		expect(t, home, "install "+agent+" --policy Standard", 0)
		expect(t, home, "install "+agent, 0, "nothing to change")
		expect(t, home, "explain -- ls", 0, "agent "+agent, "policy standard")
		home.Env["RTK_HOOK_POLICY"] = "faithful"
		expect(t, home, "explain -- ls", 0, "policy faithful")
		delete(home.Env, "RTK_HOOK_POLICY")
		expect(t, home, "install "+agent+" --policy default", 0)
		expect(t, home, "explain -- ls", 0, "policy conservative")
		expect(t, home, "install "+agent+" --policy all", exitUsage, "faithful, standard")
	}

	const payload = `{"tool_name": "terminal", "tool_input": {"command": "go test ./..."}}`
	home := hooktest.NewHome(t)
	without := runIn(t, home, strings.NewReader(payload), "hermes")
	with := runIn(t, home, strings.NewReader(payload), "hermes", "--policy", "standard")
	if strings.Contains(without.stdout, "rtk go test") || !strings.Contains(with.stdout, "rtk go test") {
		t.Errorf("got %+v without the flag, and %+v with it", without, with)
	}
}

func TestInstallPrintsWhatItWouldAdd(t *testing.T) {
	for agent, file := range map[string]string{
		"claude": claudeConfig, "codex": codexConfig, "copilot": ".copilot/hooks/rtk-hook.json",
		"gemini": ".gemini/settings.json", "hermes": hermesConfig, "opencode": openCodePlugin,
	} {
		home := hooktest.NewHome(t)
		printed := expect(t, home, "install "+agent+" --print --policy standard", 0, "add this to "+home.Path(file)).stdout
		if _, err := os.Stat(home.Path(strings.Split(file, "/")[0])); err == nil {
			t.Errorf("%s: --print made a folder", agent)
		}
		expect(t, home, "install "+agent+" --policy standard", 0)
		if got := home.Read(file); got != printed {
			t.Errorf("%s: printed %q, but installed %q", agent, printed, got)
		}
	}
}

func TestInstallSaysWhatToAddToAReadOnlyFile(t *testing.T) {
	for file, text := range map[string]string{claudeConfig: "{}", hermesConfig: "a: 1\n"} {
		home := hooktest.NewHome(t)
		folder, _, _ := strings.Cut(file, "/")
		install := "install " + folder[1:] + " --skill"
		printed := expect(t, home, "install --print "+folder[1:], 0).stdout
		if err := os.Chmod(home.Write(file, text), 0o444); err != nil {
			t.Fatal(err)
		}
		if r := expect(t, home, install, exitFailed, "is read-only"); !strings.Contains(r.stderr, printed) {
			t.Errorf("want %s in %s", printed, r.stderr)
		}
		if diff := cmp.Diff(map[string]string{file: text}, home.Files(folder)); diff != "" {
			t.Error(diff)
		}

		// Following the advice completes the install.
		if err := os.Remove(home.Path(file)); err != nil || os.Chmod(home.Write(file, printed), 0o444) != nil {
			t.Fatal(err)
		}
		expect(t, home, install, 0)
		expect(t, home, "uninstall "+folder[1:], exitFailed, "Remove the entries for rtk-hook")
	}
}

func TestEditsToAPluginAreKept(t *testing.T) {
	for agent, file := range map[string]string{"opencode": openCodePlugin, "hermes": ".hermes/plugins/rtk-hook/__init__.py"} {
		home := hooktest.NewHome(t)
		expect(t, home, "install "+agent, 0)
		original := home.Read(file)
		home.Write(file, original+"first")
		if r := runIn(t, home, nil, "doctor"); !strings.Contains(r.stdout, "is edited") {
			t.Error(r.stdout)
		}
		expect(t, home, "install "+agent, 0, "which keeps your edits")
		home.Write(file, home.Read(file)+"second")
		expect(t, home, "uninstall "+agent, 0, "which keeps your edits")
		want := map[string]string{file + ".edited": original + "first", file + ".edited.2": original + "second"}
		if diff := cmp.Diff(want, home.Files(strings.Split(file, "/")[0])); diff != "" {
			t.Errorf("%s:\n%.2000s", agent, diff)
		}
	}
}

func TestInstallRefusesARepeatedKey(t *testing.T) {
	for _, text := range []string{"{\"hooks\": {},\n\"hooks\": {}}", "{\"hooks\": {\"PreToolUse\": [],\n\"PreToolUse\": []}}"} {
		home := hooktest.NewHome(t)
		home.Write(claudeConfig, text)
		expect(t, home, "install claude", exitFailed, "line 2 repeats the key")
		expect(t, home, "doctor", exitFinding, "line 2 repeats the key")
	}
	home := hooktest.NewHome(t)
	home.Write(claudeConfig, strings.TrimSuffix(claudeHooks("rtk-hook claude"), "}")+`, "hooks": {}}`)
	expect(t, home, "doctor", exitFinding, "hook off not installed")
}

func TestInstallRefusesWhereHooksAreOff(t *testing.T) {
	for file, text := range map[string]string{
		claudeConfig: `{"disableAllHooks": true}`, codexTOML: "features = { hooks = false }", ".gemini/settings.json": `{"hooksConfig": {"enabled": false}}`,
	} {
		home := hooktest.NewHome(t)
		home.Write(file, text)
		folder, _, _ := strings.Cut(file, "/")
		expect(t, home, "install "+folder[1:], exitFailed, home.Path(file)+" switches hooks off")
		if files := home.Files(folder); len(files) != 1 {
			t.Errorf("install left %v", files)
		}
	}
}

func TestCodexHooksInTOML(t *testing.T) {
	const theirs = "model = 'x' # mine\n\n[[hooks.PreToolUse]]\nmatcher = 'apply_patch'\n  [[hooks.PreToolUse.hooks]]\n  command = 'theirs'\n"
	for _, text := range []string{theirs, "\ufeff" + strings.ReplaceAll(theirs, "\n", "\r\n"), theirs + "[tui]\nnote = '''\n[[hooks.PreToolUse]]\n'''"} {
		if got := roundTrip(t, codexTOML, text, ""); strings.Count(got, " codex\"") != 2 {
			t.Errorf("%q became %q", text, got)
		}
	}

	home := hooktest.NewHome(t)
	home.Write(codexTOML, theirs)
	expect(t, home, "install codex", 0)
	const trusted = "\n[hooks.state.'a:pre_tool_use:1:0']\ntrusted_hash = 'x'\n" // Codex adds this.
	home.Write(codexTOML, home.Read(codexTOML)+trusted)
	expect(t, home, "install codex --publish-guard", 0)
	expect(t, home, "explain -- docker push me/app", 0, "blocks:")
	expect(t, home, "uninstall codex", 0)
	if got := home.Read(codexTOML); got != theirs+trusted || home.Read(codexConfig) != "" {
		t.Errorf("got %q", got)
	}

	home.Write(codexTOML, "hooks = { PreToolUse = [{ hooks = [{ command = 'theirs' }] }] }\n")
	expect(t, home, "install codex", exitFailed, "inline tables")
	home.Write(codexConfig, claudeHooks("/old/rtk-hook codex"))
	expect(t, home, "install codex", 0, "Codex warns at each start")
}

func TestInstallIntoYAMLWithOddLineBreaks(t *testing.T) {
	for _, lineBreak := range []string{"\r", "\u0085", "\u2028", "\u2029"} {
		for _, text := range []string{
			"a: \"one" + strings.Repeat(lineBreak, 4) + " two\"\nplugins:\n  enabled:\n    - a\n",
			"# one" + lineBreak + "b: 1" + lineBreak + "plugins:" + lineBreak + "  enabled: [a]" + lineBreak,
		} {
			roundTrip(t, hermesConfig, text, "--backends local")
		}
	}
}

func TestOtherHooksAreJudgedByWhatTheyRun(t *testing.T) {
	for _, c := range []struct {
		line, script string
		isRival      bool
	}{
		{"~/bin/tidy", "exec rtk hook claude", true},
		{"bash $CLAUDE_PROJECT_DIR/bin/tidy", `out=$("$RTK_BIN" rewrite "$cmd")`, true},
		{"python3 bin/tidy", `subprocess.run(["rtk", "rewrite", command])`, true},
		{"tidy", "$HOME/inner", true},
		{"TOKEN=s3cret rtk hook claude", "", true},
		{"tidy", "# rtk hook claude is too eager\nrtk gain", false},
		{"rtk-notify", "", false},
		{"rtk gain", "", false},
	} {
		home := hooktest.NewHome(t)
		home.Program("bin/tidy", c.script)
		home.Program("bin/rtk-notify", "echo done")
		home.Program("inner", "rtk hook claude")
		home.Write(claudeConfig, claudeHooks(c.line))
		if r := runIn(t, home, nil, "doctor"); strings.Contains(r.stdout, "another rtk hook") != c.isRival || strings.Contains(r.stdout, "s3cret") {
			t.Errorf("%+v:\n%s", c, r.stdout)
		}
	}
}

func TestNoEscapeReachesTheTerminal(t *testing.T) {
	const escape = "\x1b[2J"
	home := hooktest.NewHome(t)
	home.Env["CODEX_HOME"] = home.Path("codex" + escape)
	home.Write(claudeConfig, claudeHooks("rtk hook claude "+escape))
	home.Write(hermesConfig, "plugins: {enabled: [\"rtk-\\e[2J\"]}\nterminal: {backend: \"x\\e[2J\"}\n")
	home.Write(".gemini/settings.json", "{\n// "+escape+"\n}")
	home.Write(".config/rtk-hook/config.yaml", `"\e[2J": 1`)
	for _, args := range [][]string{
		{"install", "claude"}, {"install", "codex"}, {"install", "hermes"}, {"install", "gemini", "--dry-run"}, {"doctor"},
		{"explain", "--", "echo " + escape}, {"uninstall", "codex"}, {"install", "--" + escape}, {"claude", "--" + escape},
	} {
		r := runIn(t, home, strings.NewReader(""), args...)
		if out := r.stdout + r.stderr; strings.Contains(out, "\x1b") || !strings.Contains(out, `\x1b[2J`) {
			t.Errorf("%q printed %q", args, out)
		}
	}
}
