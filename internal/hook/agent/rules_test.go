package agent

import (
	"slices"
	"strings"
	"testing"
)

func TestRulesOnACommandLine(t *testing.T) {
	args := strings.Split("agent|--deny|A(b c), D|E|--other|F|--deny=G(h:*)|--|--deny|I", "|")
	if got, want := splitRules(flagValues(args, "--deny")), []string{"A(b c)", "D", "E", "G(h:*)"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
