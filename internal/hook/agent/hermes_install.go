package agent

import (
	"cmp"
	_ "embed" // the plugin
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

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
func (hermesConfig) Edit(text string, hook *Installation) (_ string, err error) {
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

func (c hermesConfig) Extras(hook *Installation) []File {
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

func (hermesConfig) Next(hook *Installation) []string {
	steps := []string{"restart Hermes, and its gateway if one runs"}
	if hook.ShellHook {
		return append(steps, "a shell hook needs a Hermes with the `modify` directive, which 0.19.0 lacks; the plugin works on both")
	}
	return append(steps, "no consent step is left: the plugin is enabled")
}
