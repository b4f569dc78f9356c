package agent

import (
	"cmp"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

const copilotManaged = "/etc/github-copilot"

type copilot struct{}

type copilotEvent struct {
	Tool   string      `json:"toolName"`
	Input  copilotArgs `json:"toolArgs"`
	Result fields      `json:"toolResult"`
	Dir    string      `json:"cwd"`
}

// copilotArgs is an object, which some releases send as a string of JSON.
type copilotArgs struct{ fields }

func (a *copilotArgs) UnmarshalJSON(data []byte) error {
	return a.fields.UnmarshalJSON([]byte(cmp.Or(asText(data), string(data))))
}

func (copilot) NewEvent() Event { return new(copilotEvent) }

func (copilot) Block(reason string) any {
	return object{"permissionDecision": "deny", "permissionDecisionReason": reason}
}

func (e *copilotEvent) Blank() bool { return e.Tool == "" }

func (e *copilotEvent) Call() (Call, bool) {
	call := Call{Command: e.Input.text("command"), Dir: e.Dir, WorkDir: e.Dir, Backend: hermes.Local}
	call.Escapes = e.Input.asksToEscape()
	return call, e.Tool == "bash" && e.Result == nil
}

// Rewrite never says "allow", which would skip every check of Copilot CLI's.
func (e *copilotEvent) Rewrite(command string, _ bool) any {
	return object{"modifiedArgs": e.Input.with("command", command)}
}

// Ask is safe in any mode: with nobody to ask, Copilot CLI denies.
func (*copilotEvent) Ask(reason string) (any, bool) {
	return object{"permissionDecision": "ask", "permissionDecisionReason": reason}, true
}
