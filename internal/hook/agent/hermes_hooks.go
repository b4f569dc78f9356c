package agent

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

// competingHook looks for any other shell hook or plugin in the Hermes profile. Before a
// command, a later hook may see our rewrite instead of the original, or only the last
// change may win. After a command, Hermes uses only the first replacement that a plugin
// returns.
func (hermesAgent) competingHook(site Site, stage Stage) (string, error) {
	events := []string{"transform_tool_result"}
	if stage == Before {
		events = []string{"pre_tool_call", "tool_execution"}
		for _, hook := range site.Profile.Config("hooks", "pre_tool_call").Items() {
			tools := []string{"terminal", "terminal_remote", "runbox"}
			if mayMatchTool(hook.Get("matcher").String(), tools) && !isOnlyOurHook(hook.Get("command").String()) {
				return site.Profile.ConfigFile() + " has another pre_tool_call hook", nil
			}
		}
	}
	for _, event := range events {
		plugins, isKnown := site.OtherPlugins[event]
		if !isKnown {
			plugins = hermesPluginsNaming(site, event)
		}
		// Hermes lists its shell hooks among the plugins too. Ignore that entry, because shell
		// hooks were checked above.
		plugins = slices.DeleteFunc(slices.Clone(plugins), func(module string) bool { return module == "agent.shell_hooks" })
		if len(plugins) > 0 {
			return "the plugin " + plugins[0] + " may also answer " + event, nil
		}
	}
	return "", nil
}

// hermesPluginsNaming lists the other enabled plugins whose source code mentions an event.
// It also lists those whose code is not in the profile's folder, because they cannot be
// checked.
func hermesPluginsNaming(site Site, event string) []string {
	disabled := site.Profile.Config("plugins", "disabled").Strings()
	return slices.DeleteFunc(site.Profile.Config("plugins", "enabled").Strings(), func(name string) bool {
		return name == settings.Plugin || slices.Contains(disabled, name) ||
			!pythonMayName(filepath.Join(site.Profile.Home, "plugins", name), event)
	})
}

// pythonMayName reports whether a Python file in a folder holds a word. It also
// reports true if the folder cannot be read, or is too large to search quickly.
func pythonMayName(folder, word string) bool {
	const mostEntries = 500
	found, entries := false, 0
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err == nil && filepath.Ext(path) == ".py" {
			var code []byte
			code, err = readOptional(filepath.Join(folder, path))
			found = bytes.Contains(code, []byte(word))
		}
		if entries++; found || entries > mostEntries {
			return fs.SkipAll
		}
		return err
	})
	return found || entries > mostEntries || err != nil
}
