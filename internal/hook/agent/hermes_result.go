package agent

import "github.com/rtk-inject/rtk-inject/internal/hermes"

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

// Output takes only what our plugin sends: a shell hook cannot change a result.
func (e *hermesEvent) Output() (Output, bool) {
	isLocal := e.Plugin != nil && e.Plugin.Backend == hermes.Local
	return e.output(asText(e.Response), e.Input.text("command")), isLocal && e.Event == "transform_tool_result" && e.Tool == "terminal"
}

func (*hermesEvent) Replace(summary string) any {
	return object{"action": "replace", "output": summary}
}
