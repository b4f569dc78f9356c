package agent

import "strings"

func (e *copilotEvent) Output() (Output, bool) {
	text, _ := e.splitResult()
	out := Output{Text: text, Tool: e.Tool, Commands: []string{e.Input.text("command")}, Local: true, Dir: e.Dir}
	return out, e.Tool == "bash" && e.Result != nil
}

// Replacer puts the line with the exit status back at the end.
func (e *copilotEvent) Replacer() Replacer {
	_, status := e.splitResult()
	if status == "" {
		return nil
	}
	return func(text, _ string) any {
		return object{"modifiedResult": e.Result.with("textResultForLlm", strings.TrimSuffix(text, "\n")+"\n"+status)}
	}
}

// splitResult separates the output from its last line, if that line gives the exit
// status, as in "<shellId: 1 completed with exit code 3>".
func (e *copilotEvent) splitResult() (output, status string) {
	text := e.Result.text("textResultForLlm")
	start := strings.LastIndex(strings.TrimSuffix(text, "\n"), "\n") + 1
	if last := text[start:]; strings.HasPrefix(last, "<") && strings.Contains(last, "exit code") {
		return text[:start], last
	}
	return text, ""
}
