package agent

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Judge counts allow rules too: a command that loses one is put in the sandbox.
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
	matching := func(commands []shell.Command) string {
		for _, file := range slices.Sorted(maps.Keys(rules)) {
			for _, rule := range rules[file] {
				if slices.ContainsFunc(commands, func(c shell.Command) bool { return slices.ContainsFunc(c.Forms(), rule.matches) }) {
					return fmt.Sprintf("%s has a rule for %q", file, rule)
				}
			}
		}
		return ""
	}
	check := func(rewrite *shell.Script) string { return matching(callsOfRTK(rewrite)) }
	return Ruling{Keep: matching(script.Commands), Check: check}, nil
}

func codexHome(site Site) string { return homeDir(site.Getenv, "CODEX_HOME", ".codex") }

// codexDirs lists the existing folders that hold settings.
func codexDirs(site Site) []string {
	return existing(append(projectDirs(site.Dir, ".codex"), codexHome(site), "/etc/codex"))
}
