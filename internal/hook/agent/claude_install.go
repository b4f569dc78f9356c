package agent

import (
	"github.com/tidwall/gjson"
)

func (claude) Config(site Site) Config {
	const managed = "/etc/claude-code/managed-settings"
	return hooksFile{
		agent: "claude", home: claudeHome(site), name: "settings.json",
		before: trigger{"PreToolUse", "Bash"}, after: trigger{"PostToolUse", "Bash"},
		next:     []string{"start a new Claude Code session, and check that /hooks lists rtk-hook; no consent step is left"},
		system:   System{File: managed + ".d/50-rtk-hook.json", Inputs: []string{managed + ".json", managed + ".d/*.json"}},
		settings: func() []string { return claudeSettings(site) },
		check: func(s *Status, file, text string) {
			// The managed files come last, and may hold the hook themselves.
			isOwn := s.Installed != "" && !isManaged(s.Installed)
			if gjson.Get(text, "disableAllHooks").Bool() {
				s.silenced("disableAllHooks", file)
			} else if isOwn && gjson.Get(text, "allowManagedHooksOnly").Bool() {
				s.silenced("allowManagedHooksOnly", file)
			}
		},
	}
}
