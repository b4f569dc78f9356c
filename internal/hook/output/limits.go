// Package output shortens what a model sees of a command's output.
//
// [Fold] leaves out progress lines, and is on by default. The rest is for the
// output budgets: [Budgets] cuts a long output after the command, and [Stream]
// while it runs. Both first save the whole output in a [Store], as an artifact.
package output

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// marker starts every note that is put into an output.
const marker = "[rtk-output-guard: "

// minTurnCut is the size, in bytes, below which the turn's limit cuts no output.
const minTurnCut = 4 << 10

// limits holds the budgets. Each is in bytes, except for the one on lines.
type limits struct {
	human, visible, lines int
	turn                  int // 0 is no limit
	head, tail            int
}

func readLimits(getenv func(string) string) limits {
	read := func(name string, standard, least, most int) int {
		n, err := strconv.Atoi(strings.TrimSpace(getenv("RTK_CODEX_" + name)))
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return standard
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
