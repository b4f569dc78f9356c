//go:build e2e

package faithful_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/e2e/faithful/project"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// outsideTheTable holds everyday commands that only rtk's own hook rewrites.
var outsideTheTable = []string{
	"git log", "git log --oneline", "git log --stat", "git log -1", "git show HEAD~3", "git status -s", "git branch -a",
	"find . -name '*.py'", "find many -type f", "ls -lt many", "ls -R src docs", "wc -l src/*.py", "diff a.txt README.md",
	"grep -n -A2 route_ src/routes.py", "grep ERROR logs/shop.log | tail -5", "stat README.md", "cat -n src/routes.py",
	"pytest tests/test_db.py", "python -m pytest tests/test_sums.py",
}

// This test prints the figures of docs/faithful.md.
func TestBytesSaved(t *testing.T) {
	t.Parallel()
	l := newLab(t, pinned)
	size := func(o outcome) int { return len(o.stdout) + len(o.stderr) }
	commands := append(slices.Concat(slices.Collect(maps.Values(project.Examples))...), outsideTheTable...)
	var total, ours, theirs, theirsSound, faults int
	for _, command := range commands {
		original := l.run(t, l.before, command)
		our := l.run(t, l.after, cmp.Or(l.decide(t, "", command).Command, command))
		their := l.run(t, l.after, cmp.Or(l.askRTKHook(t, command), command))
		total += size(original)
		ours += size(original) - size(our)
		theirs += size(original) - size(their)
		if compare(command, original, their) == "" {
			theirsSound += size(original) - size(their)
		} else {
			faults++
		}
	}
	t.Logf("%d commands print %d bytes. Saved: faithful %d; rtk hook %d, or %d without the %d that fail the comparison",
		len(commands), total, ours, theirs, theirsSound, faults)
	if ours*2 < theirs {
		t.Errorf("faithful saves %d bytes, less than half of rtk hook's %d", ours, theirs)
	}
}

func (l *lab) askRTKHook(t *testing.T, command string) string {
	t.Helper()
	payload, err := json.Marshal(map[string]any{
		"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": map[string]string{"command": command},
	})
	if err != nil {
		t.Fatal(err)
	}
	reply := l.run(t, l.after, "rtk hook claude <<<"+shell.Quote(string(payload))).stdout
	return strings.TrimSpace(gjson.Get(reply, "hookSpecificOutput.updatedInput.command").Str)
}
