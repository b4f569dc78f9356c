package agent

import "path/filepath"

// competingHook counts every other hook. Gemini CLI either runs them in parallel,
// so that only one change can win, or shows each the command that the last one left.
func (gemini) competingHook(site Site, stage Stage) (string, error) {
	query := hookQuery{[]string{"BeforeTool"}, []string{geminiShell}}
	if stage == After {
		query.events = []string{"AfterTool"}
	}
	sources, err := readSources(geminiSettings(site))
	if found := query.firstIn(sources); found != "" || err != nil {
		return found, err
	}
	return query.firstInPlugins(geminiExtensions(site))
}

// geminiExtensions lists the folders of the installed extensions. A linked extension
// stays in the folder that its installation record names.
func geminiExtensions(site Site) []string {
	dirs := subfolders(filepath.Join(geminiHome(site), "extensions"))
	for _, file := range within(dirs, ".gemini-extension-install.json") {
		if record, _ := readSettings(file); record.Get("type").Str == "link" { // Gemini CLI cannot follow a broken record.
			dirs = append(dirs, record.Get("source").Str)
		}
	}
	return dirs
}
