package agent

import (
	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

type openCode struct{}

// An openCodeEvent is a payload from our OpenCode plugin. OpenCode itself cannot run a
// program as a hook.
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

// Ask is not possible in OpenCode, where a plugin can only let a call through or make it
// fail.
func (*openCodeEvent) Ask(string) (any, bool) { return nil, false }
