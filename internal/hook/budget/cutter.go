package budget

import (
	"bytes"
	"fmt"
	"math/bits"
	"unicode/utf8"
)

// What a stream may show. Notes on cut lines count towards the whole.
const (
	maxLine  = 4 << 10
	maxShown = 64 << 10
)

// A cutter decides what to show of a stream, and holds nothing back.
type cutter struct {
	line, shown int
	owed        int  // bytes that complete the character being shown
	skipping    bool // the rest of this line is hidden
	full        bool // the rest of the stream is hidden
	cut         bool // something has been hidden
}

// take appends to out what is to be shown of p.
func (c *cutter) take(out, p []byte) []byte {
	for len(p) > 0 && !c.full {
		if c.skipping {
			_, rest, ended := bytes.Cut(p, []byte{'\n'})
			p, c.skipping = rest, !ended
			continue
		}
		b, room := p[0], 1
		if c.owed > 0 && !utf8.RuneStart(b) {
			room = 0 // it was counted with the character's first byte
			c.owed--
		} else if c.owed = 0; b >= 0xC0 {
			room = min(bits.LeadingZeros8(^b), utf8.UTFMax)
			c.owed = room - 1
		}
		switch {
		case c.shown+room > maxShown:
			out, c.full = c.note(out, fmt.Sprintf("output truncated after %d bytes", maxShown)), true
		case b != '\n' && c.line+room > maxLine:
			out, c.skipping = c.note(out, fmt.Sprintf("line truncated after %d bytes", maxLine)), true
		default:
			out, p = append(out, b), p[1:]
			if c.shown, c.line = c.shown+room, c.line+room; b == '\n' {
				c.line = 0
			}
		}
	}
	return out
}

// note ends the current line with the reason for a cut.
func (c *cutter) note(out []byte, reason string) []byte {
	text := marker + reason + "]\n"
	if c.line > 0 {
		text = " " + text
	}
	c.shown, c.line, c.owed, c.cut = c.shown+len(text), 0, 0, true
	return append(out, text...)
}
