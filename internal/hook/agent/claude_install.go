package agent

import "github.com/rtk-inject/rtk-inject/internal/agentconf"

func (claude) Config(site Site) Config {
	return hooksFile{
		format: agentconf.Claude, site: site, home: claudeHome(site), name: "settings.json",
		next:     []string{"start a new Claude Code session; /hooks there should list rtk-hook"},
		settings: func() []string { return claudeSettings(site) },
	}
}
