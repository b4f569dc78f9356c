package agent

import "cmp"

// An Output is what one tool call has returned. The agent may leave any of its ids empty.
type Output struct {
	Text string
	// Stderr is set only by an agent that keeps it apart from Text.
	Stderr string
	Tool   string
	// Commands has one item for each command of the call. It is empty when the
	// call polls a command that an earlier call started.
	Commands []string
	// Parallel means that the call ran several commands at once.
	Parallel bool
	// Stream is the agent's id for a command that is still running, or is being polled.
	Stream string
	// Local means that the command ran on this machine, so the agent can read a saved output.
	Local bool
	// Room is the size, in bytes, of the longest replacement output that the agent shows
	// without truncating it. 0 means that there is no limit.
	Room int
	// Dir is the agent's working directory.
	Dir string
	// OtherPlugins lists, for each event, the other plugins that Hermes has loaded for it.
	OtherPlugins map[string][]string
	// Session, Turn and Call are the agent's ids, which name the saved output.
	Session, Turn, Call string
}

// Fits reports whether the agent would pass a replacement on uncut.
func (o Output) Fits(replacement string) bool { return o.Room == 0 || len(replacement) <= o.Room }

// A ResultEvent is an Event that may also come after a command.
type ResultEvent interface {
	// Output returns false for any event but the result of a shell command.
	Output() (Output, bool)
	// Replacer returns the function that builds the reply. It returns nil if a
	// replacement would hide the exit status from the model.
	Replacer() Replacer
}

// A Replacer makes the reply that shows the model other texts in place of an
// Output's Text and Stderr.
type Replacer func(text, stderr string) any

// An OutputRequester is an Event whose sender may report a result only on request.
type OutputRequester interface {
	// RequestOutput adds that request to a reply, which may be nil.
	RequestOutput(reply any) any
}

// output builds an Output from the fields that other agents copied from Claude Code's payload.
func (e *toolEvent) output(text, command string) Output {
	out := Output{Text: text, Tool: e.Tool, Local: true, Dir: e.Dir, Session: string(e.Session), Call: string(e.Use)}
	out.Turn = string(cmp.Or(e.Turn, e.Prompt))
	if command != "" {
		out.Commands = []string{command}
	}
	return out
}
