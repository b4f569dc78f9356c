package agentconf

import (
	_ "embed" // for the plugin
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// OpenCodeTemplate is the source of our plugin for OpenCode, with an empty command.
//
//go:embed opencode.js
var OpenCodeTemplate string

const (
	// OpenCodeSystemPlugin is the path of our plugin in an image.
	OpenCodeSystemPlugin = "/etc/opencode/rtk-hook.js"
	// commandPrefix starts the line of the plugin that holds rtk-hook's command.
	commandPrefix = "const RTK_HOOK = "
)

// OpenCodePlugin returns the source of a plugin that runs the command.
func OpenCodePlugin(command []string) string {
	words, _ := json.Marshal(command) // Strings always encode.
	return strings.Replace(OpenCodeTemplate, commandPrefix+"[]", commandPrefix+string(words), 1)
}

// SplitOpenCodePlugin is the reverse of OpenCodePlugin. It returns the command, and
// the source with an empty command. The command is nil if the plugin is not ours.
func SplitOpenCodePlugin(source string) (command []string, template string) {
	before, rest, _ := strings.Cut(source, commandPrefix)
	list := gjson.Parse(rest)
	if !list.IsArray() {
		return nil, source
	}
	decoder := json.NewDecoder(strings.NewReader(rest))
	if decoder.Decode(&command) != nil { // The user changed the list into other JavaScript.
		return []string{"rtk-hook", "opencode"}, source
	}
	return command, before + commandPrefix + "[]" + rest[decoder.InputOffset():]
}

// OpenCodeObstacles lists what in OpenCode's config files would keep rtk-hook from working.
func OpenCodeObstacles(files []File, read ScriptReader) []Obstacle {
	var found []Obstacle
	for _, file := range files {
		settings, err := file.Settings()
		if err != nil {
			found = append(found, BrokenFile(file.Path, err))
		}
		for _, plugin := range settings.Get("plugin").Array() {
			if isRivalPlugin(plugin.Str, path.Dir(file.Path), read) {
				found = append(found, RivalIn(file.Path, "the plugin "+plugin.Str, "remove it from that list"))
			}
		}
	}
	return found
}

// isRivalPlugin reports whether another plugin sends commands through rtk. It goes by
// the code of a local file, and by the name of an npm package.
func isRivalPlugin(plugin, dir string, read ScriptReader) bool {
	file := strings.TrimPrefix(plugin, "file://")
	if strings.HasPrefix(file, ".") {
		file = path.Join(dir, file)
	}
	if path.Base(file) == path.Base(OpenCodeSystemPlugin) {
		return false
	} else if !path.IsAbs(file) || read == nil || read(file) == nil {
		return IsNamedAfterRTK(file)
	}
	return CallsRTK(string(read(file)))
}

// ListsSystemPlugin reports whether an OpenCode config file loads OpenCodeSystemPlugin.
func ListsSystemPlugin(config File) bool {
	settings, _ := config.Settings() // A file that does not parse lists no plugin.
	return slices.ContainsFunc(settings.Get("plugin").Array(), func(plugin gjson.Result) bool {
		return plugin.Str == "file://"+OpenCodeSystemPlugin
	})
}

// addOpenCodePlugin names our plugin in the config, because OpenCode does not search
// its system-wide folder for plugins.
func addOpenCodePlugin(s System, image Image, program string) ([]File, error) {
	config := image.file(s.File)
	text, err := config.Text(), checkKeys(config.Text(), "plugin")
	if err == nil && !ListsSystemPlugin(config) {
		text, err = jsonEditor{}.append(text, []string{"plugin"}, "file://"+OpenCodeSystemPlugin)
	}
	plugin := OpenCodePlugin(Entry{Program: program}.Command(s.Agent))
	return []File{{s.File, []byte(text)}, {OpenCodeSystemPlugin, []byte(plugin)}}, inFile(s.File, err)
}
