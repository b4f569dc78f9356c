package agent

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// codexMaxReplacement is the size, in bytes, of the longest output that the hook sends
// back to Codex. Codex cuts the middle out of a reply that is over 10,000 bytes, and some
// of those are needed for the exit status.
const codexMaxReplacement = 9900

func (e *codexEvent) Output() (Output, bool) {
	out := e.output(asText(e.Response), e.Input.text(e.commandKey()))
	out.Local, out.Room = !e.Remote, codexMaxReplacement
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
	return out, e.Event == "PostToolUse"
}

// Replacer builds a reply that starts with the exit status, because Codex drops its own
// status header when a hook replaces the output. Its fork Codez needs no such header,
// since it has the status in the output text. The reply does not use "block", which Codex
// would treat as a failure.
func (e *codexEvent) Replacer() Replacer {
	header := ""
	if e.Tool == "Bash" {
		code, found := codexExitCode(asText(e.Transcript), string(e.Use))
		if !found {
			return nil
		}
		header = fmt.Sprintf("Process exited with code %d\nOutput:\n", code)
	}
	return func(text, _ string) any { return object{"continue": false, "stopReason": header + text} }
}
