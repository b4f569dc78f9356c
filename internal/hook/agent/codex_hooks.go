package agent

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// competingHook looks for any other hook in Codex's settings and plugins. Codex runs
// hooks in parallel, and only one of their changes can win.
func (codex) competingHook(site Site, stage Stage) (string, error) {
	query := hookQuery{claudeEvents(stage), []string{"Bash", "exec_command", "functions.exec_command", "write_stdin"}}
	dirs := codexDirs(site)
	sources, err := readSources(append(within(dirs, "hooks.json"), filesIn(".toml", dirs...)...))
	if err != nil {
		return "", err
	}
	for _, override := range singleFlagValues(site.args(), "-c", "--config") {
		if key, _, _ := strings.Cut(override, "="); strings.HasPrefix(key, "hooks") || strings.HasPrefix(key, "plugins") {
			settings, err := parseTOML(commandLine, []byte(override))
			if err != nil {
				return "", err
			}
			sources = append(sources, settingsSource{commandLine, settings})
		}
	}
	if found := query.firstIn(sources); found != "" {
		return found, nil
	}
	var plugins []string
	for _, source := range sources {
		for id, plugin := range source.settings.Get("plugins").Map() {
			if plugin.Get("enabled").Type != gjson.False {
				plugins = slices.Concat(plugins, cachedPlugin(filepath.Join(codexHome(site), "plugins"), id))
			}
		}
	}
	return query.firstInPlugins(plugins)
}
