package budget

import (
	"bytes"
	"fmt"
	"io"

	"github.com/rtk-inject/rtk-inject/internal/hook/artifact"
)

// A Stream passes output on as it comes, within bounds. From the first cut on it
// saves the whole, and if it cannot, it shows the whole instead.
type Stream struct {
	Out     io.Writer
	Store   artifact.Store
	Program string // how the reader can call rtk-hook

	cutter
	buffer []byte
	head   []byte // what went out unchanged, before the first cut
	draft  *artifact.Draft
	saved  int64
	raw    bool // saving has failed

	bytes, newlines int64
	unended         bool // the last line has no newline
}

func (s *Stream) Write(p []byte) (int, error) {
	if s.raw || len(p) == 0 {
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

// save stops at the store's size limit, so that `yes` cannot fill the disk.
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

// reveal gives up cutting, and shows what has been hidden so far.
func (s *Stream) reveal(cause error) error {
	s.raw = true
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

// Close says where the whole output is, if any was hidden.
func (s *Stream) Close() error {
	if s.draft == nil {
		return nil
	}
	defer s.draft.Close()
	if s.raw {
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
