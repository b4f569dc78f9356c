package agent

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // the plugin
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

var (
	//go:embed plugin/__init__.py
	pluginCode string
	//go:embed plugin/plugin.yaml
	pluginManifest string
)

// hermesBefore is the event before a tool runs.
const hermesBefore = "pre_tool_call"

type hermesAgent struct{}

type hermesEvent struct {
	toolEvent
	// Plugin is what our plugin adds. It is nil in a shell hook's payload.
	Plugin *struct{ Backend string } `json:"rtk_hook"`
}

func (hermesAgent) NewEvent() Event { return new(hermesEvent) }

func (hermesAgent) Block(reason string) any { return object{"action": "block", "message": reason} }

func (e *hermesEvent) Call() (Call, bool) {
	call := e.call("command", "workdir", "")
	switch {
	case e.Tool == "terminal_remote":
		call.Backend, call.Target = "ssh", e.Input.text("target")
	case e.Tool == hermes.Runbox && strings.TrimSpace(e.Input.text("action")) == "run":
		call.Backend = hermes.Runbox
	case e.Tool != "terminal":
		return call, false
	case e.Plugin != nil:
		call.Backend = cmp.Or(strings.TrimSpace(e.Plugin.Backend), Unknown)
	}
	return call, e.is(hermesBefore)
}

// Rewrite names the command alone, since Hermes merges it into the arguments.
func (*hermesEvent) Rewrite(command string, _ bool) any {
	return object{"action": "modify", "args": object{"command": command}}
}

// Ask works only through our plugin: some versions of Hermes drop this reply
// from a shell hook, and run the command. The key is new each time, so that an
// answer of "always" covers no later command.
func (e *hermesEvent) Ask(reason string) (any, bool) {
	key := sha256.Sum256(fmt.Append(nil, time.Now().UnixNano(), reason))
	return object{"action": "approve", "message": reason, "rule_key": fmt.Sprintf("rtk-hook:%x", key[:8])}, e.Plugin != nil
}

func (e *hermesEvent) RequestOutput(reply any) any {
	if e.Plugin == nil {
		return reply
	}
	request, ok := reply.(object)
	if !ok {
		request = object{}
	}
	request["rtk_hook"] = object{"budgets": true}
	return request
}

// Output takes only what our plugin sends: a shell hook cannot change a result.
func (e *hermesEvent) Output() (output.Output, bool) {
	isLocal := e.Plugin != nil && e.Plugin.Backend == hermes.Local
	return e.output(asText(e.Response), e.Input.text("command")), isLocal && e.Event == "transform_tool_result" && e.Tool == "terminal"
}

func (*hermesEvent) Replace(summary string) any {
	return object{"action": "replace", "output": summary}
}

// HermesRules lists where a profile's config has globs over commands. One on the
// allowlist would lose its exemption.
func HermesRules() []string { return []string{"approvals.deny", "command_allowlist"} }

func (hermesAgent) Judge(site Site, script *shell.Script) (Ruling, error) {
	check := func(rewrite *shell.Script) string { return hermesGlob(site, rewrite, "approvals.deny") }
	return Ruling{Keep: cmp.Or(hermesGlob(site, script, HermesRules()...), hermesGuard(site, script)), Check: check}, nil
}

func hermesGlob(site Site, script *shell.Script, keys ...string) string {
	for _, key := range keys {
		for _, glob := range site.Profile.Config(strings.Split(key, ".")...).Strings() {
			pattern := widen(strings.ToLower(glob))
			if slices.ContainsFunc(spellings(script), func(text string) bool { return wildcard(pattern, strings.ToLower(text)) }) {
				return fmt.Sprintf("%s has %q", key, glob)
			}
		}
	}
	return ""
}

