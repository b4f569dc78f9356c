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
	call.Mode, call.LeavesSandbox = string(e.Mode), e.Input.asksToLeaveSandbox()
	return call, e.is("PreToolUse") && e.Tool == "Bash"
}

// Rewrite adds "allow", which skips Claude Code's permission prompt, only if the
// original would have run without one.
func (e *claudeEvent) Rewrite(command string, allowed bool) any {
	return updatedInput(e.Input.with("command", command), allowed)
}

func (e *claudeEvent) Ask(reason string) (any, bool) {
	return permission("ask", reason), e.Mode != "bypassPermissions" && e.Mode != "dontAsk"
}
