package agent

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// competingHook looks for any other hook in Copilot CLI's settings, extensions and
// plugins. Copilot CLI runs hooks in turn, so a later hook would see our rewrite instead
// of the original.
func (copilot) competingHook(site Site, stage Stage) (string, error) {
	args := site.args()
	if hasFlag(args, "--headless", "--server", "--ui-server") {
		return "a program drives Copilot CLI through its SDK, and may have hooks that no file shows", nil
	}
	home := homeDir(site.Getenv, "COPILOT_HOME", ".copilot")
	if dirs := singleFlagValues(args, "--config-dir"); dirs != nil {
		home = dirs[len(dirs)-1]
	}
	github := existing(projectDirs(site.Dir, ".github"))
	if extensions := subfolders(within(append(github, home), "extensions")...); extensions != nil {
		return "the extension " + extensions[0] + " may register hooks", nil
	}
	// Copilot CLI also runs the Claude Code hooks of a repository, but not those in the
	// user's ~/.claude.
	claude := slices.DeleteFunc(existing(projectDirs(site.Dir, ".claude")), func(dir string) bool {
		return dir == filepath.Join(site.Getenv("HOME"), ".claude") && dir != filepath.Join(shell.ProjectRoot(site.Dir, ".git"), ".claude")
	})
	sources, err := readSources(slices.Concat(
		filesIn(".json", append(within(append(github, home), "hooks"), copilotManaged+"/policy.d")...),
		within(append(within(github, "copilot"), claude...), "settings.json", "settings.local.json"),
		within([]string{home}, "settings.json", "config.json"), []string{copilotManaged + "/managed-settings.json"}))
	query := hookQuery{claudeEvents(stage), []string{"bash"}}
	if found := query.firstIn(sources); found != "" || err != nil {
		return found, err
	}
	plugins := subfolders(subfolders(filepath.Join(home, "installed-plugins"))...) // Each plugin is in a folder MARKETPLACE/NAME.
	for _, dir := range singleFlagValues(args, "--plugin-dir") {
		plugins = append(plugins, shell.In(cmp.Or(site.Dir, "."), dir))
	}
	return query.firstInPlugins(plugins)
}
