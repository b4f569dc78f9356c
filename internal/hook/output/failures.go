package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/fold"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

const (
	// contextLines is how many lines on each side of a failure line are shown, if there is room.
	contextLines = 3
	// maxFailureLine is the number of bytes at which a failure line is cut.
	maxFailureLine = 400
)

// failureLine matches the ways in which test runners, compilers and runtimes
// report a failure, and the lines in which Codez, a fork of Codex, gives
// a command's exit status.
var failureLine = text.Pattern(`\b(?:FAIL|FAILED|FAILURE|ERROR|FATAL|Traceback|[Ff]ailed|[Ff]ailing|panicked)\b|` +
	`(?:Error|Exception)(?::|$)|\b(?:error|fatal|panic)(?::|\[| TS\d)|ERR!|Segmentation fault|\*\*\* |` +
	`^\s*(?:not ok |E:? |[✕✖✗×●] |npm error )|^\S+:\d+:\d+: |^Process (?:exited|running) with `)

// A span is the byte range of one line, without its newline.
type span struct{ start, end int }

// failures are the failure lines of a text, and the lines around them.
type failures struct{ lines, context []span }

func findFailures(output string) (f failures) {
	var recent []span // the latest lines that are neither failures nor context yet
	start, contextLeft := 0, 0
	for line := range strings.Lines(output) {
		s := span{start, start + len(strings.TrimSuffix(line, "\n"))}
		start += len(line)
		switch {
		case failureLine().MatchString(fold.WithoutColours(prefix(output[s.start:s.end], maxFailureLine))):
			f.lines, f.context = append(f.lines, s), append(f.context, recent...)
			recent, contextLeft = nil, contextLines
		case contextLeft > 0:
			f.context = append(f.context, s)
			contextLeft--
		default:
			recent = append(recent[max(0, len(recent)+1-contextLines):], s)
		}
	}
	return f
}

// within returns the section of a summary that lists the failure lines from the omitted
// part of an output. The lines take at most room bytes, of which up to a quarter goes to
// the context around them.
func (f failures) within(output string, hidden span, room int) string {
	var chosen []span
	used := 0
	choose := func(lines []span, limit int) (unshown int) {
		for _, s := range lines {
			size := min(s.end-s.start, maxFailureLine) + 1
			switch {
			case s.end <= hidden.start || s.start >= hidden.end:
			case used+size > limit:
				unshown++
			default:
				chosen, used = append(chosen, s), used+size
			}
		}
		return unshown
	}
	unshown := choose(f.lines, room)
	if len(chosen)+unshown == 0 {
		return ""
	}
	choose(f.context, min(room, used+room/4))
	slices.SortFunc(chosen, func(a, b span) int { return a.start - b.start })

	var b strings.Builder
	b.WriteString("--- failure lines of the omitted part ---\n")
	for _, s := range chosen {
		b.WriteString(prefix(output[s.start:s.end], maxFailureLine) + "\n")
	}
	if unshown > 0 {
		fmt.Fprintf(&b, "--- %d more failure lines are in the artifact ---\n", unshown)
	}
	return b.String()
}
