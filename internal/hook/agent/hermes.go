package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

// hermesBefore is the name of the event that Hermes sends before it runs a tool.
const hermesBefore = "pre_tool_call"

type hermesAgent struct{}

type hermesEvent struct {
	toolEvent
	// Plugin holds the extra facts that our Hermes plugin sends. It is nil if Hermes calls
	// rtk-hook directly, as a shell hook.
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

// Rewrite returns only the new command, because Hermes merges a reply into the tool's
// other arguments.
func (*hermesEvent) Rewrite(command string, _ bool) any {
	return object{"action": "modify", "args": object{"command": command}}
}

// Ask is possible only through our plugin, because some versions of Hermes ignore this
// reply from a shell hook and run the command. The rule key is different each time, so
// that a user who answers "always" does not approve later commands too.
func (e *hermesEvent) Ask(reason string) (any, bool) {
	key := sha256.Sum256(fmt.Append(nil, time.Now().UnixNano(), reason))
	return object{"action": "approve", "message": reason, "rule_key": fmt.Sprintf("rtk-hook:%x", key[:8])}, e.Plugin != nil
}
