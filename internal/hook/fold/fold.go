// Package fold leaves out of a command's output the lines that only report
// progress or a pass. Start with [Apply].
//
// The table in table.go says which lines those are, and for which programs. A
// line that the table does not know always stays, and so do the lines that say
// which test or package it belongs to.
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
	// minSaving is the number of bytes by which the folded output, with its note, must be shorter.
	minSaving = 64
)

var colourCodes = text.Pattern(`\x1b\[(?:[0-9;:]*m|[0-2]?K)`)

// Apply folds what a script printed on stdout and on stderr, and adds one line
// that counts what was left out. It returns both unchanged if the script may have
// printed anything but the output of the table's programs, or if too little
// would be saved.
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
	// An echo may come after its command's output or on the other stream, so nothing
	// shows which lines are the file's.
	if rules.echoesReader(plainOut) || rules.echoesReader(plainErr) {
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
		return output // without the cost of compiling the pattern
	}
	return colourCodes().ReplaceAllLiteralString(output, "")
}

// foldText returns the lines that stay, and adds the others to the counts.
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

// A kind says what a line reports. A line of any kind except [stays] is left out.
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

// kindNames has each kind's name in the note. The %s stands for a plural's "s".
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
