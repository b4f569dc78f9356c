package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A Word is an argument with its quotes removed.
type Word struct {
	// Text keeps expansions, globs, braces and a tilde as they were typed.
	Text string
	// Literal is true if the word holds no variable, command substitution or $'...'
	// escape.
	Literal bool
}

// Texts returns the text of each word.
func Texts(words []Word) []string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.Text
	}
	return texts
}

// OneOf reports whether a word is in a space-separated list. The hook keeps its tables
// in such strings because, unlike maps, they take no time to build at start-up.
func OneOf(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}

// Quote returns s as a single word for any POSIX shell. It adds quotes only if they are
// needed.
func Quote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@,+"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Join quotes each word and joins them into a command line.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = Quote(w)
	}
	return strings.Join(quoted, " ")
}

// Word removes the quotes from a word of the script. A nil word gives the empty Word.
func (s *Script) Word(w *syntax.Word) Word {
	if w == nil {
		return Word{Literal: true}
	}
	var text strings.Builder
	literal := s.unquote(&text, w.Parts, false)
	return Word{text.String(), literal}
}

func (s *Script) unquote(out *strings.Builder, parts []syntax.WordPart, inQuotes bool) bool {
	literal := true
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			unescape(out, part.Value, inQuotes)
		case *syntax.SglQuoted:
			out.WriteString(part.Value)
			literal = literal && (!part.Dollar || !strings.Contains(part.Value, `\`))
		case *syntax.DblQuoted:
			literal = s.unquote(out, part.Parts, true) && literal
		default:
			out.WriteString(s.Source(part))
			literal = false
		}
	}
	return literal
}

func unescape(out *strings.Builder, s string, inQuotes bool) {
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (!inQuotes || strings.IndexByte("$`\"\\", s[i+1]) >= 0) {
			i++
		}
		out.WriteByte(s[i])
	}
}

func (w Word) assign() (Assign, bool) {
	name, value, ok := strings.Cut(w.Text, "=")
	return Assign{name, Word{value, w.Literal}}, ok && syntax.ValidName(name)
}
