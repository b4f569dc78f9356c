package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// competingHook looks for any other hook in Claude Code's settings, plugins and skills.
// Claude Code runs hooks in parallel, and when two change the same call, the slower one
// wins.
func (claude) competingHook(site Site, stage Stage) (string, error) {
	args := site.args()
	if slices.Contains(singleFlagValues(args, "--input-format"), "stream-json") || hasFlag(args, "--sdk-url") {
		return "a program drives Claude Code through its SDK, and may have hooks that no file shows", nil
	}
	if stage == Before && hasFlag(args, "--permission-prompt-tool") {
		return "the tool named by --permission-prompt-tool judges commands, and would see only the rewrite", nil
	}
	sources, err := claudeSources(site)
	if err != nil {
		return "", err
	}
	for _, agents := range singleFlagValues(args, "--agents") {
		for _, definition := range gjson.Parse(agents).Map() {
			sources = append(sources, settingsSource{commandLine, definition})
		}
	}
	query := hookQuery{claudeEvents(stage), []string{"Bash"}}
	if found := query.firstIn(sources); found != "" {
		return found, nil
	}
	plugins, err := claudePlugins(site, sources)
	if err != nil {
		return "", err
	}
	if found, err := query.firstInPlugins(plugins); found != "" || err != nil {
		return found, err
	}
	return query.firstInFrontMatter(claudeFrontMatter(site, plugins))
}

// claudePlugins lists the folders of the plugins that are enabled in the settings
// or named on the command line.
func claudePlugins(site Site, sources []settingsSource) ([]string, error) {
	args := site.args()
	var dirs []string
	for _, value := range singleFlagValues(args, "--plugin-dir", "--plugin-url") {
		dir := shell.In(claudeProject(site), value)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s loads a plugin that is not a folder", commandLine)
		}
		dirs = append(dirs, dir)
	}
	store := cmp.Or(site.Getenv("CLAUDE_CODE_PLUGIN_CACHE_DIR"), filepath.Join(claudeHome(site), "plugins"))
	var installed gjson.Result
	for _, source := range sources {
		for id, enabled := range source.settings.Get("enabledPlugins").Map() {
			if enabled.Type == gjson.False {
				continue
			}
			if !installed.Exists() {
				installed, _ = readSettings(filepath.Join(store, "installed_plugins.json")) // If this fails, the plugin is still found in the cache.
			}
			for _, installation := range installed.Get("plugins." + gjson.Escape(id)).Array() {
				dirs = append(dirs, installation.Get("installPath").Str)
			}
			dirs = append(dirs, cachedPlugin(store, id)...)
		}
	}
	return existing(dirs), nil
}

// cachedPlugin lists the folder of each cached version of the plugin NAME@MARKETPLACE.
// Claude Code and Codex lay their caches out alike.
func cachedPlugin(store, id string) []string {
	name, marketplace, _ := strings.Cut(id, "@")
	return subfolders(filepath.Join(store, "cache", marketplace, name))
}

// firstInFrontMatter describes the first competing hook that a skill, subagent or slash
// command declares in its front matter, or returns "". Such a hook runs only while its
// skill is in use, but the payload does not say which skills are in use, so all of them
// count.
func (q hookQuery) firstInFrontMatter(headers []frontMatter) (string, error) {
	for _, header := range headers {
		if !slices.ContainsFunc(q.events, func(event string) bool { return strings.Contains(header.text, event) }) {
			continue
		}
		settings, err := parseYAML(header.file, []byte(header.text))
		if found := q.firstIn([]settingsSource{{header.file, settings}}); found != "" || err != nil {
			return found, err
		}
	}
	return "", nil
}

// A frontMatter is the YAML header of a skill, a subagent or a slash command.
type frontMatter struct{ file, text string }

// claudeFrontMatter reads the header of each skill, subagent and slash command that
// a session could use, including those in the folders of the given plugins.
func claudeFrontMatter(site Site, plugins []string) (headers []frontMatter) {
	dirs := slices.Concat(claudeDirs(site), plugins, within(claudeManagedDirs(), ".claude"), within(flagValues(site.args(), "--add-dir"), ".claude"))
	files := within(subfolders(within(dirs, "skills")...), "SKILL.md")
	const mostLevels = 4
	for level, folders := 0, within(dirs, "agents", "commands"); level < mostLevels; level++ {
		files, folders = append(files, filesIn(".md", folders...)...), subfolders(folders...)
	}
	for _, file := range files {
		data, _ := readOptional(file) // An unreadable file is skipped, since Claude Code cannot load it either.
		if rest, hasHeader := bytes.CutPrefix(bytes.TrimSpace(data), []byte("---")); hasHeader {
			header, _, _ := bytes.Cut(rest, []byte("\n---"))
			headers = append(headers, frontMatter{file, string(header)})
		}
	}
	return headers
}
