package output

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// maxShownCommand is the number of bytes at which a summary cuts the command.
const maxShownCommand = 512

// A summary is shown in place of an output that is over a limit.
type summary struct {
	agent.Output
	folded        string // Text after folding, from which the excerpt is taken
	failures      failures
	class, reason string
	program       string
	saved         Saved
}

// An excerpt says how many bytes a summary may show of each part of an output.
type excerpt struct {
	name                 string
	head, tail, failures int
}

// render returns the text of the summary. It has a list of fields, then the failure lines
// from the omitted part, and then the start and the end of the output.
func (s summary) render(e excerpt) string {
	head := firstLines(s.folded, e.head)
	tail := lastLines(s.folded[len(head):], e.tail)
	hidden := s.folded[len(head) : len(s.folded)-len(tail)]
	lines := countLines(s.Text)
	shownLines := min(lines, countLines(head)+countLines(tail))

	var b strings.Builder
	b.WriteString(marker + "output compacted]\n")
	field := func(key string, value any) { fmt.Fprintf(&b, "%s: %v\n", key, value) }
	field("tool", oneLine(s.Tool))
	field("class", oneLine(s.class))
	field("reason", s.reason)
	field("command", oneLine(strings.Join(s.Commands, "; ")))
	field("original_bytes", len(s.Text))
	field("original_lines", lines)
	field("visible_excerpt_bytes", len(head)+len(tail))
	field("visible_excerpt_lines", shownLines)
	field("hidden_bytes", max(0, len(s.Text)-len(head)-len(tail)))
	field("hidden_lines", lines-shownLines)
	first := strings.Count(head, "\n") + 1
	last := first + strings.Count(strings.TrimSuffix(hidden, "\n"), "\n")
	if s.folded != s.Text {
		first, last = 1, lines // Folding may have removed lines anywhere, so report the whole range.
	}
	field("hidden_range", fmt.Sprintf("%d:%d", first, last))
	field("artifact", s.saved.Path)
	field("sha256", s.saved.SHA256)
	if strings.Contains(s.Text, marker) {
		field("artifact_completeness", "all that the hook received, which `rtk-hook guard` had already cut; its last lines say where the whole is saved")
	} else {
		field("artifact_completeness", "all that the hook received")
	}
	field("exact_output", howToRead(s.program, s.saved)+"; or put RTK_CODEX_BYPASS=1 before a command that is safe to repeat")
	field("excerpt", e.name)
	b.WriteString(s.failures.within(s.folded, span{len(head), len(head) + len(hidden)}, e.failures))
	if head+tail != "" {
		fmt.Fprintf(&b, "--- head ---\n%s\n--- %d bytes omitted ---\n--- tail ---\n%s", strings.TrimSuffix(head, "\n"), len(hidden), tail)
	}
	return b.String()
}

func howToRead(program string, saved Saved) string {
	return shell.Join(program, "artifacts", "show", saved.ID()) + " --lines A:B (or --grep PATTERN)"
}

func oneLine(s string) string {
	return prefix(strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(prefix(s, maxShownCommand)), maxShownCommand)
}

// firstLines returns at most the first n bytes of s. It stops at the end of a line,
// unless that would give up more than half of them.
func firstLines(s string, n int) string {
	head := prefix(s, n)
	if end := strings.LastIndexByte(head, '\n') + 1; len(head) < len(s) && end > len(head)/2 {
		return head[:end]
	}
	return head
}

// lastLines returns at most the last n bytes of s. It starts at the start of a line,
// unless that would give up more than half of them.
func lastLines(s string, n int) string {
	tail := suffix(s, n)
	if len(tail) == len(s) {
		return tail
	}
	// The search begins one byte early, in case the tail already starts a line.
	if start := strings.IndexByte(s[len(s)-len(tail)-1:], '\n'); start >= 0 && start < len(tail)/2 {
		return tail[start:]
	}
	return tail
}

// prefix returns at most the first n bytes of s, and splits no character.
func prefix(s string, n int) string {
	if n >= len(s) {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

// suffix returns at most the last n bytes of s, and splits no character.
func suffix(s string, n int) string {
	start := max(0, len(s)-n)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}
