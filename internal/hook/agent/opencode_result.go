package agent

import "strings"

// openCodeAfter is the event that our plugin sends after a command.
const openCodeAfter = "tool.execute.after"

func (e *openCodeEvent) Output() (Output, bool) {
	return e.output(asText(e.Response), e.Input.text("command")), e.Event == openCodeAfter && e.Tool == "bash"
}

// Replacer adds the exit status of a failed command. OpenCode does not show it to
// the model, which could otherwise take a shortened output for a success.
func (e *openCodeEvent) Replacer() Replacer {
	return func(text, _ string) any {
		if e.ExitCode != "" && e.ExitCode != "0" {
			text = strings.TrimSuffix(text, "\n") + "\nProcess exited with code " + string(e.ExitCode) + "\n"
		}
		return object{"output": text}
	}
}
