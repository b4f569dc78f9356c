package agent

// Output returns false for a failed command, because no hook can replace its output. It
// also does when Claude Code has saved a long output itself, because the model
// then sees only the first 2 KB of a replacement.
func (e *claudeEvent) Output() (Output, bool) {
	if e.Event != "PostToolUse" || e.Tool != "Bash" {
		return Output{}, false
	}
	response := e.response()
	out := e.output(response.text("stdout"), e.Input.text("command"))
	out.Stderr = response.text("stderr")
	return out, string(response["isImage"]) != "true" && response.text("persistedOutputPath") == ""
}

// Replacer keeps the response's other members, or Claude Code would ignore the reply.
func (e *claudeEvent) Replacer() Replacer {
	return func(stdout, stderr string) any {
		updated := e.response().with("stdout", stdout)
		updated["stderr"] = stderr
		return object{"hookSpecificOutput": object{"hookEventName": "PostToolUse", "updatedToolOutput": updated}}
	}
}

func (e *claudeEvent) response() (f fields) {
	_ = f.UnmarshalJSON(e.Response) // the whole payload has already been decoded without an error
	return f
}
