package output

import (
	"bytes"
	"fmt"
	"io"
	"math/bits"
	"unicode/utf8"
)

// A Stream is the output limiter behind `rtk-hook guard`. It passes output on as it
// arrives, but truncates long lines, and stops once the total is too long. If it cuts
// anything, it saves the whole output to disk. If saving fails, it shows everything
// instead.
type Stream struct {
	Out     io.Writer
	Store   Store
	Program string // the path or name of rtk-hook, for the hint on how to read the saved output

	cutter
	buffer []byte
	head   []byte // the output before the first cut, which was shown unchanged
	draft  *Draft
	saved  int64 // bytes written to the draft
	uncut  bool  // saving has failed, so the rest is shown whole

	bytes, newlines int64
	unended         bool // the last line has no newline
}

func (s *Stream) Write(p []byte) (int, error) {
	if s.uncut || len(p) == 0 {
		return s.Out.Write(p)
	}
	s.bytes, s.newlines, s.unended = s.bytes+int64(len(p)), s.newlines+int64(bytes.Count(p, []byte{'\n'})), p[len(p)-1] != '\n'
	if s.buffer = s.take(s.buffer[:0], p); !s.cut {
		s.head = append(s.head, p...)
	} else if err := s.save(p); err != nil {
		if err := s.reveal(err); err != nil {
			return 0, err
		}
		return s.Out.Write(p)
	}
	if len(s.buffer) == 0 {
		return len(p), nil
	}
	_, err := s.Out.Write(s.buffer)
	return len(p), err
}

// save appends output to the artifact, which it creates on the first cut. It stops at
// the store's size limit, so that `yes` cannot fill the disk.
func (s *Stream) save(p []byte) (err error) {
	if s.draft == nil {
		if s.draft, err = s.Store.Create("guard", "pretool"); err != nil {
			return err
		}
		if _, err := s.draft.Write(s.head); err != nil {
			return err
		}
		s.saved = int64(len(s.head))
	}
	p = p[:max(0, min(int64(len(p)), s.Store.MaxSize-s.saved))]
	if _, err := s.draft.Write(p); err != nil {
		return err
	}
	s.saved += int64(len(p))
	return nil
}

// reveal is called when the output cannot be saved. It turns truncation off, and prints
// the output again from the first cut onwards, so that nothing is lost.
func (s *Stream) reveal(cause error) error {
	s.uncut = true
	start := int64(len(s.head))
	if s.saved <= start {
		return nil
	}
	if _, err := fmt.Fprintf(s.Out, "\n%scannot save the output (%v), so it follows uncut, from byte %d]\n", marker, cause, start); err != nil {
		return err
	}
	_, err := io.Copy(s.Out, io.NewSectionReader(s.draft, start, s.saved-start))
	return err
}

// Close finishes the artifact and prints where it is, if anything was cut.
func (s *Stream) Close() error {
	if s.draft == nil {
		return nil
	}
	defer s.draft.Close()
	if s.uncut {
		return nil
	}
	if err := s.draft.Commit(); err != nil {
		return s.reveal(err)
	}
	opening, extent, lines, saved := "", "full output", s.newlines, s.draft.Saved()
	if s.line > 0 {
		opening = "\n"
	}
	if s.saved < s.bytes {
		extent = fmt.Sprintf("first %d bytes", s.saved)
	}
	if s.unended {
		lines++
	}
	_, err := fmt.Fprintf(s.Out, "%s%s%s saved]\nartifact: %s\noriginal_bytes: %d\noriginal_lines: %d\nsha256: %s\nexact_output: %s\n",
		opening, marker, extent, saved.Path, s.bytes, lines, saved.SHA256, howToRead(s.Program, saved))
	return err
}

// These are the most bytes that a Stream shows of one line, and of the whole output. Its
// truncation notices count towards the total.
const (
	maxLine  = 4 << 10
	maxShown = 64 << 10
)

// A cutter decides which bytes of a stream are shown. It buffers nothing, so that
// output appears without delay.
type cutter struct {
	line, shown int  // bytes shown of the current line, and in all
	owed        int  // how many bytes of the current UTF-8 character are still to come
	skipping    bool // the rest of this line is hidden
	full        bool // the rest of the stream is hidden
	cut         bool // something has been hidden
}

// take appends the visible part of p to out, with a note at each cut.
func (c *cutter) take(out, p []byte) []byte {
	for len(p) > 0 && !c.full {
		if c.skipping {
			_, rest, ended := bytes.Cut(p, []byte{'\n'})
			p, c.skipping = rest, !ended
			continue
		}
		// The first byte of a UTF-8 character is counted as the size of the whole character,
		// so that a cut never splits one.
		b, room := p[0], 1
		if c.owed > 0 && !utf8.RuneStart(b) {
			room = 0 // This byte was already counted with the character's first byte.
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
