package agent

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// competingHook counts every other hook. Copilot CLI runs them in turn, and shows
// each the command that the last one left.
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
	// Copilot CLI also runs the hooks that a repository, but not the user, has for Claude Code.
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
	plugins := subfolders(subfolders(filepath.Join(home, "installed-plugins"))...) // MARKETPLACE/NAME
	for _, dir := range singleFlagValues(args, "--plugin-dir") {
		plugins = append(plugins, shell.In(cmp.Or(site.Dir, "."), dir))
	}
	return query.firstInPlugins(plugins)
}
