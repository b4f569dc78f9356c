package agent

import (
	"strings"

	"github.com/tidwall/gjson"
)

func (codex) Config(site Site) Config {
	return hooksFile{
		agent: "codex", home: codexHome(site), name: "hooks.json",
		before:   trigger{"PreToolUse", `^(Bash|(.*\.)?exec_command)$`},
		after:    trigger{"PostToolUse", `^(Bash|(.*\.)?(exec_command|write_stdin)|multi_tool_use\.parallel)$`},
		next:     []string{"start Codex, open /hooks and trust rtk-hook; Codex skips the hook until then"},
		system:   System{File: "/etc/codex/hooks.json", Inputs: []string{"/etc/codex/hooks.json", "/etc/codex/*.toml"}},
		settings: func() []string { return within(codexDirs(site), "hooks.json", "config.toml") },
		check:    checkCodex,
	}
}

func checkCodex(s *Status, file, text string) {
	gjson.Get(text, "plugins").ForEach(func(name, plugin gjson.Result) bool {
		if plugin.Get("enabled").Bool() && isRival(name.Str) {
			s.rival("the plugin "+name.Raw, file, "set its `enabled` to false")
		}
		return true
	})
	if gjson.Get(text, "features.hooks").Type == gjson.False {
		s.obstacle(file+" switches hooks off", "codex features enable hooks")
	}
	s.Trust = &Obstacle{"only Codex can tell whether the hook is trusted", "open /hooks in Codex"}
	if strings.HasPrefix(s.Installed, "in /etc/codex/") {
		s.Trust = nil
	}
}
