package agent

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/budget"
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
	call := e.call("command", "workdir", hermes.Local)
	call.Mode, call.Escapes = string(e.Mode), e.Input.asksToEscape()
	return call, e.is("PreToolUse") && e.Tool == "Bash"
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
	if home := claudeHome(site); slices.Contains(files, filepath.Join(home, "settings.json")) {
		files = append(files, filepath.Join(home, "remote-settings.json")) // its copy of an organisation's
	}
	for _, d := range existing([]string{"/etc/claude-code", "/Library/Application Support/ClaudeCode"}) {
		files = append(files, filepath.Join(d, "managed-settings.json"))
		files = append(files, filesIn(filepath.Join(d, "managed-settings.d"), ".json")...)
	}
	return files
}

func isManaged(file string) bool { return strings.Contains(file, "/managed-settings.") }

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
	isOwn := s.Installed != "" && !isManaged(s.Installed)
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
		edit: c.Edit, inspect: c.inspect,
	}
}

func (claudeConfig) Next(*Hook) []string {
	return []string{"start a new Claude Code session, and check that /hooks lists rtk-hook; no consent step is left"}
}
