package text

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape makes s one line that cannot steer a terminal. Control characters,
// line separators, marks that turn the direction of writing and bytes that are
// not UTF-8 are spelt as in a Go string.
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

// IsControl reports whether Escape spells r out.
func IsControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// WithLines returns err with more lines under it. Errors quote images and
// registries, so these are the only line breaks that Message lets through.
func WithLines(err error, lines ...string) error {
	message := Message(err)
	for _, line := range lines {
		message += "\n" + Escape(line)
	}
	return &escapedError{err, message}
}

// Message returns err's text, escaped.
func Message(err error) string {
	if inner, ok := errors.AsType[*escapedError](err); ok {
		if before, after, found := strings.Cut(err.Error(), inner.message); found {
			return Escape(before) + inner.message + Escape(after)
		}
	}
	return Escape(err.Error())
}

type escapedError struct {
	cause   error
	message string
}

func (e *escapedError) Error() string { return e.message }
func (e *escapedError) Unwrap() error { return e.cause }
