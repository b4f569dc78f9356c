package text

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape makes a string safe to print as one line on a terminal. Control characters, line
// separators, marks that change the direction of writing, and bytes that are not UTF-8 are
// replaced by escapes, as in a Go string literal.
func Escape(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if IsControl(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// IsControl reports whether a character is one that [Escape] replaces with an escape sequence.
func IsControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// WithLines returns an error whose message is that of err followed by more lines, such as
// advice. Use it instead of putting "\n" into a message. [Message] escapes any other line
// break, because that may have come from an image or a registry.
func WithLines(err error, lines ...string) error {
	message := Message(err)
	for _, line := range lines {
		message += "\n" + Escape(line)
	}
	return &escapedError{err, message}
}

// Message returns the text of err, escaped. It keeps the line breaks that
// WithLines and errors.Join made, wherever they are in the tree of causes.
func Message(err error) string {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // this function does the unwrapping itself
	case *escapedError:
		return err.message
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	}
	var message strings.Builder
	rest := err.Error()
	for i, cause := range causes {
		if cause == nil || !strings.Contains(rest, "\n") {
			continue
		}
		before, after, found := strings.Cut(rest, cause.Error())
		if !found {
			continue
		}
		if joined := i > 0 && before == "\n"; !joined {
			before = Escape(before)
		}
		message.WriteString(before + Message(cause))
		rest = after
	}
	return message.String() + Escape(rest)
}

// Line returns the escaped text of an error with its lines joined by semicolons, for a
// warning, a log or a table cell.
func Line(err error) string {
	lines := strings.Split(Message(err), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "; ")
}

type escapedError struct {
	cause   error
	message string
}

func (e *escapedError) Error() string { return e.message }
func (e *escapedError) Unwrap() error { return e.cause }
