package agent

import "cmp"

// An Output is what one tool call has returned. Any of its ids may be "".
type Output struct {
	Text string
	Tool string
	// Commands has one item, but for a parallel call and for a poll of a stream.
	Commands []string
	Parallel bool
	// HidesStatus means that a summary replaces the exit status too.
	HidesStatus bool
	// Stream names a command that is still running, or is being polled.
	Stream              string
	Session, Turn, Call string
}

// A ResultEvent is an Event that may also come after a command.
type ResultEvent interface {
	// Output returns false for any event but the result of a shell command that
	// ran on this machine.
	Output() (Output, bool)
	// Replace is the reply that shows the model a summary instead of that result.
	Replace(summary string) any
}

// An OutputRequester is an Event whose sender reports a result only on request.
type OutputRequester interface {
	// RequestOutput adds that request to a reply, which may be nil.
	RequestOutput(reply any) any
}

func (e *toolEvent) output(text, command string) Output {
	out := Output{Text: text, Tool: e.Tool, Session: string(e.Session), Call: string(e.Use)}
	out.Turn = string(cmp.Or(e.Turn, e.Prompt))
	if command != "" {
		out.Commands = []string{command}
	}
	return out
}
