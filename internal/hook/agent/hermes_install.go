package agent

import (
	"cmp"
	_ "embed" // for the plugin
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

var (
	//go:embed plugin/__init__.py
	pluginCode string
	//go:embed plugin/plugin.yaml
	pluginManifest string
)

type hermesConfig struct{ Site }

func (hermesAgent) Config(site Site) Config { return hermesConfig{site} }

// A shellHook is an item of hooks.pre_tool_call in Hermes's config.yaml.
type shellHook struct {
	Matcher    string `yaml:"matcher"`
	Command    string `yaml:"command"`
	Timeout    int    `yaml:"timeout"`
	FailClosed bool   `yaml:"fail_closed,omitempty"`
}

// HermesCommand returns the command line that runs Hermes with one profile.
func HermesCommand(p *hermes.Profile, args ...string) string {
	return shell.Join(append([]string{"hermes", "-p", p.Name}, args...)...)
}

func (c hermesConfig) File() string { return c.Profile.ConfigFile() }

func (c hermesConfig) Home() string { return c.Profile.Home }

func (c hermesConfig) pluginFile(name string) string {
	return filepath.Join(c.Home(), "plugins", settings.Plugin, name)
}

// Edit sets up either the plugin or the shell hook, and removes the other.
func (c hermesConfig) Edit(text string, hook *Installation) (_ string, err error) {
	apply := func(path string, change confedit.Change) {
		if err == nil {
			text, err = confedit.YAML(text, strings.Split(path, "."), change)
		}
	}
	var plugin any
	if hook != nil && !hook.ShellHook {
		plugin = settings.Plugin
	}
	apply("plugins.enabled", confedit.Items(isOurPlugin, plugin))
	apply("hooks."+hermesBefore, c.shellHookChange(hook))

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

// callIn finds rtk-hook in an item of Hermes's list of shell hooks.
func (c hermesConfig) callIn(item *yaml.Node) (hook shellHook, call agentconf.Call, found bool) {
	_ = item.Decode(&hook) // A value of the wrong type leaves its field empty.
	call, found = agentconf.FindCall(hook.Command, c.readScript)
	return hook, call, found
}

// shellHookChange makes the list of shell hooks call rtk-hook once if the installation
// uses a shell hook, and otherwise not at all. It keeps the user's spelling and timeout.
func (c hermesConfig) shellHookChange(hook *Installation) confedit.Change {
	isOurs := func(item *yaml.Node) bool { _, _, found := c.callIn(item); return found }
	return func(list *yaml.Node) (_ *yaml.Node, err error) {
		var old shellHook
		var call agentconf.Call
		found := false
		if list != nil {
			if i := slices.IndexFunc(list.Content, isOurs); i >= 0 {
				old, call, found = c.callIn(list.Content[i])
			}
		}
		if hook == nil || !hook.ShellHook {
			if found && !call.Alone {
				return nil, errors.New("a hook calls rtk-hook together with commands of your own; remove that call by hand")
			}
			return confedit.Items(isOurs, nil)(list)
		}
		line := shell.Join(hook.Command("hermes")...)
		if found && !call.IsGenerated() {
			if line, err = call.WithOptions("hermes", hook.Options); err != nil || line == old.Command {
				return list, err
			}
		}
		item := shellHook{"terminal|terminal_remote|runbox", line, cmp.Or(old.Timeout, agentconf.Timeout), hook.PublishGuard}
		return confedit.Items(isOurs, item)(list)
	}
}

func (c hermesConfig) Extras(hook *Installation) []agentconf.File {
	files := []agentconf.File{{Path: c.pluginFile("hook.json")}, {Path: c.pluginFile("__init__.py")}, {Path: c.pluginFile("plugin.yaml")}}
	if hook == nil || hook.ShellHook {
		for _, compiled := range filesIn(".pyc", c.pluginFile("__pycache__")) {
			files = append(files, agentconf.File{Path: compiled})
		}
		return files
	}
	line, _ := json.Marshal(object{"version": 1, "command": hook.CommandReplacing(c.installedLine(), "hermes")}) // Strings and a number always encode.
	files[0].Content, files[1].Content, files[2].Content = append(line, '\n'), []byte(pluginCode), []byte(pluginManifest)
	return files
}

// installedLine returns the command line of the plugin, or else of the shell hook that
// the plugin is about to replace. It returns "" if there is neither.
func (c hermesConfig) installedLine() string {
	if command := c.savedCommand(); command != nil {
		return shell.Join(command...)
	}
	for _, hook := range c.Profile.Config("hooks", hermesBefore).Items() {
		if line := hook.Get("command").String(); ourProgram(line) != "" {
			return line
		}
	}
	return ""
}

// savedCommand returns the command that the plugin runs, or nil if its file is missing or damaged.
func (c hermesConfig) savedCommand() []string {
	saved, _ := readSettings(c.pluginFile("hook.json"))
	return stringsOf(saved.Get("command"))
}

func (c hermesConfig) Status() (s Status) {
	s.Backends = c.Profile.PluginSetting(settings.Plugin, "backends").Strings()
	s.add(agentconf.EnvObstacles("hermes", false, c.Getenv)...)
	sources := map[string]string{c.pluginFile("__init__.py"): pluginCode, c.pluginFile("plugin.yaml"): pluginManifest}
	files := s.read([]string{c.pluginFile("__init__.py"), c.pluginFile("plugin.yaml")})
	for _, file := range files {
		s.checkPluginFile(file.Path, file.Text(), sources[file.Path])
	}

	disabled := c.Profile.Config("plugins", "disabled").Strings()
	for _, name := range c.Profile.Config("plugins", "enabled").Strings() {
		switch {
		case slices.Contains(disabled, name):
		case name == settings.Plugin:
			command := c.savedCommand()
			s.foundPlugin("as a plugin", c.pluginFile("hook.json"), command, true)
			if len(files) < len(sources) || command == nil {
				s.add(agentconf.Obstacle{
					What: "a file of the plugin is missing or damaged, in " + c.pluginFile(""),
					Fix:  shell.Join("rtk-hook", "install", "hermes", "--profile", c.Profile.Name),
				})
			}
		case c.isRivalPlugin(name):
			s.add(agentconf.RivalIn(c.File(), "the plugin "+name, HermesCommand(c.Profile, "plugins", "disable", name)))
		}
	}
	c.addShellHooks(&s)
	return s
}

// isRivalPlugin reports whether another plugin sends commands through rtk. It goes by the
// plugin's code if that is in the profile, and otherwise by its name.
func (c hermesConfig) isRivalPlugin(name string) bool {
	modules := filesIn(".py", filepath.Join(c.Home(), "plugins", name))
	if modules == nil {
		return agentconf.IsNamedAfterRTK(name)
	}
	return slices.ContainsFunc(modules, func(path string) bool { return agentconf.CallsRTK(string(c.readScript(path))) })
}

func (c hermesConfig) addShellHooks(s *Status) {
	for _, hook := range c.Profile.Config("hooks", hermesBefore).Items() {
		line := hook.Get("command").String()
		if agentconf.IsRival(line, c.readScript) {
			s.add(agentconf.RivalIn(c.File(), agentconf.Describe(line), "remove it from hooks."+hermesBefore))
		}
		call, found := agentconf.FindCall(line, c.readScript)
		if !found || s.Installed != "" {
			continue
		}
		s.found("as a shell hook", call, true)
		s.ShellHook, s.BeforeCommand = true, true
		if !c.hasConsent(line) {
			s.add(agentconf.Obstacle{
				What: "Hermes skips the shell hook until you consent to it",
				Fix:  "start `" + HermesCommand(c.Profile) + "` once at a terminal, and accept the hook",
			})
		}
	}
}

// hasConsent reports whether the user has allowed Hermes to run a shell hook.
func (c hermesConfig) hasConsent(line string) bool {
	if isTrue(c.Profile.Config("hooks_auto_accept").String()) || isTrue(c.Getenv("HERMES_ACCEPT_HOOKS")) {
		return true
	}
	allowlist, _ := readSettings(filepath.Join(c.Profile.Home, "shell-hooks-allowlist.json")) // If the list cannot be read, no hook has consent.
	return slices.ContainsFunc(allowlist.Get("approvals").Array(), func(approval gjson.Result) bool {
		return approval.Get("event").Str == hermesBefore && approval.Get("command").Str == line
	})
}

func (hermesConfig) Next(hook *Installation) []string {
	steps := []string{"restart Hermes, and its gateway if one runs"}
	if hook.ShellHook {
		steps = append(steps, "check that your Hermes is newer than 0.19.0, which ignores a shell hook's rewrite; the plugin works with every version")
	}
	return steps
}
