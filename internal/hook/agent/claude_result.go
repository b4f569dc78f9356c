package agent

// Output returns the output of a successful Bash command. It returns false for a failed
// command, whose output no hook can replace. It also returns false if Claude Code has
// saved a long output to a file, because the model would then see only the first 2 KB of a
// replacement.
func (e *claudeEvent) Output() (Output, bool) {
	if e.Event != "PostToolUse" || e.Tool != "Bash" {
		return Output{}, false
	}
	response := e.response()
	out := e.output(response.text("stdout"), e.Input.text("command"))
	out.Stderr = response.text("stderr")
	return out, string(response["isImage"]) != "true" && response.text("persistedOutputPath") == ""
}

// Replacer builds a reply that changes only stdout and stderr. It copies the other fields
// of the tool's response, because Claude Code ignores a reply that lacks them.
func (e *claudeEvent) Replacer() Replacer {
	return func(stdout, stderr string) any {
		updated := e.response().with("stdout", stdout)
		updated["stderr"] = stderr
		return object{"hookSpecificOutput": object{"hookEventName": "PostToolUse", "updatedToolOutput": updated}}
	}
}

func (e *claudeEvent) response() (f fields) {
	_ = f.UnmarshalJSON(e.Response) // This cannot fail, because the whole payload has already been decoded.
	return f
}
