package agent

import (
	_ "embed" // the plugin
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
)

//go:embed plugin/opencode.js
var openCodePlugin string

const (
	openCodeManaged = "/etc/opencode"
	// openCodeCommand starts the plugin's line that holds the hook's command line.
	openCodeCommand = "const RTK_HOOK = "
)

type openCodeConfig struct{ site Site }

func (openCode) Config(site Site) Config { return openCodeConfig{site} }

func (c openCodeConfig) Home() string { return openCodeHome(c.site) }

func (c openCodeConfig) File() string { return filepath.Join(c.Home(), "plugins", "rtk-hook.js") }

func (openCodeConfig) Extras(*Installation) []File { return nil }

// Edit writes the whole file, and removes only one that it wrote.
func (openCodeConfig) Edit(text string, hook *Installation) (string, error) {
	if hook != nil {
		return openCodePluginFor(hook.command("opencode")), nil
	}
	if strings.Contains(text, openCodeCommand) {
		return "", nil
	}
	return text, nil
}

func openCodePluginFor(command []string) string {
	words, _ := json.Marshal(command) // strings always encode
	return strings.Replace(openCodePlugin, openCodeCommand+"[]", openCodeCommand+string(words), 1)
}

func (c openCodeConfig) Status() (s Status, err error) {
	files := append(openCodeSettings(c.site), openCodeManaged+"/rtk-hook.js")
	for _, plugins := range within(existing(append(projectDirs("", ".opencode"), c.Home())), "plugin", "plugins") {
		files = slices.Concat(files, filesIn(".js", plugins), filesIn(".ts", plugins))
	}
	s.read(files, inspectOpenCode)
	return s, nil
}

func inspectOpenCode(s *Status, file, text string) {
	_, line, isOurs := strings.Cut(text, openCodeCommand)
	command := stringsOf(gjson.Parse(line))
	switch {
	case isOurs && len(command) > 0:
		s.found("in "+file, command[0], command)
		if strings.ReplaceAll(text, "\r\n", "\n") != openCodePluginFor(command) {
			s.obstacle(file+" is edited, or from another version of rtk-hook", "rtk-hook install opencode")
		}
	case text != "" && isRival(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))):
		s.rival("a plugin", file, "remove that file")
	case strings.Contains(filepath.Ext(file), "json"):
		for _, plugin := range stringsOf(gjson.Get(text, "plugin")) {
			if name, _, _ := strings.Cut(filepath.Base(plugin), "."); name != "rtk-hook" && isRival(name) {
				s.rival("the plugin "+plugin, file, "remove it from that list")
			}
		}
	}
}

func (openCodeConfig) Next(*Installation) []string {
	return []string{"restart OpenCode; no consent step is left"}
}

// System names the plugin in the managed config, whose folder is not searched for any.
func (openCodeConfig) System() System {
	const plugin = openCodeManaged + "/rtk-hook.js"
	return System{
		File: openCodeManaged + "/opencode.json", Inputs: []string{openCodeManaged + "/opencode.json*"}, inspect: inspectOpenCode,
		edit: func(text string, _ *Installation) (string, error) {
			settings, err := confedit.ParseJSON(text)
			if err != nil || slices.Contains(stringsOf(settings.Get("plugin")), "file://"+plugin) {
				return text, err
			}
			return confedit.AppendJSON(text, []string{"plugin"}, "file://"+plugin)
		},
		extras: func(hook *Installation) []File {
			return []File{{plugin, []byte(openCodePluginFor(hook.command("opencode")))}}
		},
	}
}
