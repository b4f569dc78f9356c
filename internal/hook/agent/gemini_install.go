package agent

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
)

func (gemini) Config(site Site) Config {
	return hooksFile{
		format: agentconf.Gemini, site: site, home: geminiHome(site), name: "settings.json",
		next:     []string{"start a new Gemini CLI session in a folder that you trust; commands are rewritten only with --yolo"},
		settings: func() []string { return geminiSettings(site) },
		check: func(s *Status, files []agentconf.File) {
			if dir := canonical(site.Dir); !geminiTrusts(site, dir, files) {
				s.Skipped[Before] = &agentconf.Obstacle{
					What: "Gemini CLI does not trust the folder " + dir + ", and runs no hook there",
					Fix:  "run /permissions in Gemini CLI to trust the folder, or set GEMINI_CLI_TRUST_WORKSPACE=true",
				}
			}
		},
	}
}

// geminiTrusts reports whether Gemini CLI trusts dir. Of the rules in its list of
// trusted folders that cover dir, the one with the longest path decides.
func geminiTrusts(site Site, dir string, settingsFiles []agentconf.File) bool {
	asksForTrust := true
	for _, file := range settingsFiles {
		settings, _ := file.Settings() // Status reports a file that does not parse.
		isOfProject := !filepath.IsAbs(file.Path) || filepath.Dir(filepath.Dir(file.Path)) == site.Dir && filepath.Dir(file.Path) != geminiHome(site)
		if enabled := settings.Get("security.folderTrust.enabled"); enabled.Exists() && !isOfProject {
			asksForTrust = enabled.Bool()
		}
	}
	if !asksForTrust || site.Getenv("GEMINI_CLI_TRUST_WORKSPACE") == "true" {
		return true
	}
	list := cmp.Or(site.Getenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), filepath.Join(geminiHome(site), "trustedFolders.json"))
	rules, _ := readSettings(list) // If the list cannot be read, no folder is trusted.
	longest, isTrusted := -1, false
	for path, level := range rules.Map() {
		folder := path
		if level.Str == "TRUST_PARENT" {
			folder = filepath.Dir(path)
		}
		if len(path) > longest && strings.HasPrefix(dir+"/", strings.TrimSuffix(canonical(folder), "/")+"/") {
			longest, isTrusted = len(path), strings.HasPrefix(level.Str, "TRUST_")
		}
	}
	return isTrusted
}

// canonical makes a path absolute and, if it exists, resolves its symlinks.
func canonical(path string) string {
	path, _ = filepath.Abs(path) // If this fails, the path is empty and matches no other.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
