package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// A hint returns the next step for an error that it knows, and "" for any
// other. Libraries name no flag, so this is where an error meets its flag.
type hint func(error) string

// ifIs gives advice for a sentinel.
func ifIs(target error, advice string) hint {
	return func(err error) string {
		if errors.Is(err, target) {
			return advice
		}
		return ""
	}
}

// ifAs gives advice for a type of error.
func ifAs[E error](advise func(E) string) hint {
	return func(err error) string {
		if typed, ok := errors.AsType[E](err); ok {
			return advise(typed)
		}
		return ""
	}
}

func hintsFor(err error) (lines []string) {
	for _, hint := range slices.Concat(imageHints, rtkHints, networkHints, storeHints, mirrorHints, serveHints, hostHints, checkHints) {
		if line := hint(err); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// withHints returns err with each hint for it on a line of its own.
func withHints(err error) error { return text.WithLines(err, hintsFor(err)...) }

// warnings words notices, each with its hints on one line.
func warnings(notices []error) (lines []string) {
	for _, notice := range notices {
		lines = append(lines, strings.Join(slices.Insert(hintsFor(notice), 0, notice.Error()), "; "))
	}
	return lines
}
