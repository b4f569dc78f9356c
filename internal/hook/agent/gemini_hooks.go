package agent

import "path/filepath"

// competingHook looks for any other hook in Gemini CLI's settings and extensions. Hooks
// run either in parallel, where only one change can win, or in turn, where a later hook
// would see our rewrite instead of the original.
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
		if record, _ := readSettings(file); record.Get("type").Str == "link" { // A broken record is skipped, since Gemini CLI cannot use it either.
			dirs = append(dirs, record.Get("source").Str)
		}
	}
	return dirs
}
