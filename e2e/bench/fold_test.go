//go:build e2e && bench

package bench

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/tidwall/gjson"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// claudeResult is what Claude Code sends after a command that succeeded.
func (w *world) claudeResult(command, output string) string {
	return string(kit.JSON(kit.Object{
		"hook_event_name": "PostToolUse", "tool_name": "Bash", "cwd": w.Dir,
		"tool_input": kit.Object{"command": command}, "tool_response": kit.Object{"stdout": output, "stderr": ""},
	}))
}

// fold times the call after a command, and measures the savings if CALLS is set.
func (w *world) fold() {
	const replied = "hookSpecificOutput"
	ours, forwarder := w.hookAndForwarder("rtk-hook, folding")
	// Behind make, the rows of every tool apply, which is the slowest case.
	payload := func(tests int) string {
		var out strings.Builder
		for i := range tests {
			fmt.Fprintf(&out, "=== RUN   TestItem%07d\n--- PASS: TestItem%07[1]d (0.00s)\n", i)
		}
		return w.claudeResult("make test", out.String()+"PASS\nok  \texample.com/shop\t0.1s\n")
	}
	m := w.raceCalls("Folding 4 KB", payload(64), replied, ours, forwarder)
	w.atMost("Folding 4 KB: times as long as the forwarder", m[0].times(m[1]), 1.25)
	w.standInForRTK()
	m = w.raceCalls("The same, against the forwarder around a stand-in for rtk", payload(64), replied, ours, forwarder)
	w.atMost("The same, against the stand-in", m[0].times(m[1]), 1.25)

	ours.runs = 5 * w.shrink
	one, ten := w.raceCalls("Folding 1 MB", payload(16_000), replied, ours), w.raceCalls("Folding 10 MB", payload(160_000), replied, ours)
	w.atMost("Folding 10 MB: times as long as 1 MB", ten[0].times(one[0]), 12)

	if file := os.Getenv("CALLS"); file != "" {
		w.atLeast("Folding: percent of the output bytes of CALLS saved", w.percentSaved(file), 7)
	}
}

// percentSaved passes recorded calls to the built hook as Claude Code would, and runs
// none of them. The file has one JSON object for each call, and may be gzipped.
func (w *world) percentSaved(path string) float64 {
	// Claude Code shows only a preview of a longer output, and the hook leaves that alone.
	const longestReplaceable = 30_000
	file := kit.Must(os.Open(path))
	defer file.Close()
	var in io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		in = kit.Must(gzip.NewReader(file))
	}
	total, saved := 0, 0
	for calls := json.NewDecoder(in); calls.More(); {
		var call struct {
			Command, Output string
			Exit            int
		}
		w.must(calls.Decode(&call))
		total += len(call.Output)
		if call.Exit != 0 || len(call.Output) > longestReplaceable {
			continue // these count as bytes that were not saved
		}
		hook := exec.Command(w.Path("bin/rtk-hook"), "claude")
		hook.Dir, hook.Env, hook.Stdin = w.Dir, w.Env, strings.NewReader(w.claudeResult(call.Command, call.Output))
		reply := kit.Must(hook.Output())
		if folded := gjson.GetBytes(reply, "hookSpecificOutput.updatedToolOutput.stdout"); folded.Exists() {
			saved += len(call.Output) - len(folded.Str)
		}
	}
	return 100 * float64(saved) / float64(total)
}
