// Package agents holds what differs between Hermes, Claude Code and Codex:
// their payloads and replies, their folders and their permission rules.
package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/budget"
	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

// An Agent speaks one hook protocol.
type Agent interface {
	// Call reads a payload. It returns false for any that does not announce a
	// shell command. The command is "" if the payload does not hold it as text.
	Call(p *Payload) (Call, bool)
	// Rewrite is the reply that runs command instead. With allowed, the user's
	// rules let the original run without asking.
	Rewrite(p *Payload, command string, allowed bool) any
	// Rule describes a rule of the agent that would judge a rewrite otherwise
	// than the original, or returns "".
	Rule(site Site, script *shell.Script) (string, error)
	// Policy is the policy that holds when none is set.
	Policy() string
	// Block is the reply that stops the command.
	Block(reason string) any
	// Ask is the reply that leaves it to a human, if the agent can ask one.
	Ask(p *Payload, reason string) (reply any, can bool)
	// Output reads a payload. It returns false for any but the result of a shell
	// command that ran on this machine.
	Output(p *Payload) (budget.Output, bool)
	// Replace is the reply that shows the model a summary instead.
	Replace(p *Payload, summary string) any
}

// ByName finds an agent by its name on the command line.
func ByName(name string) (Agent, error) {
	switch name {
	case "hermes":
		return hermesAgent{}, nil
	case "claude":
		return claude{}, nil
	case "codex":
		return codex{}, nil
	}
	return nil, fmt.Errorf("unknown agent %q; use hermes, claude or codex", name)
}

// A Call is a shell command that an agent is about to run.
type Call struct {
	Command string
	Backend string // "" if the payload does not say; Unknown if it says that nobody knows
	Target  string
}

// Unknown is the backend of a call whose sender tried to find it and failed.
const Unknown = "unknown"

// A Site is where an agent's rules are looked for.
type Site struct {
	Getenv    func(string) string
	Dir       string          // the agent's working directory
	Profile   *hermes.Profile // for Hermes only
	SelfCheck bool            // a rewrite would carry the self-check
}

// A Payload is one event, in the fields that the three agents share and the
// few that one of them adds.
type Payload struct {
	Event  string          `json:"hook_event_name"`
	Tool   string          `json:"tool_name"`
	Input  json.RawMessage `json:"tool_input"`
	Dir    string          `json:"cwd"`
	Remote bool            `json:"tool_target_is_remote"` // Codex
	Plugin *struct {
		Backend string `json:"backend"`
	} `json:"rtk_hook"` // our Hermes plugin
	Mode     scalar          `json:"permission_mode"`
	Session  scalar          `json:"session_id"`
	Turn     scalar          `json:"turn_id"`
	Prompt   scalar          `json:"prompt_id"` // Claude Code's nearest to a turn
	Use      scalar          `json:"tool_use_id"`
	Response json.RawMessage `json:"tool_response"`

	fields map[string]json.RawMessage // of Input, if that is an object
}

// A scalar is a string or a number, as text. Any other value reads as "".
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if *s = scalar(asText(data)); len(data) > 0 && '0' <= data[0] && data[0] <= '9' {
		*s = scalar(data)
	}
	return nil
}

// Decode reads a payload.
func Decode(data []byte) (*Payload, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return nil, errors.New("the payload is empty; an agent sends one JSON object on stdin")
	}
	p := new(Payload)
	err := json.Unmarshal(data, p)
	if err == nil && bytes.HasPrefix(p.Input, []byte("{")) {
		err = json.Unmarshal(p.Input, &p.fields)
	}
	if err != nil {
		return nil, fmt.Errorf("the payload is not a hook's JSON object: %w", err)
	}
	return p, nil
}

// Encode spells a reply as one line.
func Encode(reply any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(reply)
	return out.Bytes(), err
}

func (p *Payload) is(event string) bool { return p.Event == event || p.Event == "" }

// text returns a field of the input, or "" if it is not a string.
func (p *Payload) text(key string) string { return asText(p.fields[key]) }

func asText(value json.RawMessage) (s string) {
	if json.Unmarshal(value, &s) != nil {
		return ""
	}
	return s
}

// WorkDir is where the command will start.
func (p *Payload) WorkDir() string {
	if dir := p.text("workdir"); filepath.IsAbs(dir) {
		return dir
	} else if dir != "" {
		return filepath.Join(p.Dir, dir)
	}
	return p.Dir
}

// preToolUse is the reply of Claude Code and Codex. Its input replaces the
// original one, so every other field is copied, unread.
func (p *Payload) preToolUse(key, command string, allow bool) any {
	input := make(map[string]any, len(p.fields))
	for name, value := range p.fields {
		input[name] = value
	}
	input[key] = command
	output := map[string]any{"hookEventName": "PreToolUse", "updatedInput": input}
	if allow {
		output["permissionDecision"] = "allow"
	}
	return map[string]any{"hookSpecificOutput": output}
}
