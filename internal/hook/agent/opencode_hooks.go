package agent

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// competingHook looks for other OpenCode plugins, but only before a command. Plugins run
// in turn and edit one shared value, so a later plugin would see our rewrite instead of
// the original. After a command the order does not matter, since we cannot bring back
// text that another plugin removes.
func (openCode) competingHook(site Site, stage Stage) (string, error) {
	if stage == After {
		return "", nil
	}
	sources, err := openCodeSources(site)
	if err != nil {
		return "", err
	}
	folders := within(openCodeDirs(site), "plugin", "plugins")
	files := slices.Concat(filesIn(".js", folders...), filesIn(".ts", folders...))
	for _, source := range sources {
		for _, entry := range source.settings.Get("plugin").Array() {
			if entry.IsArray() {
				entry = entry.Get("0") // The plugin's options follow its name.
			}
			file := strings.TrimPrefix(entry.Str, "file://")
			if strings.HasPrefix(file, ".") {
				file = filepath.Join(filepath.Dir(source.name), file)
			}
			if !filepath.IsAbs(file) {
				return source.name + " loads another plugin from a package", nil
			}
			files = append(files, file)
		}
	}
	for _, file := range files {
		if code, err := readOptional(file); err != nil || code == nil || mayJudgeCommands(code) {
			return "the plugin " + file + " may refuse or change commands", nil
		}
	}
	return "", nil
}

// mayJudgeCommands reports whether an OpenCode plugin other than ours names an event
// that comes before a command, or imports code that might.
func mayJudgeCommands(code []byte) bool {
	if bytes.Contains(code, []byte("const RTK_HOOK = ")) {
		return false
	}
	imports := regexp.MustCompile(`\b(?:from|import|require)\s*\(?\s*["'](.*?)["']`)
	for _, match := range imports.FindAllSubmatch(code, -1) {
		if module := string(match[1]); !strings.HasPrefix(module, "node:") && !strings.HasPrefix(module, "@opencode-ai/") {
			return true
		}
	}
	return regexp.MustCompile(`\bbefore\b|permission`).Match(code)
}
