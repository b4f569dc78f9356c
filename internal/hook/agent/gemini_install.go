package agent

import (
	"slices"

	"github.com/tidwall/gjson"
)

func (gemini) Config(site Site) Config {
	return hooksFile{
		agent: "gemini", home: geminiHome(site), name: "settings.json", before: trigger{"BeforeTool", geminiShell},
		next: []string{
			"start a new Gemini CLI session", "commands are rewritten only with --yolo, or where all of " + geminiShell + " is allowed",
		},
		system: System{File: "/etc/gemini-cli/settings.json", Inputs: []string{"/etc/gemini-cli/*.json"}},
		entry: func(matcher, command string) any { // its timeout is in milliseconds
			return hookGroup{matcher, []hookDef{{"command", command, 1000 * hookTimeout}}}
		},
		settings: func() []string { return geminiSettings(site) },
		check: func(s *Status, file, text string) {
			isOurs := func(command string) bool { return ourProgram(command) != "" }
			if gjson.Get(text, "hooksConfig.enabled").Type == gjson.False {
				s.silenced("hooksConfig.enabled", file)
			} else if slices.ContainsFunc(stringsOf(gjson.Get(text, "hooksConfig.disabled")), isOurs) {
				s.obstacle("hooksConfig.disabled in "+file+" names the hook", "remove it from that list")
			}
		},
	}
}
