package agent

import (
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

// codex is the adapter for Codex and for its fork Codez, which has other names for the
// shell tool and for its command.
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

// isTool reports whether the event is for the named tool, with or without a namespace as
// in functions.exec_command.
func (e *codexEvent) isTool(name string) bool { return strings.HasSuffix("."+e.Tool, "."+name) }

func (e *codexEvent) commandKey() string {
	if e.Input.text("command") == "" {
		return "cmd"
	}
	return "command"
}

// Rewrite always says "allow" to Codex, which otherwise ignores the new input. That
// skips no check, because Codex still applies its rules to the new command. Codez gets
// the new input without a decision.
func (e *codexEvent) Rewrite(command string, _ bool) any {
	key := e.commandKey()
	return updatedInput(e.Input.with(key, command), e.Tool == "Bash" && key == "command")
}

// Ask is not possible in Codex, which treats an "ask" reply as a failed hook and runs
// the command.
func (*codexEvent) Ask(string) (any, bool) { return nil, false }
