package agent

import "github.com/rtk-inject/rtk-inject/internal/hermes"

// RequestOutput adds to a reply a request that our plugin send the command's output. A
// plugin from an earlier release sends it only on request, and the output budgets need it.
// The current plugin always sends it.
func (e *hermesEvent) RequestOutput(reply any) any {
	if e.Plugin == nil {
		return reply
	}
	request, ok := reply.(object)
	if !ok {
		request = object{}
	}
	request["rtk_hook"] = object{"budgets": true}
	return request
}

// Output accepts only the events that our plugin sends, because a shell hook cannot change a result.
func (e *hermesEvent) Output() (Output, bool) {
	if e.Plugin == nil || e.Event != "transform_tool_result" {
		return Output{}, false
	}
	out := e.output(asText(e.Response), e.Input.text("command"))
	out.Local, out.OtherPlugins = e.Tool == "terminal" && e.Plugin.Backend == hermes.Local, e.Plugin.Others
	return out, e.Tool == "terminal" || e.Tool == "terminal_remote"
}

// Replacer replaces only the output. Hermes's result has a separate field for the exit
// status, which the plugin keeps.
func (*hermesEvent) Replacer() Replacer {
	return func(text, _ string) any { return object{"action": "replace", "output": text} }
}
