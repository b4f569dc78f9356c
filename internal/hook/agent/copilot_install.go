package agent

import (
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

func (copilot) Config(site Site) Config {
	const policies = copilotManaged + "/policy.d"
	home := homeDir(site.Getenv, "COPILOT_HOME", ".copilot")
	return hooksFile{
		agent: "copilot", home: home, name: "hooks/rtk-hook.json",
		before: trigger{"preToolUse", "bash"}, empty: "{\n  \"version\": 1\n}\n", failsClosed: true,
		next:   []string{"start a new Copilot CLI session; no consent step is left"},
		system: System{File: policies + "/50-rtk-hook.json", Inputs: []string{policies + "/*.json"}},
		entry: func(matcher, command string) any {
			return object{"type": "command", "matcher": matcher, "bash": command, "timeoutSec": hookTimeout}
		},
		settings: func() []string {
			dirs := existing(append(projectDirs("", ".github/hooks"), filepath.Join(home, "hooks"), policies))
			return append(filesIn(".json", dirs...), filepath.Join(home, "settings.json"), filepath.Join(home, "config.json"))
		},
		check: func(s *Status, file, text string) {
			if !strings.Contains(s.Installed+file, copilotManaged) && gjson.Get(text, "disableAllHooks").Bool() {
				s.silenced("disableAllHooks", file)
			}
		},
	}
}
