//go:build e2e && bench

package bench

import (
	"fmt"
	"strings"
	"time"
)

// report prints the results as Markdown: rows as they come, and targets last.
type report struct {
	heading string
	charted []outcome
	targets []string
}

// outcome is a row's medians, ours first.
type outcome struct {
	title   string
	medians []sample
}

func (r *report) printRow(title string, s setting, medians []sample) {
	columns := []string{"Time", "Requests", "Sequential", "MB down", "MB up", "Peak MiB"}
	if r.heading != s.title {
		r.heading = s.title
		fmt.Printf("\n### %s\n\n| Job | Tool | %s |\n|---|---|%s\n", s.title, strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)))
	}
	if s == realLink && len(medians) > 1 {
		r.charted = append(r.charted, outcome{title, medians})
	}
	for _, m := range medians {
		network, peak := "| | |", ""
		if len(m.spans) > 0 {
			network = fmt.Sprintf("%d | %d | %.1f | %.1f", len(m.spans), m.sequential(), megabytes(m.down), megabytes(m.up))
		}
		if m.peakMiB > 0 {
			peak = fmt.Sprintf("%.0f", m.peakMiB)
		}
		fmt.Printf("| %s | %s | %s | %s | %s |\n", title, m.name, seconds(m.wall), network, peak)
		title = ""
	}
}

func (r *report) atMost(what string, got, limit float64) {
	r.target(what, fmt.Sprint("at most ", limit), got, got <= limit)
}

func (r *report) atLeast(what string, got, limit float64) {
	r.target(what, fmt.Sprint("at least ", limit), got, got >= limit)
}

func (r *report) target(what, goal string, got float64, met bool) {
	result := fmt.Sprintf("%.3g", got)
	if !met {
		result = "**" + result + ": missed**"
	}
	r.targets = append(r.targets, fmt.Sprintf("| %s | %s | %s |\n", what, goal, result))
}

func (r *report) printTargets() {
	if len(r.targets) > 0 {
		fmt.Print("\n### Targets\n\n| Measure | Target | Result |\n|---|---|--:|\n", strings.Join(r.targets, ""))
	}
}

func megabytes(bytes int64) float64 { return float64(bytes) / 1e6 }

func seconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
