package text

import (
	"errors"
	"fmt"
	"testing"
)

func TestMessageKeepsOnlyOurLineBreaks(t *testing.T) {
	outside, advised := errors.New("a\nb"), WithLines(errors.New("failed"), "  try this")
	for _, c := range []struct {
		err           error
		message, line string
	}{
		{outside, `a\nb`, `a\nb`},
		{fmt.Errorf("x\n: %w", advised), "x\\n: failed\n  try this", `x\n: failed; try this`},
		{fmt.Errorf("x: %w", errors.Join(outside, advised)), "x: a\\nb\nfailed\n  try this", `x: a\nb; failed; try this`},
		{fmt.Errorf("%w and %w", advised, WithLines(outside, "c")), "failed\n  try this and a\\nb\nc", `failed; try this and a\nb; c`},
	} {
		if message, line := Message(c.err), Line(c.err); message != c.message || line != c.line {
			t.Errorf("got %q and %q, want %q and %q", message, line, c.message, c.line)
		}
	}
}