// hermesGuard names a built-in check that a rewrite would slip past, or trip.
func hermesGuard(site Site, script *shell.Script) string {
	for _, c := range script.Commands {
		switch {
		case runsHelper(c):
			return "Hermes asks before " + c.Program() + " runs another program"
		case site.SelfCheck && len(script.Commands) > 1 && startsGuardPattern(c):
			return "Hermes's patterns for " + c.Program() + " could match across the self-check's two branches"
		case site.SelfCheck && startsServer(c):
			return "the self-check would hide a server from Hermes's check on foreground commands"
		}
	}
	return ""
}

// runsHelper finds options that Hermes sees only when rg is the first word.
func runsHelper(c shell.Command) bool {
	return c.Program() == "rg" && slices.ContainsFunc(c.Args(), func(arg string) bool {
		return strings.HasPrefix(arg, "--pre") || strings.HasPrefix(arg, "--hostname-bin")
	})
}

// startsGuardPattern knows the programs that open a pattern like `cp .* /etc/`.
// Said twice, `cat /etc/hosts && cp a b` matches it.
func startsGuardPattern(c shell.Command) bool {
	_, wrapped := c.Wrapper("xargs", "nohup")
	switch c.Program() {
	case "cp", "mv", "install", "tee", "dd", "chmod", "chown", "kill", "pkill", "killall", "perl", "ruby",
		"curl", "wget", "base64", "xxd", "openssl", "launchctl":
		return true
	case "sed":
		return slices.ContainsFunc(c.Args(), func(arg string) bool { return strings.HasPrefix(arg, "-") && strings.Contains(arg, "i") })
	}
	return wrapped || slices.Contains(c.Args(), "install")
}

// startsServer matters because Hermes skips that check for any command that
// holds " --version".
func startsServer(c shell.Command) bool {
	words := append(c.Args(), c.Program())
	has := func(names ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, word) })
	}
	return has("vite", "nodemon", "uvicorn", "gunicorn", "http.server") ||
		has("npm", "pnpm", "yarn", "bun", "next", "compose") && has("dev", "start", "serve", "watch", "up")
}

type hermesConfig struct{ Site }

func (hermesAgent) Config(site Site) Config { return hermesConfig{site} }

type shellHook struct {
	Matcher    string `yaml:"matcher"`
	Command    string `yaml:"command"`
	Timeout    int    `yaml:"timeout"`
	FailClosed bool   `yaml:"fail_closed,omitempty"`
}

// HermesCommand spells a command of Hermes's for one profile.
func HermesCommand(p *hermes.Profile, args ...string) string {
	return shell.Join(append([]string{"hermes", "-p", p.Name}, args...)...)
}

func (c hermesConfig) File() string { return c.Profile.ConfigFile() }

func (c hermesConfig) Home() string { return c.Profile.Home }

func (c hermesConfig) pluginFile(name string) string {
	return filepath.Join(c.Home(), "plugins", settings.Plugin, name)
}

// Edit sets up one of the two ways in, and takes the other one out.
func (hermesConfig) Edit(text string, hook *Hook) (_ string, err error) {
	apply := func(path string, change confedit.Change) {
		if err == nil {
			text, err = confedit.YAML(text, strings.Split(path, "."), change)
		}
	}
	var plugin, entry any
	if hook != nil && hook.ShellHook {
		entry = shellHook{"terminal|terminal_remote|runbox", shell.Join(hook.command("hermes")...), hookTimeout, hook.PublishGuard}
	} else if hook != nil {
		plugin = settings.Plugin
	}
	apply("plugins.enabled", confedit.Items(isOurPlugin, plugin))
	apply("hooks."+hermesBefore, confedit.Items(isOurShellHook, entry))

	const backends = "plugins.entries." + settings.Plugin + ".settings.backends"
	if hook == nil {
		apply(backends, confedit.Delete)
		return text, err
	}
	apply("plugins.disabled", confedit.Items(isOurPlugin, nil))
	if hook.Backends != nil {
		apply(backends, confedit.Set(hook.Backends))
	}
	return text, err
}

