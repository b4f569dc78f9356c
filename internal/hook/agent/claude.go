package agent

import (
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/output"
)

// maxKeptStderr is the most of Claude Code's stderr that stays beside a summary.
const maxKeptStderr = 2 << 10

type claude struct{}

type claudeEvent struct {
	toolEvent
	Mode scalar `json:"permission_mode"`
}

func (claude) NewEvent() Event { return new(claudeEvent) }

func (claude) Block(reason string) any { return permission("deny", reason) }

func (e *claudeEvent) Call() (Call, bool) {
	call := e.call("command", "workdir", hermes.Local)
	call.Mode, call.Escapes = string(e.Mode), e.Input.asksToEscape()
	return call, e.is("PreToolUse") && e.Tool == "Bash"
}

// Rewrite says "allow", which skips the prompt, only if the original had none.
func (e *claudeEvent) Rewrite(command string, allowed bool) any {
	return updatedInput(e.Input.with("command", command), allowed)
}

func (e *claudeEvent) Ask(reason string) (any, bool) {
	return permission("ask", reason), e.Mode != "bypassPermissions" && e.Mode != "dontAsk"
}

func (e *claudeEvent) Output() (output.Output, bool) {
	response := e.response()
	text := response.text("stdout")
	if stderr := response.text("stderr"); len(stderr) > maxKeptStderr {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += stderr
	}
	isResult := e.Event == "PostToolUse" && e.Tool == "Bash"
	return e.output(text, e.Input.text("command")), isResult && string(response["isImage"]) != "true"
}

// Replace keeps the response's shape, or Claude Code would ignore it.
func (e *claudeEvent) Replace(summary string) any {
	response := e.response()
	updated := response.with("stdout", summary)
	if len(response.text("stderr")) > maxKeptStderr {
		updated["stderr"] = ""
	}
	return object{"hookSpecificOutput": object{"hookEventName": "PostToolUse", "updatedToolOutput": updated}}
}

func (e *claudeEvent) response() (f fields) {
	_ = f.UnmarshalJSON(e.Response) // it was valid as a part of the payload
	return f
}
