package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

// hermesBefore is the event before a tool runs.
const hermesBefore = "pre_tool_call"

type hermesAgent struct{}

type hermesEvent struct {
	toolEvent
	// Plugin is what our plugin adds. It is nil in a shell hook's payload.
	Plugin *struct {
		Backend string
		Others  map[string][]string // the other plugins that Hermes has loaded, by event
	} `json:"rtk_hook"`
}

func (hermesAgent) NewEvent() Event { return new(hermesEvent) }

func (hermesAgent) Block(reason string) any { return object{"action": "block", "message": reason} }

func (e *hermesEvent) Call() (Call, bool) {
	call := e.call("command", "workdir", "")
	if e.Plugin != nil {
		call.OtherPlugins = e.Plugin.Others
	}
	switch {
	case e.Tool == "terminal_remote":
		call.Backend, call.Target = "ssh", e.Input.text("target")
	case e.Tool == hermes.Runbox && strings.TrimSpace(e.Input.text("action")) == "run":
		call.Backend = hermes.Runbox
	case e.Tool != "terminal":
		return call, false
	case e.Plugin != nil:
		call.Backend = cmp.Or(strings.TrimSpace(e.Plugin.Backend), Unknown)
	}
	return call, e.is(hermesBefore)
}

// Rewrite names the command alone, since Hermes merges it into the arguments.
func (*hermesEvent) Rewrite(command string, _ bool) any {
	return object{"action": "modify", "args": object{"command": command}}
}

// Ask works only through our plugin: some versions of Hermes drop this reply
// from a shell hook, and run the command. The key is new each time, so that an
// answer of "always" covers no later command.
func (e *hermesEvent) Ask(reason string) (any, bool) {
	key := sha256.Sum256(fmt.Append(nil, time.Now().UnixNano(), reason))
	return object{"action": "approve", "message": reason, "rule_key": fmt.Sprintf("rtk-hook:%x", key[:8])}, e.Plugin != nil
}