func isOurPlugin(item *yaml.Node) bool { return item.Value == settings.Plugin }

func isOurShellHook(item *yaml.Node) bool {
	var hook struct{ Command string }
	return item.Decode(&hook) == nil && ourProgram(hook.Command) != ""
}

func (c hermesConfig) Extras(hook *Hook) []File {
	files := []File{{Path: c.pluginFile("hook.json")}, {Path: c.pluginFile("__init__.py")}, {Path: c.pluginFile("plugin.yaml")}}
	if hook == nil || hook.ShellHook {
		for _, compiled := range filesIn(".pyc", c.pluginFile("__pycache__")) {
			files = append(files, File{Path: compiled})
		}
		return files
	}
	line, _ := json.Marshal(object{"version": 1, "command": hook.command("hermes")}) // strings and a number always encode
	files[0].Content, files[1].Content, files[2].Content = append(line, '\n'), []byte(pluginCode), []byte(pluginManifest)
	return files
}

func (c hermesConfig) Status() (s Status, err error) {
	s.Backends = c.Profile.PluginSetting(settings.Plugin, "backends").Strings()
	disabled := c.Profile.Config("plugins", "disabled").Strings()
	for _, name := range c.Profile.Config("plugins", "enabled").Strings() {
		switch {
		case slices.Contains(disabled, name):
		case name == settings.Plugin:
			if err := c.pluginStatus(&s); err != nil {
				return s, err
			}
		case isRival(name):
			s.rival("the plugin "+name, c.File(), HermesCommand(c.Profile, "plugins", "disable", name))
		}
	}
	for _, hook := range c.Profile.Config("hooks", hermesBefore).Items() {
		command := hook.Get("command").String()
		if program := ourProgram(command); program != "" && s.Installed == "" {
			s.found("as a shell hook", program, strings.Fields(command))
			s.ShellHook = true
			if !c.consented(command) {
				s.obstacle("Hermes skips the shell hook until you consent to it",
					"start `"+HermesCommand(c.Profile)+"` once at a terminal, and accept the hook")
			}
		} else if isRival(command) {
			s.rival("`"+command+"`", c.File(), "remove it from hooks."+hermesBefore)
		}
	}
	return s, nil
}

func (c hermesConfig) pluginStatus(s *Status) error {
	code, codeErr := readOptional(c.pluginFile("__init__.py"))
	line, lineErr := readOptional(c.pluginFile("hook.json"))
	var saved struct{ Command []string }
	_ = json.Unmarshal(line, &saved) // a damaged file names no program, which doctor reports
	s.found("as a plugin", gjson.GetBytes(line, "command.0").Str, saved.Command)
	s.AfterCommand = true
	if string(code) != pluginCode {
		s.obstacle("the plugin's files are missing, or from another version of rtk-hook",
			shell.Join("rtk-hook", "install", "hermes", "--profile", c.Profile.Name))
	}
	return cmp.Or(codeErr, lineErr)
}

func (c hermesConfig) consented(command string) bool {
	if isTrue(c.Profile.Config("hooks_auto_accept").String()) || isTrue(c.Getenv("HERMES_ACCEPT_HOOKS")) {
		return true
	}
	allowlist, _ := readOptional(filepath.Join(c.Profile.Home, "shell-hooks-allowlist.json")) // unreadable, it grants nothing
	return slices.ContainsFunc(gjson.GetBytes(allowlist, "approvals").Array(), func(approval gjson.Result) bool {
		return approval.Get("event").Str == hermesBefore && approval.Get("command").Str == command
	})
}

func (hermesConfig) Next(hook *Hook) []string {
	steps := []string{"restart Hermes, and its gateway if one runs"}
	if hook.ShellHook {
		return append(steps, "a shell hook needs a Hermes with the `modify` directive, which 0.19.0 lacks; the plugin works on both")
	}
	return append(steps, "no consent step is left: the plugin is enabled")
}
