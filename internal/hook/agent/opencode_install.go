package agent

import (
	"path/filepath"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const openCodeManaged = "/etc/opencode"

// An openCodeConfig installs the hook as one plugin file. No setting has to name it,
// because OpenCode loads every file in its plugins folder.
type openCodeConfig struct {
	site   Site
	plugin string // the path of our plugin
}

// Config finds our plugin by its content, since the user may have renamed or moved it.
func (openCode) Config(site Site) Config {
	home := openCodeHome(site)
	usual := filepath.Join(home, "plugins", "rtk-hook.js")
	for _, path := range append([]string{usual}, filesIn(".js", within([]string{home}, "plugin", "plugins")...)...) {
		code, _ := readOptional(path) // Status reports a file that cannot be read.
		if command, _ := agentconf.SplitOpenCodePlugin(string(code)); command != nil {
			return openCodeConfig{site, path}
		}
	}
	return openCodeConfig{site, usual}
}

func (c openCodeConfig) Home() string { return openCodeHome(c.site) }

func (c openCodeConfig) File() string { return c.plugin }

func (openCodeConfig) Extras(*Installation) []agentconf.File { return nil }

func (openCodeConfig) Next(*Installation) []string { return []string{"restart OpenCode"} }

// Edit replaces the whole plugin file. To remove the hook it empties the file, but only if
// the file is our plugin.
func (openCodeConfig) Edit(text string, hook *Installation) (string, error) {
	command, _ := agentconf.SplitOpenCodePlugin(text)
	switch {
	case hook != nil:
		return agentconf.OpenCodePlugin(hook.CommandReplacing(shell.Join(command...), "opencode")), nil
	case command != nil:
		return "", nil
	}
	return text, nil
}

func (c openCodeConfig) Status() (s Status) {
	configs := s.read(openCodeSettings(c.site))
	s.add(agentconf.OpenCodeObstacles(configs, c.site.readScript)...)
	s.add(agentconf.EnvObstacles("opencode", false, c.site.Getenv)...)

	folders := within(openCodeDirs(c.site), "plugin", "plugins")
	plugins := slices.Concat(filesIn(".js", folders...), filesIn(".ts", folders...))
	if slices.ContainsFunc(configs, agentconf.ListsSystemPlugin) {
		plugins = append(plugins, agentconf.OpenCodeSystemPlugin)
	}
	for _, plugin := range s.read(plugins) {
		if command, template := agentconf.SplitOpenCodePlugin(plugin.Text()); command != nil {
			s.foundPlugin("in "+plugin.Path, plugin.Path, command, plugin.Path == c.File())
			s.checkPluginFile(plugin.Path, template, agentconf.OpenCodeTemplate)
			s.AfterCommand = !s.PredatesFolding
			s.SystemWide = s.SystemWide || agentconf.IsSystemWide(plugin.Path)
		} else if agentconf.CallsRTK(plugin.Text()) {
			s.add(agentconf.RivalIn(plugin.Path, "a plugin", "remove that file"))
		}
	}
	return s
}
