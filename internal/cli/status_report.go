package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/internal/status"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// statusProgressEvery is how often status prints a line of progress when it cannot draw a
// progress bar.
const statusProgressEvery = 3 * time.Second

// statusReport collects the twins that status finds. It shows progress during the run, and
// prints the result at the end.
type statusReport struct {
	*statusCommand
	twins       []status.Twin
	builtOnTwin []string
	failures    int
	causes      map[string]bool // the causes of failure that have been reported

	bar       *mpb.Bar
	lastShown time.Time
}

// statusResult is the JSON object that `status --json` prints for each twin.
type statusResult struct {
	Reference  string       `json:"reference"`
	Digest     string       `json:"digest"`
	RTKVersion string       `json:"rtkVersion"`
	Variant    string       `json:"variant,omitempty"`
	Platforms  []string     `json:"platforms"`
	Unpatched  []string     `json:"platformsWithoutRtk"`
	Extras     []string     `json:"extras"`
	Base       string       `json:"base,omitempty"`
	BaseDigest string       `json:"baseDigest"`
	State      status.State `json:"state"`
	Reason     string       `json:"reason,omitempty"`
}

func newStatusReport(c *statusCommand) *statusReport {
	r := &statusReport{statusCommand: c, causes: map[string]bool{}, lastShown: time.Now()}
	if c.console.drawsBars() {
		r.bar = c.console.bar("tags", 0, decor.CountersNoUnit("%d / %d"))
	}
	return r
}

func (r *statusReport) add(twin status.Twin) { r.twins = append(r.twins, twin) }

func (r *statusReport) addBuiltOnTwin(ref store.Ref) {
	r.builtOnTwin = append(r.builtOnTwin, ref.String())
}

func (r *statusReport) fail(ref store.Ref, err error) {
	r.failures++
	// A missing source or an exhausted rate limit makes many tags fail in the same way, so each
	// cause is reported only once.
	cause := err.Error()
	if quota, ok := errors.AsType[*transport.QuotaError](err); ok {
		cause = quota.Host
	}
	if r.causes[cause] {
		return
	}
	r.causes[cause] = true
	if !strings.Contains(err.Error(), ref.String()) {
		err = fmt.Errorf("%s: %w", ref, err)
	}
	r.console.fail(withHints(err))
}

func (r *statusReport) showProgress(done, listed int) {
	if r.bar != nil {
		r.bar.SetTotal(int64(listed), false)
		r.bar.SetCurrent(int64(done))
	} else if time.Since(r.lastShown) >= statusProgressEvery {
		r.lastShown = time.Now()
		r.console.note("%d tags read, of %d listed so far", done, listed)
	}
}

func (r *statusReport) endProgress() {
	if r.bar != nil {
		r.bar.Abort(true)
		r.bar.Wait()
	}
	r.console.flush()
}

// finish prints the result, and returns the error that sets the exit code.
func (r *statusReport) finish() error {
	slices.SortFunc(r.twins, func(a, b status.Twin) int {
		return cmp.Or(slices.Index(status.States, a.State)-slices.Index(status.States, b.State),
			strings.Compare(a.Ref.Location, b.Ref.Location), mirror.CompareTags(a.Ref.Name, b.Ref.Name),
			strings.Compare(a.Ref.Digest.Hex, b.Ref.Digest.Hex))
	})
	r.twins = slices.CompactFunc(r.twins, func(a, b status.Twin) bool { return a.Ref == b.Ref }) // the arguments may overlap, as REPO and REPO:TAG do
	counts := map[status.State]int{}
	for _, twin := range r.twins {
		counts[twin.State]++
	}

	if len(r.builtOnTwin) > 0 {
		slices.SortFunc(r.builtOnTwin, mirror.CompareTags)
		r.console.note("not listed, because they are built on twins and are not twins themselves: %s", text.List(r.builtOnTwin))
	}
	if len(r.twins) == 0 && r.failures == 0 {
		r.console.note("no twin was found")
	} else if counts[status.Orphaned] == len(r.twins) && r.failures == 0 && r.source == "" && r.config == "" {
		r.console.note("no base was found; if the bases are in another repository, name it with --source")
	}
	printResult := r.printTables
	if r.json {
		printResult = r.printJSON
	}
	switch err := printResult(r.stdout); {
	case err != nil:
		return err
	case r.failures > 0:
		return fmt.Errorf("the list is incomplete, because %d of the tags or repositories could not be read", r.failures)
	case counts[status.Stale]+counts[status.Edited] > 0:
		return exitError{exitRefused, errors.New(outOfDateText(counts))}
	}
	return nil
}

