package agent

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/budget"
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

// maxKeptStderr is the most of Claude Code's stderr that stays beside a summary.
const maxKeptStderr = 2 << 10

type claude struct{}

type claudeEvent struct {
	toolEvent
	Mode scalar `json:"permission_mode"`
}

func (claude) NewEvent() Event { return new(claudeEvent) }

func (claude) Block(reason string) any { return permission("deny", reason) }

func (e *claudeEvent) Call() (Call, bool) {
	return e.call("command", "workdir", hermes.Local), e.is("PreToolUse") && e.Tool == "Bash"
}

// Rewrite says "allow", which skips the prompt, only if the original had none.
func (e *claudeEvent) Rewrite(command string, allowed bool) any {
	return updatedInput(e.Input.with("command", command), allowed)
}

func (e *claudeEvent) Ask(reason string) (any, bool) {
	return permission("ask", reason), e.Mode != "bypassPermissions" && e.Mode != "dontAsk"
}

func (e *claudeEvent) Output() (budget.Output, bool) {
	response := e.response()
	text := response.text("stdout")
	if stderr := response.text("stderr"); len(stderr) > maxKeptStderr {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += stderr
	}
	isResult := e.Event == "PostToolUse" && e.Tool == "Bash"
	return e.output(text, e.Input.text("command")), isResult && string(response["isImage"]) != "true"
}

// Replace keeps the response's shape, or Claude Code would ignore it.
func (e *claudeEvent) Replace(summary string) any {
	response := e.response()
	updated := response.with("stdout", summary)
	if len(response.text("stderr")) > maxKeptStderr {
		updated["stderr"] = ""
	}
	return object{"hookSpecificOutput": object{"hookEventName": "PostToolUse", "updatedToolOutput": updated}}
}

func (e *claudeEvent) response() (f fields) {
	_ = f.UnmarshalJSON(e.Response) // it was valid as a part of the payload
	return f
}

// updatedInput is the reply that replaces a tool's whole input.
func updatedInput(input object, allow bool) any {
	output := object{"hookEventName": "PreToolUse", "updatedInput": input}
	if allow {
		output["permissionDecision"] = "allow"
	}
	return object{"hookSpecificOutput": output}
}

func permission(decision, reason string) any {
	return object{"hookSpecificOutput": object{
		"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
	}}
}

// Rule reads the settings itself: rtk reports an ask rule as it does no rule.
func (claude) Rule(site Site, script *shell.Script) (string, error) {
	if strings.Contains(site.Dir, "/.claude/worktrees/") && script.Any(func(c shell.Command) bool { return c.Program() == "git" }) {
		return "Claude Code refuses `rtk git` in its worktrees", nil
	}
	texts := spellings(script)
	for _, file := range claudeSettings(site) {
		data, err := readOptional(file)
		if err != nil {
			return "", err
		}
		if data = bytes.TrimSpace(pretty.SpecInPlace(data)); len(data) > 0 && !gjson.ValidBytes(data) {
			return "", fmt.Errorf("%s: not valid JSON, so its permission rules are unknown; mend the file", file)
		}
		for _, kind := range []string{"deny", "ask"} {
			for _, rule := range gjson.GetBytes(data, "permissions."+kind).Array() {
				if claudeRuleMatches(rule.String(), script, texts) {
					return fmt.Sprintf("%s has the %s rule %s", file, kind, rule), nil
				}
			}
		}
	}
	return "", nil
}

func claudeRuleMatches(rule string, script *shell.Script, texts []string) bool {
	tool, pattern, scoped := strings.Cut(strings.TrimSpace(rule), "(")
	if pattern = strings.TrimSuffix(pattern, ")"); !scoped || pattern == "" {
		pattern = "*"
	}
	switch strings.ToLower(tool) {
	case "bash", "*":
		// Both `git push:*` and `git push *` match `git push` as well.
		pattern = strings.Replace(pattern, ":*", " *", 1)
		return slices.ContainsFunc(texts, func(text string) bool { return wildcard(pattern, text) || wildcard(pattern, text+" ") })
	case "read":
		// These rules also stop `cat FILE`, but not `rtk read FILE`.
		return script.Any(func(c shell.Command) bool {
			return slices.ContainsFunc(c.Args(), func(arg string) bool { return mayName(pattern, arg) })
		})
	}
	return false
}

// mayName reports whether a part of file matches the last telling part of a
// path pattern: secrets, for ./secrets/**.
func mayName(pattern, file string) bool {
	name := widen(path.Base(strings.TrimRight(pattern, "*/")))
	if name == "." || name == "~" {
		return true
	}
	if base := path.Base(pattern); strings.Trim(base, "*") != "" {
		name = widen(base)
	}
	return slices.ContainsFunc(strings.Split(file, "/"), func(part string) bool { return wildcard(name, part) })
}

func claudeHome(site Site) string { return homeDir(site.Getenv, "CLAUDE_CONFIG_DIR", ".claude") }

// claudeSettings lists the files that may hold settings.
func claudeSettings(site Site) []string {
	dirs := projectDirs(site.Dir, ".claude")
	if project := site.Getenv("CLAUDE_PROJECT_DIR"); project != "" {
		dirs = append(dirs, filepath.Join(project, ".claude"))
	}
	var files []string
	for _, d := range existing(append(dirs, claudeHome(site))) {
		files = append(files, filepath.Join(d, "settings.json"), filepath.Join(d, "settings.local.json"))
	}
	for _, d := range existing([]string{"/etc/claude-code", "/Library/Application Support/ClaudeCode"}) {
		files = append(files, filepath.Join(d, "managed-settings.json"))
		files = append(files, filesIn(filepath.Join(d, "managed-settings.d"), ".json")...)
	}
	return files
}

type claudeConfig struct{ hooksFile }

func (claude) Config(site Site) Config { return newClaudeConfig(site) }

func newClaudeConfig(site Site) claudeConfig {
	return claudeConfig{hooksFile{
		site: site, agent: "claude", home: claudeHome(site), name: "settings.json",
		before: trigger{"PreToolUse", "Bash"}, after: trigger{"PostToolUse", "Bash"},
	}}
}

func (c claudeConfig) Status() (s Status, err error) {
	s.read(claudeSettings(c.site), c.inspect)
	return s, nil
}

func (c claudeConfig) inspect(s *Status, file, text string) {
	c.scan(s, file, text)
	// The managed files come last, and may hold the hook themselves.
	isOwn := s.Installed != "" && !strings.Contains(s.Installed, "managed-settings")
	if gjson.Get(text, "disableAllHooks").Bool() {
		s.obstacle("disableAllHooks in "+file+" silences the hook", "remove that setting")
	} else if isOwn && gjson.Get(text, "allowManagedHooksOnly").Bool() {
		s.obstacle("allowManagedHooksOnly in "+file+" silences the hook", "remove that setting")
	}
}

func (claude) system() System {
	c := newClaudeConfig(nowhere)
	const managed = "/etc/claude-code/managed-settings"
	return System{
		File: managed + ".d/50-rtk-hook.json", Inputs: []string{managed + ".json", managed + ".d/*.json"},
		hooks: c.hooksFile, inspect: c.inspect,
	}
}

func (claudeConfig) Next(*Hook) []string {
	return []string{"start a new Claude Code session, and check that /hooks lists rtk-hook; no consent step is left"}
}
