//go:build e2e && bench

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// contender is one way to do a row's job.
type contender struct {
	name string
	runs int
	// prepare sets up one run, off the clock, and returns its command.
	prepare func() []string
}

type sample struct {
	traffic
	name    string
	wall    time.Duration
	peakMiB float64
}

// times returns how many times as long s took as other.
func (s sample) times(other sample) float64 { return s.wall.Seconds() / other.wall.Seconds() }

// race runs the contenders in turn, so that drift hits them alike. It prints
// and returns the median run of each.
func (w *world) race(title string, s setting, contenders ...contender) []sample {
	samples := make([][]sample, len(contenders))
	for round, more := 1, true; more; round++ {
		more = false
		for i, c := range contenders {
			if runs := cmp.Or(w.runs, c.runs); round <= runs {
				samples[i], more = append(samples[i], w.measure(c, s)), more || round < runs
			}
		}
	}
	var medians []sample
	for _, runs := range samples {
		slices.SortFunc(runs, func(a, b sample) int { return cmp.Compare(a.wall, b.wall) })
		median := runs[len(runs)/2]
		for _, run := range runs {
			median.peakMiB = max(median.peakMiB, run.peakMiB)
		}
		medians = append(medians, median)
	}
	w.printRow(title, s, medians)
	return medians
}

// measure uses GNU time for memory: a child of this large process would
// inherit its peak.
func (w *world) measure(c contender, s setting) sample {
	command := c.prepare()
	syscall.Sync() // or this run would pay for the last one's writes
	w.meter.setting.Store(&s)
	defer w.meter.setting.Store(&local)
	w.meter.take()
	began := time.Now()
	w.Run("/usr/bin/time", append([]string{"--format", "%M", "--output", "peak"}, command...)...)
	run := sample{name: c.name, wall: time.Since(began), traffic: w.meter.take()}
	run.peakMiB = kit.Must(strconv.ParseFloat(strings.TrimSpace(string(kit.Must(os.ReadFile(w.Path("peak"))))), 64)) / 1024
	if os.Getenv("TRACE") != "" {
		fmt.Printf("%s: %s\n", c.name, seconds(run.wall))
		for _, r := range run.spans {
			fmt.Printf("%6d %6d ms  %s\n", r.began.Sub(began).Milliseconds(), r.ended.Sub(began).Milliseconds(), r.line)
		}
	}
	return run
}

// raceCalls is race for programs in bin/ that answer one payload. A call is too
// short for GNU time.
func (w *world) raceCalls(title, payload, want string, calls ...contender) []sample {
	times, commands := make([][]time.Duration, len(calls)), make([][]string, len(calls))
	for i, call := range calls {
		commands[i] = call.prepare()
	}
	for range calls[0].runs / w.shrink {
		for i, command := range commands {
			cmd := exec.Command(w.Path("bin/"+command[0]), command[1:]...)
			cmd.Dir, cmd.Env, cmd.Stdin = w.Dir, w.Env, strings.NewReader(payload)
			began := time.Now()
			out, err := cmd.Output()
			times[i] = append(times[i], time.Since(began))
			if err != nil || !strings.Contains(string(out), want) {
				w.T.Fatalf("%q answered %q, %v", command, out, err)
			}
		}
	}
	var medians []sample
	for i, call := range calls {
		slices.Sort(times[i])
		medians = append(medians, sample{name: call.name, wall: times[i][len(times[i])/2]})
	}
	w.printRow(title, local, medians)
	return medians
}
