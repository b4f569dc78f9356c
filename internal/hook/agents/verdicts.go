package agents

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// GuardPrefix starts what the publish guard tells a model or a human.
const GuardPrefix = "rtk-hook's publish guard: "

// Unanswered is the reply of a hook that must guard, and cannot.
func Unanswered(agent Agent, cause error) ([]byte, error) {
	return Encode(agent.Block(GuardPrefix + "the command is blocked, because the hook cannot judge it: " + cause.Error()))
}

func permission(decision, reason string) any {
	return map[string]any{"hookSpecificOutput": map[string]any{
		"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
	}}
}

func (hermesAgent) Block(reason string) any {
	return map[string]any{"action": "block", "message": reason}
}

// Ask works only through our plugin: some versions of Hermes drop this reply
// from a shell hook, and run the command. The key is new each time, so that an
// answer of "always" covers no later command.
func (hermesAgent) Ask(p *Payload, reason string) (any, bool) {
	key := sha256.Sum256(fmt.Append(nil, time.Now().UnixNano(), reason))
	return map[string]any{"action": "approve", "message": reason, "rule_key": fmt.Sprintf("rtk-hook:%x", key[:8])}, p.Plugin != nil
}

func (claude) Block(reason string) any { return permission("deny", reason) }

func (claude) Ask(p *Payload, reason string) (any, bool) {
	return permission("ask", reason), p.Mode != "bypassPermissions" && p.Mode != "dontAsk"
}

func (codex) Block(reason string) any { return permission("deny", reason) }

// Ask is impossible: Codex takes "ask" for a failed hook, and runs the command.
func (codex) Ask(*Payload, string) (any, bool) { return nil, false }
