// Package fold shortens a command's output by leaving out the lines that only report
// progress or a passed test. This is called folding. Start with [Apply].
//
// The table in table.go has the patterns of those lines for each supported program. A line
// that matches no pattern is always kept, and so are the lines that say which test or
// package it belongs to.
package fold

import (
	"fmt"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

const (
	// MinOutput is the size, in bytes, below which an output is never folded.
	MinOutput = 400
	// minSaving is the least number of bytes that folding must save, after it has added its
	// note on what was left out. If it saves less, the output is not changed.
	minSaving = 64
)

var colourCodes = text.Pattern(`\x1b\[(?:[0-9;:]*m|[0-2]?K)`)

// Apply folds what a script printed on stdout and on stderr, and adds one line that counts
// what was left out. It returns both unchanged if the script may have printed anything but
// the output of supported programs, or if too little would be saved.
func Apply(script *shell.Script, stdout, stderr string) (string, string) {
	size := len(stdout) + len(stderr)
	if size < MinOutput {
		return stdout, stderr
	}
	tools := toolsOf(script)
	if len(tools) == 0 {
		return stdout, stderr
	}
	plainOut, plainErr := WithoutColours(stdout), WithoutColours(stderr)
	rules := newMatcher(tools, plainOut, plainErr)
	// Fold nothing if a task runner shows that it ran cat, grep or the like, because a
	// file's text must not be dropped and we cannot tell which lines it is.
	if rules.showsFileCommand(plainOut) || rules.showsFileCommand(plainErr) {
		return stdout, stderr
	}
	var counts tally
	foldedOut, foldedErr := foldText(rules, plainOut, &counts), foldText(rules, plainErr, &counts)
	if foldedErr != plainErr {
		foldedErr = appendLine(foldedErr, counts.note())
	} else {
		foldedOut = appendLine(foldedOut, counts.note())
	}
	if counts == (tally{}) || size-len(foldedOut)-len(foldedErr) < minSaving {
		return stdout, stderr
	}
	return foldedOut, foldedErr
}

// Applies reports whether a script is one whose output [Apply] may fold.
func Applies(script *shell.Script) bool { return len(toolsOf(script)) > 0 }

// WithoutColours removes the escape sequences that set a colour or erase a line.
func WithoutColours(output string) string {
	if !strings.Contains(output, "\x1b") {
		return output // This avoids the cost of compiling the regular expression.
	}
	return colourCodes().ReplaceAllLiteralString(output, "")
}

// foldText returns the output without its foldable lines, and counts the lines that it
// left out.
func foldText(rules *matcher, output string, counts *tally) string {
	var kept strings.Builder
	for _, l := range sift(rules, output) {
		if l.kind == stays {
			kept.WriteString(l.text)
		} else {
			counts[l.kind]++
		}
	}
	return kept.String()
}

// appendLine adds a line to a text. The result ends in a newline if the text did.
func appendLine(output, line string) string {
	if output == "" || strings.HasSuffix(output, "\n") {
		return output + line + "\n"
	}
	return output + "\n" + line
}

// A kind says what a line of output reports. Lines of the kind [stays] are kept, and all
// others are left out.
type kind uint8

const (
	stays kind = iota
	passedTest
	passedFile
	passedPackage
	untestedPackage
	progress
	numKinds
)

// kindNames holds the words for each kind of line in the note on what was left out. The %s
// is replaced with "s" for a plural.
var kindNames = [numKinds]string{
	passedTest:      "passed test%s",
	passedFile:      "passed test file%s",
	passedPackage:   "passed package%s",
	untestedPackage: "package%s without tests",
	progress:        "progress line%s",
}

// A tally counts the lines that were left out, by kind.
type tally [numKinds]int

// note returns the line that tells the model what was left out, and how to see it.
func (t tally) note() string {
	var parts []string
	for k, count := range t {
		if count == 1 {
			parts = append(parts, "1 "+fmt.Sprintf(kindNames[k], ""))
		} else if count > 1 {
			parts = append(parts, fmt.Sprintf("%d "+kindNames[k], count, "s"))
		}
	}
	return "[rtk-hook left out " + strings.Join(parts, ", ") + "; prefix RTK_DISABLED=1 to see all]"
}
