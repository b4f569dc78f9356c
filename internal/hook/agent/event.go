package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// GuardPrefix starts what the publish guard tells a model or a human.
const GuardPrefix = "rtk-hook's publish guard: "

// Unknown is the backend of a call whose sender tried to find it and failed.
const Unknown = "unknown"

// An Event is one payload of an agent, and spells the replies to it.
type Event interface {
	// Call returns false for any event that does not announce a shell command.
	Call() (Call, bool)
	// Blank reports whether the payload names neither an event nor a tool.
	Blank() bool
	// Rewrite is the reply that runs command instead. With allowed, the agent
	// would have run the original without asking.
	Rewrite(command string, allowed bool) any
	// Ask is the reply that leaves it to a human, if the agent can ask one.
	Ask(reason string) (reply any, can bool)
}

// A Call is a shell command that an agent is about to run.
type Call struct {
	Command string // "" if the payload does not hold it as text
	Dir     string // the agent's working directory
	WorkDir string // where the command starts
	Backend string // "" if the payload does not say; Unknown if it says that nobody knows
	Target  string
	Session
}

// Decode reads a payload.
func (a Agent) Decode(data []byte) (Event, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return nil, errors.New("the payload is empty; an agent sends one JSON object on stdin")
	}
	event := a.NewEvent()
	if err := json.Unmarshal(data, event); err != nil {
		return nil, fmt.Errorf("the payload is not a hook's JSON object: %w", err)
	}
	return event, nil
}

// Encode spells a reply as one line.
func Encode(reply any) []byte { return append(rawjson.Encode(reply), '\n') }

// Unanswered is the reply of a hook that must guard, and cannot.
func (a Agent) Unanswered(cause error) []byte {
	return Encode(a.Block(GuardPrefix + "the command is blocked, because the hook cannot judge it: " + cause.Error()))
}

// toolEvent has the fields of Claude Code's payload that other agents copied.
type toolEvent struct {
	Event    string          `json:"hook_event_name"`
	Tool     string          `json:"tool_name"`
	Input    fields          `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
	Dir      string          `json:"cwd"`
	Session  scalar          `json:"session_id"`
	Turn     scalar          `json:"turn_id"`
	Prompt   scalar          `json:"prompt_id"` // Claude Code's nearest to a turn
	Use      scalar          `json:"tool_use_id"`
	// Transcript is the path of the session's log, or null if the agent writes none.
	Transcript json.RawMessage `json:"transcript_path"`
}

func (e *toolEvent) Blank() bool { return e.Event+e.Tool == "" }

func (e *toolEvent) is(event string) bool { return e.Event == event || e.Event == "" }

// call reads the command under key, and the folder under dirKey.
func (e *toolEvent) call(key, dirKey, backend string) Call {
	return Call{Command: e.Input.text(key), Dir: e.Dir, WorkDir: shell.In(e.Dir, e.Input.text(dirKey)), Backend: backend}
}

// An object is a reply, or a part of one.
type object = map[string]any

// fields are the members of a JSON object, unread. Any other value has none.
type fields map[string]json.RawMessage

func (f *fields) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil
	}
	return json.Unmarshal(data, (*map[string]json.RawMessage)(f))
}

// text returns a member, or "" if it is not a string.
func (f fields) text(key string) string { return asText(f[key]) }

// asksToEscape finds a member such as dangerouslyDisableSandbox.
func (f fields) asksToEscape() bool {
	for name, value := range f {
		if strings.Contains(strings.ToLower(name), "sandbox") && string(value) != "false" {
			return true
		}
	}
	return false
}

// with returns a copy in which one member has a new value.
func (f fields) with(key, value string) object {
	copied := make(object, len(f))
	for name, raw := range f {
		copied[name] = raw
	}
	copied[key] = value
	return copied
}

func asText(value json.RawMessage) (s string) {
	_ = json.Unmarshal(value, &s) // any other type reads as ""
	return s
}

// A scalar is a string or a number, as text. Any other value reads as "".
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if value := gjson.ParseBytes(data); value.Type == gjson.String || value.Type == gjson.Number {
		*s = scalar(value.String())
	}
	return nil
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
