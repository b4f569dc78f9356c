package output

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
)

// A Selection says which lines of an artifact to show. The zero value selects all.
type Selection struct {
	First, Last int // line numbers from 1, both included; 0 sets no bound
	Pattern     *regexp.Regexp
}

// ParseRange reads a range of lines in the form N, A:B, A: or :B. A hyphen or a comma
// may stand for the colon.
func ParseRange(text string) (first, last int, err error) {
	from, to, isRange := strings.Cut(strings.NewReplacer("-", ":", ",", ":").Replace(text), ":")
	if !isRange {
		to = from
	}
	number := func(s string, open int) int {
		if s == "" {
			return open
		}
		n, _ := strconv.Atoi(s) // Text that is not a number gives 0, which is refused below.
		return n
	}
	if first, last = number(from, 1), number(to, math.MaxInt); first < 1 || last < first || from+to == "" {
		return 0, 0, fmt.Errorf("%q is not a range of lines; try 120:180, 120: or :50", text)
	}
	return first, last, nil
}

// maxHeld is the length of the longest line that is held in memory. A longer one is
// read again from the file, so that memory use stays constant.
const maxHeld = 256 << 10

// Show writes the selected lines, and returns how many there were. If the selection
// has a pattern, each line is prefixed with its number.
func (e Entry) Show(w io.Writer, s Selection) (shown int, err error) {
	file, err := os.Open(e.Path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	in, out := bufio.NewReaderSize(file, maxHeld), bufio.NewWriter(w)
	l := line{file: file}
	for n := 1; s.Last == 0 || n <= s.Last; n++ {
		if err := l.next(in); err != nil {
			return shown, err
		}
		if l.size == 0 {
			break
		}
		if n < s.First || s.Pattern != nil && !l.matches(s.Pattern) {
			continue
		}
		shown++
		if s.Pattern != nil {
			fmt.Fprintf(out, "%d:", n)
		}
		if err := l.write(out); err != nil {
			return shown, err
		}
		if s.Pattern != nil && !l.ended {
			fmt.Fprintln(out)
		}
	}
	return shown, out.Flush()
}

// A line is one line of a file, including its line end.
type line struct {
	file        *os.File
	start, size int64
	held        []byte // the line's bytes, or nil if there are more than maxHeld
	ended       bool   // whether it ends in a newline
}

// next moves on to the next line, whose size is 0 at the end of the file.
func (l *line) next(in *bufio.Reader) error {
	piece, err := in.ReadSlice('\n')
	l.start, l.size, l.held = l.start+l.size, int64(len(piece)), piece
	for errors.Is(err, bufio.ErrBufferFull) {
		piece, err = in.ReadSlice('\n')
		l.size, l.held = l.size+int64(len(piece)), nil
	}
	l.ended = err == nil
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (l *line) write(out io.Writer) (err error) {
	if l.held != nil {
		_, err = out.Write(l.held)
	} else {
		_, err = io.Copy(out, io.NewSectionReader(l.file, l.start, l.size))
	}
	return err
}

func (l *line) matches(pattern *regexp.Regexp) bool {
	const lineEnd = "\r\n"
	if l.held != nil {
		return pattern.Match(bytes.TrimRight(l.held, lineEnd))
	}
	tail := make([]byte, len(lineEnd))
	n, _ := l.file.ReadAt(tail, l.start+l.size-int64(len(tail))) // These bytes have just been read without an error.
	text := io.NewSectionReader(l.file, l.start, l.size-int64(n-len(bytes.TrimRight(tail[:n], lineEnd))))
	in := bufio.NewReaderSize(text, maxHeld)
	skipTo(in, literalStart(pattern))
	return pattern.MatchReader(in)
}

// literalStart returns the text that every match starts with. Unlike
// [regexp.Regexp.LiteralPrefix], it is empty for a pattern that starts with ^.
func literalStart(pattern *regexp.Regexp) []byte {
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return nil
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil
	}
	prefix, _ := program.Prefix()
	return []byte(prefix[:min(len(prefix), maxHeld/2)])
}

// skipTo discards input up to the first occurrence of text, which is far quicker
// than running a regular expression over it.
func skipTo(in *bufio.Reader, text []byte) {
	for {
		window, err := in.Peek(maxHeld)
		if at := bytes.Index(window, text); at >= 0 {
			_, _ = in.Discard(at) // This cannot fail, because the bytes are already buffered.
			return
		} else if err != nil {
			return
		}
		_, _ = in.Discard(len(window) - len(text))
	}
}
