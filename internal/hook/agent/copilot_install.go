package agent

import (
	"path/filepath"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
)

func (copilot) Config(site Site) Config {
	home := homeDir(site.Getenv, "COPILOT_HOME", ".copilot")
	return hooksFile{
		format: agentconf.Copilot, site: site, home: home, name: "hooks/rtk-hook.json",
		next: []string{"start a new Copilot CLI session"},
		settings: func() []string {
			dirs := existing(append(projectDirs(site.Dir, ".github/hooks"), filepath.Join(home, "hooks"), copilotManaged+"/policy.d"))
			return append(filesIn(".json", dirs...), filepath.Join(home, "settings.json"), filepath.Join(home, "config.json"))
		},
	}
}
