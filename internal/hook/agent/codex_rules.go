package agent

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Judge objects to a command that any of Codex's prefix rules matches. That includes
// allow rules, because a rewrite would no longer match one and Codex would run it in the
// sandbox.
func (codex) Judge(site Site, script *shell.Script) (Ruling, error) {
	rules := map[string][]prefixRule{} // by file
	for _, dir := range codexDirs(site) {
		for _, file := range append(filesIn(".rules", filepath.Join(dir, "rules")), filepath.Join(dir, "requirements.toml")) {
			data, err := readOptional(file)
			if err != nil {
				return Ruling{}, err
			}
			rules[file] = prefixRules(string(data))
		}
	}
	matching := func(script *shell.Script) string {
		for _, file := range slices.Sorted(maps.Keys(rules)) {
			for _, rule := range rules[file] {
				if script.Any(func(c shell.Command) bool { return slices.ContainsFunc(c.Forms(), rule.matches) }) {
					return fmt.Sprintf("%s has a rule for %q", file, rule)
				}
			}
		}
		return ""
	}
	ruling := Ruling{Objection: cmp.Or(matching(script), unknownShell(site, site.Shell, site.Getenv("SHELL"))), Check: matching, ReadsOnlyLists: true}
	if ruling.Objection == "" && !runs(script, buildTools) && codexAsksAboutUnknownCommands(site) {
		ruling.Objection = `with the approval policy "untrusted", Codex might ask about the rewrite and not the original`
	}
	return ruling, nil
}

// codexAsksAboutUnknownCommands reports whether Codex may run only the commands that it
// knows to be harmless without a prompt.
func codexAsksAboutUnknownCommands(site Site) bool {
	sources, _ := readSources(filesIn(".toml", codexDirs(site)...)) // CompetingHook reports a broken file.
	return slices.ContainsFunc(site.args(), func(arg string) bool { return strings.Contains(arg, "untrusted") }) ||
		slices.ContainsFunc(sources, func(s settingsSource) bool { return s.settings.Get("approval_policy").Str == "untrusted" })
}

func codexHome(site Site) string { return homeDir(site.Getenv, "CODEX_HOME", ".codex") }

// codexDirs lists the existing folders that hold settings.
func codexDirs(site Site) []string {
	return existing(append(projectDirs(site.Dir, ".codex"), codexHome(site), "/etc/codex"))
}