// outOfDateText returns a sentence such as "2 twins are stale, and 1 twin is edited".
func outOfDateText(counts map[status.State]int) string {
	var clauses []string
	for _, state := range []status.State{status.Stale, status.Edited} {
		if n := counts[state]; n == 1 {
			clauses = append(clauses, fmt.Sprintf("1 twin is %s", state))
		} else if n > 1 {
			clauses = append(clauses, fmt.Sprintf("%d twins are %s", n, state))
		}
	}
	return strings.Join(clauses, ", and ")
}

func (r *statusReport) printJSON(w io.Writer) error {
	for _, twin := range r.twins {
		err := printJSON(w, statusResult{
			Reference: twin.Ref.String(), Digest: twin.Digest.String(), RTKVersion: twin.Version, Variant: twin.Variant,
			Platforms: platformNames(twin.Platforms), Unpatched: platformNames(twin.Unpatched), Extras: append([]string{}, twin.Extras...),
			Base: twin.BaseRef.String(), BaseDigest: digestText(twin.Base), State: twin.State, Reason: twin.Reason,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// printTables prints a table of the twins, their counts for each version of rtk, and the
// commands that would rebuild the stale and edited ones.
func (r *statusReport) printTables(w io.Writer) error {
	if len(r.twins) == 0 {
		return nil
	}
	table := newTable(w)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(text.Escape(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}

	counts := map[string]map[status.State]int{} // by version of rtk
	row("STATE", "TWIN", "RTK", "PLATFORMS", "EXTRAS", "BASE")
	for _, twin := range r.twins {
		row(string(twin.State), twin.Ref.String(), twin.Version, platformsCell(twin), text.List(twin.Extras), baseCell(twin))
		if counts[twin.Version] == nil {
			counts[twin.Version] = map[status.State]int{}
		}
		counts[twin.Version][twin.State]++
	}

	fmt.Fprintln(table)
	row("RTK", "TWINS", "EDITED", "STALE", "ORPHANED", "CURRENT")
	for _, version := range slices.SortedFunc(maps.Keys(counts), mirror.CompareTags) {
		cells, total := []string{version, ""}, 0
		for _, state := range status.States {
			cells, total = append(cells, fmt.Sprint(counts[version][state])), total+counts[version][state]
		}
		cells[1] = fmt.Sprint(total)
		row(cells...)
	}

	if commands := status.Mend(r.twins, r.config); len(commands) > 0 {
		fmt.Fprint(table, "\nTo mend the stale and edited twins, run:\n")
		for _, command := range commands {
			if len(command.Lacks) == 0 {
				row("  " + shell.Join(command.Args...))
				continue
			}
			// This command lacks options that the twin was made with. It is printed as a shell
			// comment, so that pasting it cannot rebuild the twin without them.
			row("  # Complete the next command with " + strings.Join(command.Lacks, ", ") + ":")
			row("  # " + shell.Join(command.Args...))
		}
	}
	return table.Flush()
}

func platformsCell(twin status.Twin) string {
	cell := strings.Join(platformNames(twin.Platforms), ",")
	if len(twin.Unpatched) > 0 {
		cell += " (no rtk: " + strings.Join(platformNames(twin.Unpatched), ",") + ")"
	}
	return cell
}

// baseCell returns the table's BASE column for a twin: the name of its base and, if the twin
// is not current, the reason.
func baseCell(twin status.Twin) string {
	name := twin.BaseRef.String()
	if name == "" {
		name = fmt.Sprintf("%.19s", digestText(twin.Base))
	}
	if twin.Reason == "" {
		return name
	}
	return strings.TrimSpace(name + " (" + twin.Reason + ")")
}
