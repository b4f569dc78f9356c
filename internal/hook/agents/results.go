package agents

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hermes"
	"github.com/rtk-inject/rtk-inject/internal/hook/budget"
)

// maxKeptStderr is the most of Claude Code's stderr that stays beside a summary.
const maxKeptStderr = 2 << 10

// output fills in what the agents' payloads share.
func (p *Payload) output(text, command string) budget.Output {
	out := budget.Output{
		Text: text, Tool: p.Tool, Session: string(p.Session),
		Turn: string(cmp.Or(p.Turn, p.Prompt)), Call: string(p.Use),
	}
	if command != "" {
		out.Commands = []string{command}
	}
	return out
}

// responseText returns the response if it is a string.
func (p *Payload) responseText() string { return asText(p.Response) }

// WantOutput adds to a reply, or to none, that our Hermes plugin is to send the
// command's result. Without that it spares itself the second call.
func WantOutput(reply any) any {
	fields, ok := reply.(map[string]any)
	if !ok {
		fields = map[string]any{}
	}
	fields["rtk_hook"] = map[string]any{"budgets": true}
	return fields
}

// Output takes only what our plugin sends: a shell hook cannot change a result.
func (hermesAgent) Output(p *Payload) (budget.Output, bool) {
	if p.Event != "transform_tool_result" || p.Tool != "terminal" || p.Plugin == nil || p.Plugin.Backend != hermes.Local {
		return budget.Output{}, false
	}
	return p.output(p.responseText(), p.text("command")), true
}

func (hermesAgent) Replace(_ *Payload, summary string) any {
	return map[string]any{"action": "replace", "output": summary}
}

func (claude) Output(p *Payload) (budget.Output, bool) {
	if p.Event != "PostToolUse" || p.Tool != "Bash" {
		return budget.Output{}, false
	}
	response := claudeResponse(p)
	text := asText(response["stdout"])
	if stderr := asText(response["stderr"]); len(stderr) > maxKeptStderr {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += stderr
	}
	return p.output(text, p.text("command")), string(response["isImage"]) != "true"
}

// Replace keeps the response's shape, or Claude Code would ignore it.
func (claude) Replace(p *Payload, summary string) any {
	response := map[string]any{}
	for name, value := range claudeResponse(p) {
		if response[name] = value; name == "stderr" && len(asText(value)) > maxKeptStderr {
			response[name] = ""
		}
	}
	response["stdout"] = summary
	return map[string]any{"hookSpecificOutput": map[string]any{"hookEventName": "PostToolUse", "updatedToolOutput": response}}
}

func claudeResponse(p *Payload) (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(p.Response, &fields) // any other shape has no text
	return fields
}

func (codex) Output(p *Payload) (budget.Output, bool) {
	if p.Event != "PostToolUse" || p.Remote {
		return budget.Output{}, false
	}
	out := p.output(p.responseText(), p.text(commandKey(p)))
	out.HidesStatus = p.Tool == "Bash"
	switch {
	case isCodexShell(p.Tool):
		if _, rest, running := strings.Cut(out.Text, "Process running with session ID "); running {
			out.Stream = rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		}
	case p.Tool == "write_stdin" || strings.HasSuffix(p.Tool, ".write_stdin"):
		out.Stream = gjson.ParseBytes(p.fields["session_id"]).String()
	case p.Tool == "multi_tool_use.parallel":
		out.Parallel = true
		for _, use := range gjson.ParseBytes(p.fields["tool_uses"]).Array() {
			out.Commands = append(out.Commands, cmp.Or(use.Get("parameters.command").Str, use.Get("parameters.cmd").Str))
		}
	default:
		return out, false
	}
	return out, true
}

// Replace does not say "block", which would tell Codex that the command failed.
func (codex) Replace(_ *Payload, summary string) any {
	return map[string]any{"continue": false, "stopReason": summary}
}
