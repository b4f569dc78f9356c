// Package hook is the logic of rtk-hook, which a coding agent calls before and after
// each shell command. [Hook.Reply] turns an agent's payload into the reply to send back.
// [Hook.Decide] gives the decision about one command, without any agent's protocol.
//
// Before a command, the hook may send it through rtk, or stop it if it would publish
// something that the owner has not approved. After a command, the hook leaves progress
// lines out of its output. A user may lose token savings, but never a working command or
// the protection of a permission rule. Settings are read on each call, and docs/reference/rtk-hook.md
// describes them.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
)

// maxPayload is the size in bytes of the largest payload that the hook accepts.
const maxPayload = 16 << 20

// An Agent names a coding agent whose hook protocol this package speaks.
type Agent string

// The agents that the hook can serve.
const (
	Hermes   Agent = "hermes"
	Claude   Agent = "claude"   // Claude Code
	Codex    Agent = "codex"    // the Codex CLI and Codez
	Gemini   Agent = "gemini"   // Gemini CLI
	Copilot  Agent = "copilot"  // GitHub Copilot CLI
	OpenCode Agent = "opencode" // through the plugin that `rtk-hook install` writes
)

// A Hook serves one agent. It is safe for concurrent use.
type Hook struct {
	Agent Agent
	// Getenv reads the environment. Nil means [os.Getenv].
	Getenv func(name string) string
	// PublishGuard turns the publish guard on, whatever the settings say. It also makes
	// the hook block any call whose payload cannot be read.
	PublishGuard bool
	// Budgets turns on the output budgets, which cut long output and save the full text to
	// disk, unless the settings turn them off.
	Budgets bool
	// Program is the absolute path of rtk-hook. While the budgets are on, commands that
	// may print very long lines are run through it. If it is empty, PATH is searched.
	Program string
}

// Reply reads one payload, from before or after a command, and returns the
// agent's reply: a line of JSON, or nil when nothing is to change.
//
// An error is for the log: send the reply if there is one, and let the command
// run if not. Agents take the exit code 2 to mean "block", so a caller must not
// exit with it.
func (h Hook) Reply(ctx context.Context, payload io.Reader) ([]byte, error) {
	a, err := agent.ByName(string(h.Agent))
	if err != nil {
		return nil, err
	}
	event, err := readEvent(a, payload)
	if err != nil {
		return h.replyToBadPayload(a, err)
	}
	if result, ok := event.(agent.ResultEvent); ok {
		if out, ok := result.Output(); ok {
			return h.shorten(ctx, a, result, out)
		}
	}
	call, ok := event.Call()
	switch {
	case h.PublishGuard && (ok && call.Command == "" || event.Blank()):
		return h.replyToBadPayload(a, errors.New("the payload holds no command as text"))
	case !ok || call.Command == "":
		return nil, nil
	}
	d := &decider{Hook: h, agent: a, workDir: call.WorkDir, session: call.Session}
	d.call = Call{Command: call.Command, Dir: call.Dir, Backend: call.Backend, Target: call.Target}
	decision, err := d.decide(ctx)
	reply := replyFor(a, event, decision)
	if requester, ok := event.(agent.OutputRequester); ok && d.isLocal && d.hasBudgets() {
		reply = requester.RequestOutput(reply)
	}
	if reply == nil {
		return nil, err
	}
	return agent.Encode(reply), err
}

// replyFor turns a decision into the agent's reply. It returns nil if nothing is to
// change.
func replyFor(a agent.Agent, event agent.Event, decision Decision) any {
	switch reason := agent.GuardPrefix + decision.Reason; {
	case decision.Verdict == Block:
		return a.Block(reason)
	case decision.Verdict == Ask:
		if reply, can := event.Ask(reason); can {
			return reply
		}
		return a.Block(reason + ", and this agent cannot ask one. Next: the owner runs the command")
	case decision.Command != "":
		return event.Rewrite(decision.Command, decision.Allowed)
	}
	return nil
}

// replyToBadPayload answers a payload that cannot be read. It blocks the command if
// [Hook.PublishGuard] is set, and otherwise lets it run.
func (h Hook) replyToBadPayload(a agent.Agent, cause error) ([]byte, error) {
	if !h.PublishGuard {
		return nil, cause
	}
	return a.Unanswered(cause), cause
}

func readEvent(a agent.Agent, r io.Reader) (agent.Event, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxPayload+1))
	if err != nil {
		return nil, fmt.Errorf("read the payload: %w", err)
	}
	if len(data) > maxPayload {
		// Drain the input, up to a limit, so that the agent does not get a broken pipe.
		_, _ = io.CopyN(io.Discard, r, 64*maxPayload)
		return nil, errors.New("the payload is over 16 MiB")
	}
	return a.Decode(data)
}

func (h Hook) getenv(name string) string {
	if h.Getenv == nil {
		return os.Getenv(name)
	}
	return h.Getenv(name)
}
