package agent

import (
	"encoding/json"
	"strings"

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

// copilotArgs holds a tool's arguments. Some releases of Copilot CLI send them as an
// object, and others as a string that contains JSON.
type copilotArgs struct{ fields }

func (a *copilotArgs) UnmarshalJSON(data []byte) error {
	if text := asText(data); strings.HasPrefix(text, "{") {
		return json.Unmarshal([]byte(text), &a.fields)
	}
	return a.fields.UnmarshalJSON(data)
}

func (copilot) NewEvent() Event { return new(copilotEvent) }

func (copilot) Block(reason string) any {
	return object{"permissionDecision": "deny", "permissionDecisionReason": reason}
}

func (e *copilotEvent) Blank() bool { return e.Tool == "" }

func (e *copilotEvent) Call() (Call, bool) {
	call := Call{Command: e.Input.text("command"), Dir: e.Dir, WorkDir: e.Dir, Backend: hermes.Local}
	call.LeavesSandbox = e.Input.asksToLeaveSandbox()
	return call, e.Tool == "bash" && e.Result == nil
}

// Rewrite never says "allow", which would skip every check of Copilot CLI's.
func (e *copilotEvent) Rewrite(command string, _ bool) any {
	return object{"modifiedArgs": e.Input.with("command", command)}
}

// Ask is possible in every mode, because Copilot CLI refuses the command if there is no
// human to ask.
func (*copilotEvent) Ask(reason string) (any, bool) {
	return object{"permissionDecision": "ask", "permissionDecisionReason": reason}, true
}
