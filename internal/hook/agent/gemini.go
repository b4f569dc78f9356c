package agent

import (
	"github.com/rtk-inject/rtk-inject/internal/hermes"
)

const geminiShell = "run_shell_command"

type gemini struct{}

type geminiEvent struct{ toolEvent }

func (gemini) NewEvent() Event { return new(geminiEvent) }

func (gemini) Block(reason string) any { return object{"decision": "deny", "reason": reason} }

func (e *geminiEvent) Call() (Call, bool) {
	return e.call("command", "dir_path", hermes.Local), e.is("BeforeTool") && e.Tool == geminiShell
}

// Rewrite returns the reply that replaces the command. A hook cannot skip a prompt in
// Gemini CLI, which always applies its policies to the new command.
func (e *geminiEvent) Rewrite(command string, _ bool) any {
	return object{"hookSpecificOutput": object{"tool_input": e.Input.with("command", command)}}
}

// Ask is not possible in Gemini CLI, because its payload does not say whether a human is
// there to answer.
func (*geminiEvent) Ask(string) (any, bool) { return nil, false }
