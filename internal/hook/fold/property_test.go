package fold

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// checkSifting tests what must hold for any output: every line is either left out
// or kept whole, and only a line that a row describes is left out.
func checkSifting(t *testing.T, rules *matcher, output string) {
	t.Helper()
	lines, i := sift(rules, output), 0
	for original := range strings.Lines(output) {
		l := lines[i]
		i++
		overwritten, isEnd := strings.CutSuffix(original, l.text)
		if !isEnd || overwritten != "" && !strings.HasSuffix(overwritten, "\r") {
			t.Fatalf("%q became %q", original, l.text)
		}
		if l.kind == stays {
			continue
		}
		whole := strings.TrimRight(l.text, " \r\n")
		_, body := rules.cutLabel(whole)
		r, _ := rules.match(body)
		if r == nil {
			r, _ = rules.match(whole)
		}
		if r == nil || r.kind != l.kind {
			t.Fatalf("%q is left out, and no row says so", original)
		}
	}
}

func FuzzSift(f *testing.F) {
	for _, r := range readRuns(f) {
		f.Add(r.output)
	}
	tools := toolsOf(parse(f, "make"))
	f.Fuzz(func(t *testing.T, output string) {
		checkSifting(t, newMatcher(tools, output, ""), output)
	})
}

// An agent often sees only a part of a run, and a program may print at any moment.
// So this test cuts each real run at random, and puts a message of its own into it.
func TestAMessageStaysAnywhereInARun(t *testing.T) {
	const message = "the disk is full\n"
	random := rand.New(rand.NewPCG(1, 2))
	for _, r := range readRuns(t) {
		lines := strings.SplitAfter(WithoutColours(r.output), "\n")
		lines = lines[:len(lines)-1]
		for _, command := range []string{r.command, "make check"} {
			script := parse(t, command)
			for range 5 {
				part := lines[random.IntN(len(lines)/2):][:len(lines)/2+1]
				at := random.IntN(len(part))
				output := strings.Join(part[:at], "") + message + strings.Join(part[at:], "")
				checkSifting(t, newMatcher(toolsOf(script), output, ""), output)

				folded, _ := Apply(script, output, "")
				kept, _, _ := strings.Cut(folded, "[rtk-hook left out ")
				if !strings.Contains(kept, message) || len(folded) > len(output) || !isSubsequence(kept, output) {
					t.Fatalf("%s as %q:\n%s\nbecame:\n%s", r.file, command, output, folded)
				}
			}
		}
	}
}

// isSubsequence reports whether each line of part ends a line of whole, in order.
func isSubsequence(part, whole string) bool {
	for l := range strings.Lines(part) {
		var found bool
		if _, whole, found = strings.Cut(whole, l); !found {
			return false
		}
	}
	return true
}
