package agent

// openCodeAfter is the event that our plugin sends after a command.
const openCodeAfter = "tool.execute.after"

func (e *openCodeEvent) Output() (Output, bool) {
	return e.output(asText(e.Response), e.Input.text("command")), e.Event == openCodeAfter && e.Tool == "bash"
}

// Replacer names the output alone. The plugin leaves the exit status in the result's metadata.
func (*openCodeEvent) Replacer() Replacer {
	return func(text, _ string) any { return object{"output": text} }
}
