package output

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// maxKeptStderr is the size, in bytes, of the longest stderr that is shown whole
// beside a summary. A longer one is cut and saved together with stdout.
const maxKeptStderr = 2 << 10

// Budgets enforces the size limits on command output. It saves an output that is too long
// to disk, and replaces it with a summary.
type Budgets struct {
	Getenv func(string) string
	Store  Store
	// Program is the path or name of rtk-hook. A summary uses it in the command that shows
	// the saved output.
	Program string
	// Exclude holds the user's exclude setting. The output of the commands that it lists is
	// never cut.
	Exclude []string
}

// Apply takes a command's output, and the same output with its progress lines folded away.
// If the folded text is still over a size limit, Apply returns a summary. Otherwise, and
// on an error, it returns the folded text.
func (b Budgets) Apply(ctx context.Context, out agent.Output, folded Shown) (shown Shown, err error) {
	var scripts []*shell.Script
	for _, command := range out.Commands {
		scripts = append(scripts, parse(command))
	}
	records := openRecords(b.Getenv)
	mayBeCut := func(s *shell.Script) bool { return s == nil || !isExempt(s, b.Exclude) }
	switch {
	case len(scripts) > 0 && !slices.ContainsFunc(scripts, mayBeCut):
		return folded, records.markBypassed(out.Session, out.Stream)
	case len(scripts) == 0 && records.isBypassed(out.Session, out.Stream):
		return folded, nil
	}

	s := summary{Output: out, folded: folded.Text, class: "stream-output", program: b.Program}
	keptStderr := folded.Stderr
	if len(folded.Stderr) > maxKeptStderr {
		s.Text, s.folded, keptStderr = joinLines(out.Text, out.Stderr), joinLines(folded.Text, folded.Stderr), ""
	}
	humanFacing := true
	if out.Parallel {
		s.class = "parallel-output"
	} else if len(scripts) == 1 {
		s.class, humanFacing = classify(scripts[0])
	}

	limits := readLimits(b.Getenv)
	var count turnCount
	if limits.turn > 0 && out.Turn != "" {
		count = records.lockTurn(ctx, out.Session, out.Turn)
	}
	defer func() { count.addAndUnlock(len(shown.Text) + len(shown.Stderr)) }()
	if len(scripts) == 1 && readsFiles(scripts[0]) {
		// The limit on a turn's total output does not apply to reading files, because the
		// model must see the same text of a file however much it has read before.
		limits.turn = 0
	}
	if s.reason = limits.exceeded(s.folded, humanFacing, count.Bytes); s.reason == "" {
		return folded, nil
	}
	text, err := b.save(s, limits)
	if err != nil {
		return folded, fmt.Errorf("the output is not cut, because it cannot be saved: %w", err)
	} else if text == "" {
		return folded, nil
	}
	return Shown{text, keptStderr}, nil
}

// save stores the whole output and returns its summary. If no summary would be
// short enough, it stores nothing and returns "".
func (b Budgets) save(s summary, l limits) (string, error) {
	if !isWorthReplacing(len(s.folded), len(s.render(excerpt{}))) {
		return "", nil // Even a summary without any excerpt would not be short enough.
	}
	draft, err := b.Store.Create(s.Call, s.Session, s.Turn)
	if err != nil {
		return "", err
	}
	defer draft.Close()
	if _, err := io.Copy(draft, strings.NewReader(s.Text)); err != nil {
		return "", err
	}
	s.saved, s.failures = draft.Saved(), findFailures(s.folded)
	// Try shorter and shorter excerpts until the summary is small enough. The start and end
	// of the output are dropped before any lines that report failures.
	for _, e := range []excerpt{
		{"default", l.head, l.tail, l.visible}, {"small", 1024, 512, l.visible}, {"none", 0, 0, l.visible}, {"none", 0, 0, 6 << 10},
	} {
		if text := s.render(e); isWorthReplacing(len(s.folded), len(text)) && s.Fits(text) {
			return text, draft.Commit()
		}
	}
	return "", nil
}

// isWorthReplacing reports whether a replacement is shorter than the original by at least
// 512 bytes or a tenth.
func isWorthReplacing(original, replacement int) bool {
	saved := original - replacement
	return saved >= 512 || saved > 0 && saved*10 >= original
}

// readsFiles reports whether a script does nothing but print files or parts of them.
func readsFiles(script *shell.Script) bool {
	return script != nil && !script.Any(func(c shell.Command) bool {
		_, isNested := c.InlineScript()
		return !isNested && !shell.OneOf(c.Program(), "bat cat cd echo head nl read sed tail") // `rtk read` is rtk's form of cat.
	})
}

// joinLines joins two texts so that the second starts on a line of its own.
func joinLines(first, second string) string {
	if first != "" && !strings.HasSuffix(first, "\n") {
		first += "\n"
	}
	return first + second
}
