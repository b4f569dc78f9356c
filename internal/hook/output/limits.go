// Package output shortens what a model sees of a command's output.
//
// [Fold] leaves out progress lines, and is on by default. The rest of the package enforces
// the optional size limits, which are called output budgets. [Budgets] cuts a long output
// after the command has run, and [Stream] cuts it while the command runs. Both save the
// whole output in a [Store]. Such a saved output is called an artifact.
package output

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// marker is the start of every note that tells the model that an output was cut.
const marker = "[rtk-output-guard: "

// minTurnCut is the size, in bytes, below which an output is shown whole even if the
// agent's turn has used up its limit on total output.
const minTurnCut = 4 << 10

// limits holds the size limits on command output.
type limits struct {
	human      int // bytes of one output that is written for people to skim
	visible    int // bytes of any one output
	lines      int // lines of any one output
	turn       int // bytes of all the outputs of one turn, or 0 for no limit
	head, tail int // bytes that a summary shows of an output's start and end
}

// readLimits reads the limits from the environment. A value that is not an integer
// gives the default, and one that is out of range gives the nearer end of the range.
func readLimits(getenv func(string) string) limits {
	read := func(name string, byDefault, least, most int) int {
		n, err := strconv.Atoi(strings.TrimSpace(getenv("RTK_CODEX_" + name)))
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return byDefault
		}
		return min(max(n, least), most)
	}
	return limits{
		human:   read("HUMAN_OUTPUT_BYTES", 5<<10, 1<<10, 1<<20),
		visible: read("VISIBLE_OUTPUT_BYTES", 12<<10, 1<<10, 1<<20),
		lines:   read("VISIBLE_OUTPUT_LINES", 300, 20, 10_000),
		turn:    read("AGGREGATE_VISIBLE_OUTPUT_BYTES", 32<<10, 0, 4<<20),
		head:    read("SUMMARY_HEAD_BYTES", 4<<10, 512, 32<<10),
		tail:    read("SUMMARY_TAIL_BYTES", 2<<10, 256, 32<<10),
	}
}

// exceeded names the first limit that text is over, or returns "".
func (l limits) exceeded(text string, humanFacing bool, usedInTurn int) string {
	switch {
	case humanFacing && len(text) > l.human:
		return fmt.Sprintf("medium-large human-facing output exceeded %d bytes", l.human)
	case len(text) > l.visible:
		return fmt.Sprintf("output exceeded %d bytes", l.visible)
	case countLines(text) > l.lines:
		return fmt.Sprintf("output exceeded %d lines", l.lines)
	case l.turn > 0 && len(text) >= minTurnCut && usedInTurn+len(text) > l.turn:
		return fmt.Sprintf("aggregate visible output of this turn exceeded %d bytes", l.turn)
	}
	return ""
}

func countLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
}
