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

// GuardPrefix is the start of every message from the publish guard.
const GuardPrefix = "rtk-hook's publish guard: "

// Unknown is the backend of a call for which our Hermes plugin could not find out where
// the command runs.
const Unknown = "unknown"

// An Event is one decoded payload from an agent. It also builds the replies to that
// payload.
type Event interface {
	// Call returns the shell command that is about to run. It returns false for any other
	// kind of event.
	Call() (Call, bool)
	// Blank reports whether the payload names neither an event nor a tool.
	Blank() bool
	// Rewrite returns the reply that makes the agent run command instead of the original.
	// If allowed is true, the agent would have run the original without asking.
	Rewrite(command string, allowed bool) any
	// Ask returns the reply that makes the agent ask a human, and whether the agent can do
	// so.
	Ask(reason string) (reply any, can bool)
}

// A Call is a shell command that an agent is about to run.
type Call struct {
	Command string // "" if the payload's command is missing or is not a string
	Dir     string // the agent's working directory
	WorkDir string // where the command starts
	Backend string // such as "local", "docker" or Unknown; "" if the payload does not say
	Target  string // the machine that a call of terminal_remote names
	Session
}

// Decode parses a payload of this agent.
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

// Encode returns a reply as one line of JSON.
func Encode(reply any) []byte { return append(rawjson.Encode(reply), '\n') }

// Unanswered returns the encoded reply that blocks a command because the publish guard
// could not examine it.
func (a Agent) Unanswered(cause error) []byte {
	return Encode(a.Block(GuardPrefix + "the command is blocked, because the hook cannot judge it: " + cause.Error()))
}

// toolEvent holds the fields of Claude Code's payload. Most other agents use the same
// ones.
type toolEvent struct {
	Event    string          `json:"hook_event_name"`
	Tool     string          `json:"tool_name"`
	Input    fields          `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
	Dir      string          `json:"cwd"`
	Session  scalar          `json:"session_id"`
	Turn     scalar          `json:"turn_id"`
	Prompt   scalar          `json:"prompt_id"` // Claude Code sends this instead of a turn ID.
	Use      scalar          `json:"tool_use_id"`
	// Transcript is the path of the session's log, or null if the agent writes none.
	Transcript json.RawMessage `json:"transcript_path"`
}

func (e *toolEvent) Blank() bool { return e.Event+e.Tool == "" }

func (e *toolEvent) is(event string) bool { return e.Event == event || e.Event == "" }

// call builds a Call from the tool's input. key and dirKey name the input's fields for the
// command and for its working directory.
func (e *toolEvent) call(key, dirKey, backend string) Call {
	return Call{Command: e.Input.text(key), Dir: e.Dir, WorkDir: shell.In(e.Dir, e.Input.text(dirKey)), Backend: backend}
}

// An object is a JSON object in a reply.
type object = map[string]any

// fields holds the members of a JSON object, not yet decoded. A JSON value that is not
// an object decodes to no members.
type fields map[string]json.RawMessage

// UnmarshalJSON splits an object into its members. It relies on the caller to have
// validated the JSON, since checking a command's whole output again would be slow.
func (f *fields) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil
	}
	*f = fields{}
	gjson.ParseBytes(data).ForEach(func(name, value gjson.Result) bool {
		(*f)[name.Str] = json.RawMessage(value.Raw)
		return true
	})
	return nil
}

// text returns a member, or "" if it is not a string.
func (f fields) text(key string) string { return asText(f[key]) }

// asksToLeaveSandbox reports whether a tool's input has a member such as
// dangerouslyDisableSandbox that is not false.
func (f fields) asksToLeaveSandbox() bool {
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
	_ = json.Unmarshal(value, &s) // A value that is not a string gives "".
	return s
}

// A scalar decodes a JSON string or number as text. Any other JSON value gives "".
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if value := gjson.ParseBytes(data); value.Type == gjson.String || value.Type == gjson.Number {
		*s = scalar(value.String())
	}
	return nil
}

// updatedInput builds the reply with which Claude Code and Codex replace a tool's whole
// input.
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
