package agent

import (
	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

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
