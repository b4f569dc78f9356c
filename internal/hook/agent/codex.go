package agent

import (
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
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
	call.Shell, call.Ephemeral = e.Input.text("shell"), string(e.Transcript) == "null"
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
