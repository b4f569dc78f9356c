package setup

import (
	_ "embed" // the plugin
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/agents"
	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

var (
	//go:embed plugin/__init__.py
	pluginCode string
	//go:embed plugin/plugin.yaml
	pluginManifest string
)

const hermesEvent = "pre_tool_call"

type hermesConfig struct {
	profile *hermes.Profile
	getenv  func(string) string
}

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

func (c hermesConfig) file() string { return c.profile.ConfigFile() }

func (c hermesConfig) pluginFile(name string) string {
	return filepath.Join(c.profile.Home, "plugins", settings.Plugin, name)
}

// add sets up one of the two ways in, and takes the other one out.
func (c hermesConfig) add(command []string, o Options) edit {
	var plugin, hook any = settings.Plugin, nil
	if o.ShellHook {
		plugin, hook = nil, shellHook{"terminal|terminal_remote", shell.Join(command...), hookTimeout, o.PublishGuard}
	}
	steps := []yamlStep{
		{"plugins.enabled", confedit.Items(isOurPlugin, plugin)},
		{"plugins.disabled", confedit.Items(isOurPlugin, nil)},
		{"hooks." + hermesEvent, confedit.Items(isOurShellHook, hook)},
	}
	if o.Backends != nil {
		steps = append(steps, yamlStep{backendsKey, confedit.Set(o.Backends)})
	}
	return editYAML(steps)
}

func (c hermesConfig) remove() edit {
	return editYAML([]yamlStep{
		{"plugins.enabled", confedit.Items(isOurPlugin, nil)},
		{"hooks." + hermesEvent, confedit.Items(isOurShellHook, nil)},
		{backendsKey, confedit.Delete},
	})
}

const backendsKey = "plugins.entries." + settings.Plugin + ".settings.backends"

type yamlStep struct {
	path   string
	change confedit.Change
}

func editYAML(steps []yamlStep) edit {
	return func(text string) (_ string, err error) {
		for _, step := range steps {
			if text, err = confedit.YAML(text, strings.Split(step.path, "."), step.change); err != nil {
				return "", err
			}
		}
		return text, nil
	}
}

func isOurPlugin(item *yaml.Node) bool { return item.Value == settings.Plugin }

func isOurShellHook(item *yaml.Node) bool {
	var hook struct{ Command string }
	return item.Decode(&hook) == nil && ourProgram(hook.Command) != ""
}

func (c hermesConfig) extras(command []string, o Options) []Change {
	files := []Change{{Path: c.pluginFile("hook.json")}, {Path: c.pluginFile("__init__.py")}, {Path: c.pluginFile("plugin.yaml")}}
	if command == nil || o.ShellHook {
		for _, compiled := range agents.FilesIn(c.pluginFile("__pycache__"), ".pyc") {
			files = append(files, Change{Path: compiled})
		}
		return files
	}
	line, _ := json.Marshal(map[string]any{"version": 1, "command": command}) // strings and a number always encode
	files[0].New, files[1].New, files[2].New = append(line, '\n'), []byte(pluginCode), []byte(pluginManifest)
	return files
}

func (c hermesConfig) status() (s Status, err error) {
	disabled := c.profile.Config("plugins", "disabled").Strings()
	for _, name := range c.profile.Config("plugins", "enabled").Strings() {
		switch {
		case slices.Contains(disabled, name):
		case name == settings.Plugin:
			if err := c.pluginStatus(&s); err != nil {
				return s, err
			}
		case isRival(name):
			s.Obstacles = append(s.Obstacles, rival("the plugin "+name, c.file(), HermesCommand(c.profile, "plugins", "disable", name)))
		}
	}
	for _, hook := range c.profile.Config("hooks", hermesEvent).Items() {
		command := hook.Get("command").String()
		if ourProgram(command) != "" && s.Installed == "" {
			s.found("as a shell hook", command)
			s.ShellHook = true
			if !c.consented(command) {
				s.Obstacles = append(s.Obstacles, Obstacle{"Hermes skips the shell hook until you consent to it", c.consentCommand()})
			}
		} else if isRival(command) {
			s.Obstacles = append(s.Obstacles, rival("`"+command+"`", c.file(), "remove it from hooks."+hermesEvent))
		}
	}
	return s, nil
}

func (c hermesConfig) pluginStatus(s *Status) error {
	code, err := read(c.pluginFile("__init__.py"))
	if err != nil {
		return err
	}
	line, err := read(c.pluginFile("hook.json"))
	s.Installed, s.Program = "as a plugin", gjson.GetBytes(line, "command.0").String()
	s.AfterCommand = true
	for _, word := range gjson.GetBytes(line, "command").Array() {
		s.read([]string{word.Str})
	}
	if string(code) != pluginCode {
		s.Obstacles = append(s.Obstacles, Obstacle{
			"the plugin's files are missing, or from another version of rtk-hook",
			shell.Join("rtk-hook", "install", "hermes", "--profile", c.profile.Name),
		})
	}
	return err
}

func (c hermesConfig) consented(command string) bool {
	for _, blanket := range []string{c.profile.Config("hooks_auto_accept").String(), c.getenv("HERMES_ACCEPT_HOOKS")} {
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(blanket)) {
			return true
		}
	}
	allowlist, _ := read(filepath.Join(c.profile.Home, "shell-hooks-allowlist.json")) // unreadable, it grants nothing
	return slices.ContainsFunc(gjson.GetBytes(allowlist, "approvals").Array(), func(approval gjson.Result) bool {
		return approval.Get("event").Str == hermesEvent && approval.Get("command").Str == command
	})
}

func (c hermesConfig) consentCommand() string {
	return "start `" + HermesCommand(c.profile) + "` once at a terminal, and accept the hook"
}

func (c hermesConfig) next(o Options) []string {
	steps := []string{"restart Hermes, and its gateway if one runs"}
	if o.ShellHook {
		return append(steps, "a shell hook needs a Hermes with the `modify` directive, which 0.19.0 lacks; the plugin works on both")
	}
	return append(steps, "no consent step is left: the plugin is enabled")
}
