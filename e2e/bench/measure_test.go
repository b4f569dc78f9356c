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
	// prepare sets up one run, off the clock, and returns its command.
	prepare func() []string
}

type sample struct {
	wall                 time.Duration
	requests, sequential int
	bytes                int64
	peakKiB              int
}

// outcome is a row's medians, ours first.
type outcome struct {
	title   string
	names   []string
	medians []sample
}

// race runs the contenders in turn, so that drift hits them alike, and prints the row.
func (w *world) race(title string, delay time.Duration, rounds int, contenders ...contender) outcome {
	samples := make([][]sample, len(contenders))
	for range rounds {
		for i, c := range contenders {
			w.meter.delay.Store(0)
			command := c.prepare()
			syscall.Sync() // or this run would pay for the last one's writes
			w.meter.delay.Store(int64(delay))
			samples[i] = append(samples[i], w.measure(command))
		}
	}
	o := outcome{title: title}
	for i, c := range contenders {
		slices.SortFunc(samples[i], func(a, b sample) int { return cmp.Compare(a.wall, b.wall) })
		median := samples[i][rounds/2]
		median.peakKiB = slices.MaxFunc(samples[i], func(a, b sample) int { return a.peakKiB - b.peakKiB }).peakKiB
		o.names, o.medians = append(o.names, c.name), append(o.medians, median)
		if i > 0 {
			title = ""
		}
		fmt.Printf("| %s | %s | %s | %.2f | %d | %d | %.1f | %.0f |\n", title, c.name, seconds(median.wall), median.wall.Seconds()/o.medians[0].wall.Seconds(),
			median.requests, median.sequential, float64(median.bytes)/1e6, float64(median.peakKiB)/1024)
	}
	return o
}

func printHeading(text string) {
	fmt.Printf("\n%s\n\n| Job | Tool | Time | Times ours | Requests | Sequential | MB moved | Peak MiB |\n|---|---|--:|--:|--:|--:|--:|--:|\n", text)
}

func seconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// measure uses GNU time for memory: a child of this large process would
// inherit its peak.
func (w *world) measure(command []string) sample {
	w.meter.take()
	began := time.Now()
	w.Run("/usr/bin/time", append([]string{"--format", "%M", "--output", "peak"}, command...)...)
	s := sample{wall: time.Since(began)}
	s.requests, s.sequential, s.bytes = w.meter.take()
	s.peakKiB = kit.Must(strconv.Atoi(strings.TrimSpace(string(kit.Must(os.ReadFile(w.Path("peak")))))))
	return s
}

// raceCalls is race for programs in bin/ that answer one payload.
func (w *world) raceCalls(title, payload, want string, commands ...[]string) {
	const rounds = 301
	times := make([][]time.Duration, len(commands))
	for range rounds {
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
	for i, command := range commands {
		slices.Sort(times[i])
		fmt.Printf("| %s | %s | %s | %.2f | | | | |\n", title, strings.Join(command, " "), seconds(times[i][rounds/2]), times[i][rounds/2].Seconds()/times[0][rounds/2].Seconds())
		title = ""
	}
}
