package agent

import (
	"cmp"
	_ "embed" // the plugin
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

//go:embed plugin/opencode.js
var openCodePlugin string

const (
	openCodeManaged = "/etc/opencode"
	// openCodeCommand starts the plugin's line that holds the hook's command line.
	openCodeCommand = "const RTK_HOOK = "
)

type openCode struct{}

// An openCodeEvent comes from our plugin, as OpenCode has no hooks of its own.
type openCodeEvent struct {
	toolEvent
	Rules []Rule `json:"rules"`
}

// A Rule is one of OpenCode's permission rules. The last that matches decides.
type Rule struct{ Permission, Pattern, Action string }

func (openCode) NewEvent() Event { return new(openCodeEvent) }

func (openCode) Block(reason string) any { return object{"block": reason} }

func (e *openCodeEvent) Call() (Call, bool) {
	call := e.call("command", "workdir", hermes.Local)
	call.Rules = e.Rules
	return call, e.Tool == "bash"
}

func (*openCodeEvent) Rewrite(command string, _ bool) any { return object{"command": command} }

// Ask is impossible: a plugin can only let a call pass, or fail it.
func (*openCodeEvent) Ask(string) (any, bool) { return nil, false }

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
	for _, file := range openCodeSettings(site) {
		settings, err := readJSON(file)
		if err != nil {
			return nil, err
		}
		rules = append(rules, openCodeRules(settings.Get("permission"))...)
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

// openCodeSettings lists the config files, the one that wins last.
func openCodeSettings(site Site) []string {
	dirs := slices.Concat(projectDirs(site.Dir, ".opencode"), projectDirs(site.Dir, "."), []string{openCodeHome(site)})
	slices.Reverse(dirs)
	files := within(append(dirs, openCodeManaged), "opencode.json", "opencode.jsonc")
	return existing(append(files, site.Getenv("OPENCODE_CONFIG")))
}

type openCodeConfig struct{ site Site }

func (openCode) Config(site Site) Config { return openCodeConfig{site} }

func (c openCodeConfig) Home() string { return openCodeHome(c.site) }

func (c openCodeConfig) File() string { return filepath.Join(c.Home(), "plugins", "rtk-hook.js") }

func (openCodeConfig) Extras(*Hook) []File { return nil }

// Edit writes the whole file, and removes only one that it wrote.
func (openCodeConfig) Edit(text string, hook *Hook) (string, error) {
	if hook != nil {
		return openCodePluginFor(hook.command("opencode")), nil
	}
	if strings.Contains(text, openCodeCommand) {
		return "", nil
	}
	return text, nil
}

func openCodePluginFor(command []string) string {
	words, _ := json.Marshal(command) // strings always encode
	return strings.Replace(openCodePlugin, openCodeCommand+"[]", openCodeCommand+string(words), 1)
}

func (c openCodeConfig) Status() (s Status, err error) {
	files := append(openCodeSettings(c.site), openCodeManaged+"/rtk-hook.js")
	for _, plugins := range within(existing(append(projectDirs("", ".opencode"), c.Home())), "plugin", "plugins") {
		files = slices.Concat(files, filesIn(".js", plugins), filesIn(".ts", plugins))
	}
	s.read(files, inspectOpenCode)
	return s, nil
}

func inspectOpenCode(s *Status, file, text string) {
	_, line, isOurs := strings.Cut(text, openCodeCommand)
	command := stringsOf(gjson.Parse(line))
	switch {
	case isOurs && len(command) > 0:
		s.found("in "+file, command[0], command)
		if strings.ReplaceAll(text, "\r\n", "\n") != openCodePluginFor(command) {
			s.obstacle(file+" is edited, or from another version of rtk-hook", "rtk-hook install opencode")
		}
	case text != "" && isRival(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))):
		s.rival("a plugin", file, "remove that file")
	case strings.Contains(filepath.Ext(file), "json"):
		for _, plugin := range stringsOf(gjson.Get(text, "plugin")) {
			if name, _, _ := strings.Cut(filepath.Base(plugin), "."); name != "rtk-hook" && isRival(name) {
				s.rival("the plugin "+plugin, file, "remove it from that list")
			}
		}
	}
}

func (openCodeConfig) Next(*Hook) []string {
	return []string{"restart OpenCode; no consent step is left"}
}

// System names the plugin in the managed config, whose folder is not searched for any.
func (openCodeConfig) System() System {
	const plugin = openCodeManaged + "/rtk-hook.js"
	return System{
		File: openCodeManaged + "/opencode.json", Inputs: []string{openCodeManaged + "/opencode.json*"}, inspect: inspectOpenCode,
		edit: func(text string, _ *Hook) (string, error) {
			settings, err := confedit.ParseJSON(text)
			if err != nil || slices.Contains(stringsOf(settings.Get("plugin")), "file://"+plugin) {
				return text, err
			}
			return confedit.AppendJSON(text, []string{"plugin"}, "file://"+plugin)
		},
		extras: func(hook *Hook) []File { return []File{{plugin, []byte(openCodePluginFor(hook.command("opencode")))}} },
	}
}
