package agent

import (
	"path/filepath"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
)

func (copilot) Config(site Site) Config {
	home := homeDir(site.Getenv, "COPILOT_HOME", ".copilot")
	return hooksFile{
		format: agentconf.Copilot, site: site, home: home, name: copilotHooksFile(site, home),
		next: []string{"start a new Copilot CLI session"},
		settings: func() []string {
			dirs := existing(append(projectDirs(site.Dir, ".github/hooks"), filepath.Join(home, "hooks"), copilotManaged+"/policy.d"))
			return append(filesIn(".json", dirs...), filepath.Join(home, "settings.json"), filepath.Join(home, "config.json"))
		},
	}
}

// copilotHooksFile returns the path, relative to home, of the file that install edits.
// That is a file of our own, unless the user already calls rtk-hook from another one.
func copilotHooksFile(site Site, home string) string {
	const own = "hooks/rtk-hook.json"
	for _, path := range append([]string{filepath.Join(home, own)}, filesIn(".json", filepath.Join(home, "hooks"))...) {
		settings, _ := readSettings(path) // Status reports a broken file.
		if agentconf.CallsRTKHook(settings, site.readScript) {
			return "hooks/" + filepath.Base(path)
		}
	}
	return own
}
