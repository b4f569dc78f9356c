package agent

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// codex also serves Codez, a fork with its own tool names and command key.
type codex struct{}

type codexEvent struct {
	toolEvent
	Remote bool `json:"tool_target_is_remote"`
}

func (codex) NewEvent() Event { return new(codexEvent) }

func (codex) Block(reason string) any { return permission("deny", reason) }

func (e *codexEvent) Call() (Call, bool) {
	call := e.call(e.commandKey(), "workdir", hermes.Local)
	if e.Remote {
		call.Backend = "remote"
	}
	return call, e.is("PreToolUse") && e.isShell()
}

func (e *codexEvent) isShell() bool { return e.Tool == "Bash" || e.isTool("exec_command") }

// isTool allows for a namespace, as in functions.exec_command.
func (e *codexEvent) isTool(name string) bool { return strings.HasSuffix("."+e.Tool, "."+name) }

func (e *codexEvent) commandKey() string {
	if e.Input.text("command") == "" {
		return "cmd"
	}
	return "command"
}

// Rewrite always tells Codex "allow": it takes no new input without that word,
// and still judges the new command. Codez takes the input with no decision.
func (e *codexEvent) Rewrite(command string, _ bool) any {
	key := e.commandKey()
	return updatedInput(e.Input.with(key, command), e.Tool == "Bash" && key == "command")
}

// Ask is impossible: Codex takes "ask" for a failed hook, and runs the command.
func (*codexEvent) Ask(string) (any, bool) { return nil, false }

func (e *codexEvent) Output() (output.Output, bool) {
	out := e.output(asText(e.Response), e.Input.text(e.commandKey()))
	out.HidesStatus = e.Tool == "Bash"
	switch {
	case e.isShell():
		if _, rest, running := strings.Cut(out.Text, "Process running with session ID "); running {
			out.Stream = rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		}
	case e.isTool("write_stdin"):
		out.Stream = gjson.ParseBytes(e.Input["session_id"]).String()
	case e.Tool == "multi_tool_use.parallel":
		out.Parallel = true
		for _, use := range gjson.ParseBytes(e.Input["tool_uses"]).Array() {
			out.Commands = append(out.Commands, cmp.Or(use.Get("parameters.command").Str, use.Get("parameters.cmd").Str))
		}
	default:
		return out, false
	}
	return out, e.Event == "PostToolUse" && !e.Remote
}

// Replace does not say "block", which would tell Codex that the command failed.
func (*codexEvent) Replace(summary string) any {
	return object{"continue": false, "stopReason": summary}
}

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

func (codex) Config(site Site) Config {
	return hooksFile{
		agent: "codex", home: codexHome(site), name: "hooks.json",
		before:   trigger{"PreToolUse", `^(Bash|(.*\.)?exec_command)$`},
		after:    trigger{"PostToolUse", `^(Bash|(.*\.)?(exec_command|write_stdin)|multi_tool_use\.parallel)$`},
		next:     []string{"start Codex, open /hooks and trust rtk-hook; Codex skips the hook until then"},
		system:   System{File: "/etc/codex/hooks.json", Inputs: []string{"/etc/codex/hooks.json", "/etc/codex/*.toml"}},
		settings: func() []string { return within(codexDirs(site), "hooks.json", "config.toml") },
		check:    checkCodex,
	}
}

func checkCodex(s *Status, file, text string) {
	gjson.Get(text, "plugins").ForEach(func(name, plugin gjson.Result) bool {
		if plugin.Get("enabled").Bool() && isRival(name.Str) {
			s.rival("the plugin "+name.Raw, file, "set its `enabled` to false")
		}
		return true
	})
	if gjson.Get(text, "features.hooks").Type == gjson.False {
		s.obstacle(file+" switches hooks off", "codex features enable hooks")
	}
	s.Trust = &Obstacle{"only Codex can tell whether the hook is trusted", "open /hooks in Codex"}
	if strings.HasPrefix(s.Installed, "in /etc/codex/") {
		s.Trust = nil
	}
}
