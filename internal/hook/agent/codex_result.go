package agent

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

func (e *codexEvent) Output() (Output, bool) {
	out := e.output(asText(e.Response), e.Input.text(e.commandKey()))
	out.HidesStatus = e.Tool == "Bash"
	switch {
	case e.isShell():
		if _, rest, running := strings.Cut(out.Text, "Process running with session ID "); running {
			out.Stream = rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		}
	case e.isTool("write_stdin"):
		out.Stream = gjson.ParseBytes(e.Input["session_id"]).String()
	case e.Tool == "multi_tool_use.parallel":
		out.Parallel = true
		for _, use := range gjson.ParseBytes(e.Input["tool_uses"]).Array() {
			out.Commands = append(out.Commands, cmp.Or(use.Get("parameters.command").Str, use.Get("parameters.cmd").Str))
		}
	default:
		return out, false
	}
	return out, e.Event == "PostToolUse" && !e.Remote
}

// Replace does not say "block", which would tell Codex that the command failed.
func (*codexEvent) Replace(summary string) any {
	return object{"continue": false, "stopReason": summary}
}
