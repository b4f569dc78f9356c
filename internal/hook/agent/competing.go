package agent

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Stage is one of the two moments at which an agent calls its hooks.
type Stage int

// The stages of a call.
const (
	Before Stage = iota // the command is about to run, and a hook may refuse or change it
	After               // the command has run, and a hook may replace its output
)

// A settingsSource is one file or command-line flag that holds an agent's settings.
type settingsSource struct {
	name     string
	settings gjson.Result
}

// readSources reads settings files in JSON or TOML, and skips those that are missing.
func readSources(files []string) ([]settingsSource, error) {
	var sources []settingsSource
	for _, file := range files {
		settings, err := readSettings(file)
		if err != nil {
			return nil, err
		}
		if settings.Exists() {
			sources = append(sources, settingsSource{file, settings})
		}
	}
	return sources, nil
}

// A hookQuery selects the hooks that an agent runs for a shell command at one stage.
type hookQuery struct {
	events []string
	tools  []string // every name by which a matcher can select the shell tool
}

// claudeEvents lists the events of a stage in Claude Code. Codex and Copilot CLI use the same names.
func claudeEvents(stage Stage) []string {
	if stage == After {
		return []string{"PostToolUse"}
	}
	return []string{"PreToolUse", "PermissionRequest"}
}

// firstIn describes the first selected hook that is not rtk-hook, or returns "".
// The description leaves out the hook's command line, which may hold a secret.
func (q hookQuery) firstIn(sources []settingsSource) string {
	for _, source := range sources {
		for event, groups := range source.settings.Get("hooks").Map() {
			isSelected := slices.ContainsFunc(q.events, func(name string) bool { return strings.EqualFold(name, event) })
			if isSelected && slices.ContainsFunc(groups.Array(), q.hasOtherHook) {
				return fmt.Sprintf("%s has another %s hook", source.name, event)
			}
		}
	}
	return ""
}

// hasOtherHook reports whether a group of hooks applies to the shell tool and holds a hook
// that is not rtk-hook. Asynchronous hooks do not count, because the agent ignores their
// replies.
func (q hookQuery) hasOtherHook(group gjson.Result) bool {
	hooks := group.Get("hooks").Array()
	if !group.Get("hooks").Exists() {
		hooks = []gjson.Result{group} // Copilot CLI lists hooks without groups.
	}
	return mayMatchTool(group.Get("matcher").Str, q.tools) && slices.ContainsFunc(hooks, func(hook gjson.Result) bool {
		return !hook.Get("async").Bool() && !isOnlyOurHook(cmp.Or(hook.Get("command").Str, hook.Get("bash").Str))
	})
}

// isOnlyOurHook reports whether a hook's command line runs rtk-hook and no other hook.
func isOnlyOurHook(command string) bool { return ourProgram(command) != "" }

// mayMatchTool reports whether a hook's matcher could select one of the tools. The
// agents differ in how they read a matcher, so any doubt counts as a match.
func mayMatchTool(matcher string, tools []string) bool {
	matcher = strings.NewReplacer(",", "|", " ", "").Replace(matcher)
	pattern, err := regexp.Compile("(?i)" + matcher)
	return err != nil || slices.ContainsFunc(tools, pattern.MatchString)
}

// pluginSources reads the hooks of the plugin in dir. They are in one of two
// default files, in a manifest, or in files that a manifest names.
func pluginSources(dir string) ([]settingsSource, error) {
	manifests, err := readSources(within([]string{dir},
		"plugin.json", ".claude-plugin/plugin.json", ".codex-plugin/plugin.json", ".github/plugin/plugin.json", ".plugin/plugin.json"))
	if err != nil {
		return nil, err
	}
	var inline []settingsSource
	files := within([]string{dir}, "hooks/hooks.json", "hooks.json")
	for _, manifest := range manifests {
		named, held := manifestHooks(dir, manifest)
		files, inline = append(files, named...), append(inline, held...)
	}
	sources, err := readSources(files)
	return append(sources, inline...), err
}

// manifestHooks splits the hooks of a plugin's manifest into the files that it names
// and the hooks that it holds itself.
func manifestHooks(dir string, manifest settingsSource) (files []string, inline []settingsSource) {
	for _, item := range manifest.settings.Get("hooks").Array() {
		switch {
		case item.Type == gjson.String:
			files = append(files, within([]string{dir}, item.Str)...)
		case item.Get("hooks").Exists():
			inline = append(inline, settingsSource{manifest.name, item})
		default:
			inline = append(inline, settingsSource{manifest.name, gjson.Parse(`{"hooks":` + item.Raw + `}`)})
		}
	}
	return files, inline
}

// firstInPlugins describes the first competing hook in the plugins in the given folders,
// or returns "".
func (q hookQuery) firstInPlugins(dirs []string) (string, error) {
	for _, dir := range dirs {
		sources, err := pluginSources(dir)
		if found := q.firstIn(sources); found != "" || err != nil {
			return found, err
		}
	}
	return "", nil
}

// CompetingHook describes another hook or plugin that could refuse or change the
// same shell call at that stage, and whose answer might lose to ours. It returns ""
// if there is none. Otherwise the caller must leave the call or its output alone.
//
// It reads the agent's settings and plugins, so call it only when there is
// something to change. Settings that cannot be read count as such a hook.
func (a Agent) CompetingHook(site Site, stage Stage) string {
	found, err := a.competingHook(site, stage)
	if err != nil {
		return "other hooks cannot be ruled out: " + err.Error()
	}
	return found
}
