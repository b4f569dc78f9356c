package agent

import (
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/shell"
)

// A sourced rule says where it comes from, in words that lead up to its text.
type sourced struct{ text, source string }

func (r sourced) String() string { return r.source + " " + r.text }

// runs reports whether the script has one of the programs in a list with spaces.
func runs(script *shell.Script, programs string) bool {
	return script.Any(func(c shell.Command) bool { return shell.OneOf(c.Program(), programs) })
}

// callsOfRTK returns the commands that rtk runs or stands in for.
func callsOfRTK(script *shell.Script) []shell.Command {
	return slices.DeleteFunc(slices.Clone(script.Commands), func(c shell.Command) bool {
		_, isWrapped := c.Wrapper("rtk")
		return !isWrapped
	})
}

// spellings lists the texts that a rule on command lines may match: the whole
// script, and each command with and without its wrappers, folder and quotes.
func spellings(script *shell.Script) []string {
	texts := []string{strings.TrimSpace(script.Text)}
	for _, c := range script.Commands {
		for _, form := range c.Forms() {
			texts = append(texts, strings.Join(form, " "))
		}
		texts = append(texts, c.Source, strings.Join(append([]string{c.Program()}, c.Args()...), " "))
	}
	return texts
}

// wildcard matches a pattern in which * stands for any text.
func wildcard(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if !ok || len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}

// widen turns the ? and [...] of an fnmatch pattern into *. Matching too much
// only costs a rewrite.
func widen(glob string) string {
	if before, class, opened := strings.Cut(glob, "["); opened && class != "" {
		// The first character of a class may be ] itself.
		if _, after, closed := strings.Cut(class[1:], "]"); closed {
			glob = before + "*" + widen(strings.TrimPrefix(after, "]"))
		}
	}
	return strings.ReplaceAll(glob, "?", "*")
}
