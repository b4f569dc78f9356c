package output

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/agent"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// maxParsed bounds the commands that are classified.
const maxParsed = 128 << 10

// A Compactor applies the budgets that hold after a command.
type Compactor struct {
	Getenv func(string) string
	Store  Store
	// Program is how the model can call rtk-hook.
	Program string
}

// Compact returns the summary that is to replace an output, or "" if the output
// stands. After an error it stands too.
func (c Compactor) Compact(ctx context.Context, out agent.Output) (text string, err error) {
	scripts := make([]*shell.Script, len(out.Commands))
	for i, command := range out.Commands {
		if len(command) <= maxParsed {
			scripts[i], _ = shell.Parse(command) // nil is a class of its own
		}
	}
	books := openBooks(c.Getenv)
	switch {
	case Bypassed(c.Getenv):
		return "", nil
	case len(scripts) > 0 && !slices.ContainsFunc(scripts, func(s *shell.Script) bool { return s == nil || !wantsRaw(s) }):
		return "", books.markRaw(out.Session, out.Stream)
	case len(scripts) == 0 && books.isRaw(out.Session, out.Stream):
		return "", nil
	}

	class, humanFacing := "stream-output", true
	if out.Parallel {
		class = "parallel-output"
	} else if len(scripts) == 1 {
		class, humanFacing = classify(scripts[0])
	}
	limits := readLimits(c.Getenv)
	var count turnCount
	if limits.turn > 0 && out.Turn != "" {
		count = books.lockTurn(ctx, out.Session, out.Turn)
	}
	defer func() { count.settle(len(cmp.Or(text, out.Text))) }()
	if reason := limits.exceeded(out.Text, humanFacing, count.Bytes); reason != "" {
		text, err = c.save(summary{Output: out, class: class, reason: reason, program: c.Program}, limits)
	}
	return text, err
}

// save keeps the whole text, if a summary of it is worth having.
func (c Compactor) save(s summary, l limits) (string, error) {
	if !saves(len(s.Text), len(s.render(0, 0, ""))) {
		return "", nil // not even with no path in it
	}
	draft, err := c.Store.Create(s.Call, s.Session, s.Turn)
	if err != nil {
		return "", cannotSave(err)
	}
	defer draft.Close()
	if _, err := io.Copy(draft, strings.NewReader(s.Text)); err != nil {
		return "", cannotSave(err)
	}
	s.saved = draft.Saved()
	for _, excerpt := range []struct {
		head, tail int
		name       string
	}{{l.head, l.tail, "default"}, {1024, 512, "small"}, {0, 0, "none"}} {
		if text := s.render(excerpt.head, excerpt.tail, excerpt.name); saves(len(s.Text), len(text)) {
			if err := draft.Commit(); err != nil {
				return "", cannotSave(err)
			}
			return text, nil
		}
	}
	return "", nil
}

// saves asks for 512 bytes or a tenth.
func saves(original, replacement int) bool {
	saved := original - replacement
	return saved >= 512 || saved > 0 && saved*10 >= original
}

func cannotSave(err error) error {
	return fmt.Errorf("the output stands, since it cannot be saved: %w", err)
}
