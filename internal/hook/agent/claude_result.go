package agent

import "strings"

// maxKeptStderr is the most of Claude Code's stderr that stays beside a summary.
const maxKeptStderr = 2 << 10

func (e *claudeEvent) Output() (Output, bool) {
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
