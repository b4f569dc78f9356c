package agent

import (
	"path/filepath"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
)

func (codex) Config(site Site) Config {
	home := codexHome(site)
	read := func(name string) agentconf.File {
		path := filepath.Join(home, name)
		content, _ := agentconf.ReadFile(path) // Status reports a file that cannot be read.
		return agentconf.File{Path: path, Content: content}
	}
	hooksJSON, configTOML := read("hooks.json"), read("config.toml")
	return hooksFile{
		format: agentconf.Codex, site: site, home: home, name: filepath.Base(agentconf.CodexHooksFile(hooksJSON, configTOML)),
		next:     []string{"start Codex, open /hooks and trust rtk-hook; Codex skips the hook until then"},
		settings: func() []string { return within(codexDirs(site), "hooks.json", "config.toml", "requirements.toml") },
		check: func(s *Status, _ []agentconf.File) {
			if !s.SystemWide { // Codex trusts the administrator's hooks without asking.
				checkCodexTrust(s, configTOML)
			}
			if !slices.ContainsFunc([]agentconf.File{hooksJSON, configTOML}, hasNoHooks) {
				s.Remark = &agentconf.Obstacle{
					What: "Codex warns at each start, because both " + hooksJSON.Path + " and " + configTOML.Path + " have hooks",
					Fix:  "run `rtk-hook uninstall codex`, move any other hooks into one of the two files, and install again",
				}
			}
		},
	}
}

func hasNoHooks(file agentconf.File) bool {
	settings, _ := file.Settings() // A file that does not parse counts as having no hooks.
	return len(agentconf.Hooks(settings)) == 0
}
