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

// Judge permits a rewrite only if OpenCode's rules allow every command in both the
// original and the rewrite. It is not enough that both would prompt, because the user
// may already have answered "always" for the original.
func (openCode) Judge(site Site, script *shell.Script) (Ruling, error) {
	sources, err := openCodeSources(site)
	if err != nil {
		return Ruling{}, err
	}
	rules := site.Rules
	if rules == nil {
		rules = configuredRules(site, sources)
	}
	shellPath := site.Getenv("SHELL")
	for _, source := range sources {
		shellPath = cmp.Or(source.settings.Get("shell").Str, shellPath)
	}
	check := func(script *shell.Script) string { return firstNotAllowed(rules, script) }
	return Ruling{Objection: cmp.Or(unknownShell(site, shellPath), check(script)), Check: check, MayUseSandbox: true}, nil
}

// firstNotAllowed describes the first command of the script that OpenCode's rules do
// not allow, or returns "".
func firstNotAllowed(rules []Rule, script *shell.Script) string {
	for _, c := range script.Commands {
		texts := []string{c.Source, strings.Join(c.Forms()[0], " ")}
		if strings.Contains(script.Text, ">") {
			texts = append(texts, c.Source+" 2>&1") // OpenCode matches rules against the redirections too, so also try the command with one.
		}
		for _, text := range texts {
			if rule := lastMatch(rules, text); rule.Action != "allow" && c.Program() != "cd" {
				return fmt.Sprintf("OpenCode's rule %q says %s for `%.40s`", rule.Pattern, rule.Action, text)
			}
		}
	}
	return ""
}

// lastMatch returns the rule that decides about a command.
func lastMatch(rules []Rule, command string) Rule {
	for _, rule := range slices.Backward(rules) {
		pattern := rule.Pattern
		if rule.Action != "allow" {
			pattern = strings.ReplaceAll(pattern, "?", "*") // This may match too much, which only means that a command is not rewritten.
		}
		if wildcard(rule.Permission, "bash") && (wildcard(pattern, command) || wildcard(strings.TrimSuffix(pattern, " *"), command)) {
			return rule
		}
	}
	return Rule{Pattern: "*", Action: "ask"}
}

// configuredRules returns the rules of the config files, for a call that does not come
// from our plugin. The plugin sends the session's own rules.
func configuredRules(site Site, sources []settingsSource) []Rule {
	rules := []Rule{{"*", "*", "allow"}}
	for _, source := range sources {
		rules = append(rules, openCodeRules(source.settings.Get("permission"))...)
	}
	return append(rules, openCodeRules(gjson.Parse(site.Getenv("OPENCODE_PERMISSION")))...)
}

// openCodeRules flattens the permission setting into a list. Its full form is {TOOL:
// {PATTERN: ACTION}}, and a bare action may replace the inner or the outer object.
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

// openCodeDirs lists the existing folders that hold OpenCode's config files and plugins,
// from the lowest precedence to the highest.
func openCodeDirs(site Site) []string {
	dirs := projectDirs(site.Dir, ".opencode")
	slices.Reverse(dirs)
	inHome := homeDir(site.Getenv, "", ".opencode")
	return existing(slices.Concat([]string{openCodeHome(site), inHome}, dirs, []string{site.Getenv("OPENCODE_CONFIG_DIR")}))
}

// openCodeSettings lists OpenCode's existing config files, from the lowest precedence to
// the highest.
func openCodeSettings(site Site) []string {
	projects := projectDirs(site.Dir, ".")
	slices.Reverse(projects)
	names := []string{"opencode.json", "opencode.jsonc"}
	return existing(slices.Concat(
		within([]string{openCodeHome(site)}, "config.json", names[0], names[1]), []string{site.Getenv("OPENCODE_CONFIG")},
		within(projects, names...), within(openCodeDirs(site), names...), within([]string{openCodeManaged}, names...)))
}

// openCodeSources reads OpenCode's config files, and the config in
// OPENCODE_CONFIG_CONTENT.
func openCodeSources(site Site) ([]settingsSource, error) {
	const variable = "OPENCODE_CONFIG_CONTENT"
	sources, err := readSources(openCodeSettings(site))
	inline, inlineErr := parseJSON(variable, []byte(site.Getenv(variable)))
	return append(sources, settingsSource{variable, inline}), cmp.Or(err, inlineErr)
}
