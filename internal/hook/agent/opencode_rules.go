package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// Judge needs every command of the original and of the rewrite to be allowed. If
// both would ask, an earlier answer of "always" may cover only the original.
func (openCode) Judge(site Site, script *shell.Script) (ruling Ruling, err error) {
	rules := site.Rules
	if rules == nil {
		if rules, err = readOpenCodeRules(site); err != nil {
			return ruling, err
		}
	}
	notAllowed := func(script *shell.Script) string {
		for _, c := range script.Commands {
			texts := []string{c.Source}
			if strings.Contains(script.Text, ">") {
				texts = append(texts, c.Source+" 2>&1") // a rule sees a redirection too
			}
			for _, text := range texts {
				if rule := lastMatch(rules, text); rule.Action != "allow" && c.Program() != "cd" {
					return fmt.Sprintf("OpenCode's rule %q says %s for `%s`", rule.Pattern, rule.Action, c.Source)
				}
			}
		}
		return ""
	}
	// Another plugin may change the shell's PATH, or move it into a sandbox.
	ruling = Ruling{Keep: notAllowed(script), SelfCheck: true}
	ruling.Check = func(rewrite *shell.Script) string {
		if runs(script, "cat") && !strings.Contains(rewrite.Text, script.Text) {
			return "without the self-check, OpenCode would not see the paths that cat reads"
		}
		return notAllowed(rewrite)
	}
	return ruling, nil
}

func lastMatch(rules []Rule, command string) Rule {
	for _, rule := range slices.Backward(rules) {
		pattern := rule.Pattern
		if rule.Action != "allow" {
			pattern = strings.ReplaceAll(pattern, "?", "*") // matching too much only costs a rewrite
		}
		if wildcard(rule.Permission, "bash") && (wildcard(pattern, command) || wildcard(strings.TrimSuffix(pattern, " *"), command)) {
			return rule
		}
	}
	return Rule{Pattern: "*", Action: "ask"}
}

// readOpenCodeRules stands in for the plugin, which sends the session's own rules.
func readOpenCodeRules(site Site) ([]Rule, error) {
	rules := []Rule{{"*", "*", "allow"}}
	sources, err := openCodeSources(site)
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		rules = append(rules, openCodeRules(source.settings.Get("permission"))...)
	}
	return append(rules, openCodeRules(gjson.Parse(site.Getenv("OPENCODE_PERMISSION")))...), nil
}

// openCodeRules reads {TOOL: {PATTERN: ACTION}}, where an action may stand for either object.
func openCodeRules(permission gjson.Result) (rules []Rule) {
	permission.ForEach(func(tool, patterns gjson.Result) bool {
		patterns.ForEach(func(pattern, action gjson.Result) bool {
			rules = append(rules, Rule{cmp.Or(tool.Str, "*"), cmp.Or(pattern.Str, "*"), action.Str})
			return true
		})
		return true
	})
	return rules
}

func openCodeHome(site Site) string {
	if config := homeDir(site.Getenv, "XDG_CONFIG_HOME", ".config"); config != "" {
		return filepath.Join(config, "opencode")
	}
	return ""
}

// openCodeDirs lists the existing folders that hold config files and plugins, the one that wins last.
func openCodeDirs(site Site) []string {
	dirs := projectDirs(site.Dir, ".opencode")
	slices.Reverse(dirs)
	inHome := homeDir(site.Getenv, "", ".opencode")
	return existing(slices.Concat([]string{openCodeHome(site), inHome}, dirs, []string{site.Getenv("OPENCODE_CONFIG_DIR")}))
}

// openCodeSettings lists the existing config files, the one that wins last.
func openCodeSettings(site Site) []string {
	projects := projectDirs(site.Dir, ".")
	slices.Reverse(projects)
	names := []string{"opencode.json", "opencode.jsonc"}
	return existing(slices.Concat(
		within([]string{openCodeHome(site)}, "config.json", names[0], names[1]), []string{site.Getenv("OPENCODE_CONFIG")},
		within(projects, names...), within(openCodeDirs(site), names...), within([]string{openCodeManaged}, names...)))
}

// openCodeSources reads the config files, and the config that a variable holds.
func openCodeSources(site Site) ([]settingsSource, error) {
	const variable = "OPENCODE_CONFIG_CONTENT"
	sources, err := readSources(openCodeSettings(site))
	inline, inlineErr := parseJSON(variable, []byte(site.Getenv(variable)))
	return append(sources, settingsSource{variable, inline}), cmp.Or(err, inlineErr)
}
