// Package hook decides whether a coding agent's shell command may be rewritten
// by rtk, and speaks the hook protocols of Hermes, Claude Code and Codex.
//
// All rewriting is rtk's. The hook asks for it only where that cannot break the
// command: a user may lose token savings, but never a working command.
// Settings are read on each call; docs/hook.md describes them.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rtk-inject/rtk-inject/internal/hook/agents"
)

// maxPayload bounds what is read from an agent.
const maxPayload = 16 << 20

// An Agent is a program that calls the hook.
type Agent string

// The agents that the hook can serve.
const (
	Hermes Agent = "hermes"
	Claude Agent = "claude" // Claude Code
	Codex  Agent = "codex"  // the Codex CLI and Codez
)

// A Hook serves one agent. It is safe for concurrent use.
type Hook struct {
	Agent Agent
	// Getenv reads the environment. Nil means [os.Getenv].
	Getenv func(name string) string
}

// Reply reads one payload and returns the agent's reply: a line of JSON, or nil
// when the command is to run as it is.
//
// After an error, too, the command should run as it is. Agents take the exit
// code 2 to mean "block", so a caller must not exit with it.
func (h Hook) Reply(ctx context.Context, payload io.Reader) ([]byte, error) {
	agent, err := agents.ByName(string(h.Agent))
	if err != nil {
		return nil, err
	}
	p, err := read(payload)
	if err != nil {
		return nil, err
	}
	call, ok := agent.Call(p)
	if !ok {
		return nil, nil
	}
	decision, err := h.Decide(ctx, Call{Command: call.Command, Dir: p.Dir, Backend: call.Backend, Target: call.Target})
	if err != nil || decision.Command == "" {
		return nil, err
	}
	return agents.Encode(agent.Rewrite(p, decision.Command, decision.Allowed))
}

func read(r io.Reader) (*agents.Payload, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxPayload+1))
	if err != nil {
		return nil, fmt.Errorf("read the payload: %w", err)
	}
	if len(data) > maxPayload {
		// Take the rest, within reason, so that the agent's write does not fail.
		_, _ = io.CopyN(io.Discard, r, 64*maxPayload)
		return nil, errors.New("the payload is over 16 MiB")
	}
	return agents.Decode(data)
}

func (h Hook) getenv(name string) string {
	if h.Getenv == nil {
		return os.Getenv(name)
	}
	return h.Getenv(name)
}
