package agent

import (
	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

type openCode struct{}

// An openCodeEvent comes from our plugin, as OpenCode has no hooks of its own.
type openCodeEvent struct {
	toolEvent
	Rules    []Rule `json:"rules"`
	ExitCode scalar `json:"exit_code"` // after a command, unless it was stopped
}

// A Rule is one of OpenCode's permission rules. The last that matches decides.
type Rule struct{ Permission, Pattern, Action string }

func (openCode) NewEvent() Event { return new(openCodeEvent) }

func (openCode) Block(reason string) any { return object{"block": reason} }

func (e *openCodeEvent) Call() (Call, bool) {
	call := e.call("command", "workdir", hermes.Local)
	call.Rules = e.Rules
	return call, e.Tool == "bash" && e.Event != openCodeAfter
}

func (*openCodeEvent) Rewrite(command string, _ bool) any { return object{"command": command} }

// Ask is impossible: a plugin can only let a call pass, or fail it.
func (*openCodeEvent) Ask(string) (any, bool) { return nil, false }
