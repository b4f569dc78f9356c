package output

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const maxShownCommand = 512

// A summary stands for an output.
type summary struct {
	agent.Output
	class, reason string
	program       string
	saved         Saved
}

func (s summary) render(headBytes, tailBytes int, excerpt string) string {
	head := prefix(s.Text, headBytes)
	tail := suffix(s.Text[len(head):], tailBytes)
	hidden := s.Text[len(head) : len(s.Text)-len(tail)]
	lines := countLines(s.Text)
	shownLines := min(lines, countLines(head)+countLines(tail))

	var b strings.Builder
	b.WriteString(marker + "output compacted]\n")
	field := func(key string, value any) { fmt.Fprintf(&b, "%s: %v\n", key, value) }
	field("tool", oneLine(s.Tool))
	field("class", oneLine(s.class))
	field("reason", s.reason)
	field("command", oneLine(strings.Join(s.Commands, "; ")))
	if s.HidesStatus {
		field("exit_status", "not given to the hook; do not assume success")
	}
	field("original_bytes", len(s.Text))
	field("original_lines", lines)
	field("visible_excerpt_bytes", len(head)+len(tail))
	field("visible_excerpt_lines", shownLines)
	field("hidden_bytes", len(hidden))
	field("hidden_lines", lines-shownLines)
	first := strings.Count(head, "\n") + 1
	field("hidden_range", fmt.Sprintf("%d:%d", first, first+strings.Count(strings.TrimSuffix(hidden, "\n"), "\n")))
	field("artifact", s.saved.Path)
	field("sha256", s.saved.SHA256)
	if strings.Contains(s.Text, marker) {
		field("artifact_completeness", "all that the hook received, which guard had already cut; its last lines name the whole")
	} else {
		field("artifact_completeness", "all that the hook received")
	}
	field("exact_output", howToRead(s.program, s.saved)+"; or put RTK_CODEX_BYPASS=1 before a command that is safe to repeat")
	field("excerpt", excerpt)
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

// prefix and suffix return at most n bytes, and split no character.
func prefix(s string, n int) string {
	if n >= len(s) {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n]
}

func suffix(s string, n int) string {
	start := max(0, len(s)-n)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return s[start:]
}
