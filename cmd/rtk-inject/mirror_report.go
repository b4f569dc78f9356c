package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

const progressEvery = 10 * time.Second // where there is no bar

// mirrorReport shows the progress of a run, and its result.
type mirrorReport struct {
	*mirrorCommand
	rules  []mirror.Rule
	counts []map[mirror.Status]int // for each rule
	rows   []mirrorRow
	warned map[string][]string // each warning, to the further tags that drew it
	// attachments counts, for each rule, the signatures that share one row.
	attachments []int

	failures, refusals int
	limited            map[string]int // the failures for each host whose quota is spent
	writeErr           error

	done, total int
	bar         *mpb.Bar
	lastShown   time.Time
}

type mirrorRow struct {
	rule            int
	status          mirror.Status
	subject, detail string
}

// mirrorResult is a line of --json.
type mirrorResult struct {
	Reference  string        `json:"reference"`
	Digest     string        `json:"digest"`
	Status     mirror.Status `json:"status"`
	Plan       mirror.Status `json:"plan,omitempty"`
	Kind       mirror.Kind   `json:"kind"`
	Source     string        `json:"source"`
	BaseDigest string        `json:"baseDigest,omitempty"`
	Platforms  []string      `json:"platforms"`
	Reason     string        `json:"reason,omitempty"`
	Warnings   []string      `json:"warnings,omitempty"`
}

// plans words what a dry run would have done.
var plans = map[mirror.Status]string{mirror.Created: "would create", mirror.Updated: "would update", mirror.Pruned: "would prune"}

func newMirrorReport(c *mirrorCommand, rules []mirror.Rule) *mirrorReport {
	r := &mirrorReport{mirrorCommand: c, rules: rules, warned: map[string][]string{}, lastShown: time.Now()}
	r.attachments, r.limited = make([]int, len(rules)), map[string]int{}
	for range rules {
		r.counts = append(r.counts, map[mirror.Status]int{})
	}
	return r
}

func (r *mirrorReport) selected(rule, tags int) {
	if tags == 0 && r.shard == (mirror.Shard{}) {
		r.console.warn(fmt.Sprintf("no tag of %s is selected", r.rules[rule].Source))
	}
	if r.total += tags; r.bar == nil && r.console.drawsBars() {
		r.bar = r.console.bar("tags", 0, decor.CountersNoUnit("%d / %d")) // with no total, it outlasts each repository
	}
	if r.bar != nil {
		r.bar.SetTotal(int64(r.total), false)
	}
}

func (r *mirrorReport) add(o mirror.Outcome) {
	r.counts[o.Rule][o.Status]++
	r.showProgress(o)
	subject, reason := o.Target, ""
	if subject.Name == "" {
		subject = o.Source
	}
	if o.Status == mirror.Skipped {
		reason = skipText(o.Reason)
	} else if o.Reason != nil {
		o.Reason = withHints(o.Reason)
		reason = o.Reason.Error()
	}
	if o.Status == mirror.Failed {
		r.showFailure(subject.String(), o.Reason)
	}

	if r.json {
		r.printJSON(o, reason)
	} else if errors.Is(o.Reason, mirror.ErrAttachment) && !r.console.verbose {
		r.attachments[o.Rule]++
	} else if o.Status != mirror.Unchanged || r.console.verbose {
		cause, _, _ := strings.Cut(reason, "\n")
		r.rows = append(r.rows, mirrorRow{o.Rule, o.Status, subject.String(), cmp.Or(cause, digestText(o.Digest))})
	}
}

func (r *mirrorReport) showFailure(subject string, err error) {
	if r.failures++; exitCode(err) == exitRefused {
		r.refusals++
	}
	// A spent quota fails every tag that is left, and all in the same words.
	if quota, ok := errors.AsType[*web.QuotaError](err); ok {
		if r.limited[quota.Host]++; r.limited[quota.Host] > 1 {
			return
		}
	}
	if !strings.Contains(err.Error(), subject) {
		err = fmt.Errorf("%s: %w", subject, err)
	}
	r.console.fail(err)
}

func (r *mirrorReport) showProgress(o mirror.Outcome) {
	// Most tags of a repository draw the same warnings, so finish sums up the repeats.
	for _, warning := range warnings(o.Notices) {
		if others, repeated := r.warned[warning]; repeated {
			r.warned[warning] = append(others, o.Source.String())
		} else {
			r.warned[warning] = nil
			r.console.warn(fmt.Sprintf("%s: %s", o.Source, warning))
		}
	}
	if o.Kind != mirror.Twin {
		return
	}
	if r.done++; r.bar != nil {
		r.bar.Increment()
	} else if time.Since(r.lastShown) >= progressEvery {
		r.lastShown = time.Now()
		r.console.note("%d of %d tags done", r.done, r.total)
	}
}

// skipText puts the hints for a skip beside its cause, as the row is all that is shown.
func skipText(reason error) string {
	cause, more, hasMore := strings.Cut(reason.Error(), "\n")
	if cause = strings.Join(append([]string{cause}, hintsFor(reason)...), "; "); hasMore {
		return cause + "\n" + more
	}
	return cause
}

func digestText(digest v1.Hash) string {
	if digest == (v1.Hash{}) {
		return ""
	}
	return digest.String()
}

func (r *mirrorReport) printJSON(o mirror.Outcome, reason string) {
	result := mirrorResult{
		Reference: o.Target.String(), Digest: digestText(o.Digest), Status: o.Status, Kind: o.Kind, Source: o.Source.String(),
		BaseDigest: digestText(o.BaseDigest), Platforms: platformNames(o.Platforms), Reason: reason, Warnings: warnings(o.Notices),
	}
	if r.dryRun && plans[o.Status] != "" {
		result.Status, result.Plan = container.Planned, o.Status
	}
	if r.bar == nil || !isTerminal(r.stdout) {
		r.writeErr = cmp.Or(r.writeErr, printJSON(r.stdout, result))
		return
	}
	var line strings.Builder // above the bar, which would draw over it
	_ = printJSON(&line, result)
	r.console.println(strings.TrimSpace(line.String()))
}

// finish prints the tables, and returns the error that sets the exit code.
func (r *mirrorReport) finish() error {
	if r.bar != nil {
		r.bar.Abort(true)
		r.bar.Wait()
	}
	r.console.flush()
	for _, warning := range slices.Sorted(maps.Keys(r.warned)) {
		if tags := r.warned[warning]; len(tags) > 0 {
			slices.SortFunc(tags, mirror.CompareTags)
			r.console.warn(fmt.Sprintf("likewise %s: %s", text.List(tags), warning))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(r.limited)) {
		if more := r.limited[host] - 1; more > 0 {
			r.console.fail(fmt.Errorf("%d more met the rate limit of %s", more, host))
		}
	}
	if !r.json {
		r.writeErr = cmp.Or(r.printRows(r.stdout), r.printCounts(r.stdout))
	}
	if r.dryRun {
		r.console.note("this was a dry run; nothing was written")
	}
	switch {
	case r.writeErr != nil || r.failures == 0:
		return r.writeErr
	case r.failures == r.refusals:
		return exitError{exitRefused, fmt.Errorf("%d refused by a check; nothing else failed", r.refusals)}
	}
	return fmt.Errorf("%d failed; a new run tries only what is left", r.failures)
}

func (r *mirrorReport) printRows(w io.Writer) error {
	for rule, n := range r.attachments {
		if n > 0 {
			detail := fmt.Sprintf("signatures and other attachments: %d (-v lists them)", n)
			r.rows = append(r.rows, mirrorRow{rule, mirror.Skipped, r.rules[rule].Source.String(), detail})
		}
	}
	if len(r.rows) == 0 {
		return nil
	}
	slices.SortFunc(r.rows, func(a, b mirrorRow) int {
		return cmp.Or(cmp.Compare(a.rule, b.rule), strings.Compare(string(a.status), string(b.status)), mirror.CompareTags(a.subject, b.subject))
	})
	// In blocks of one status, so that a long tag widens no other.
	table := newTable(w)
	for i, row := range r.rows {
		if i > 0 && row.status != r.rows[i-1].status {
			fmt.Fprintln(table)
		}
		status := string(row.status)
		if r.dryRun {
			status = cmp.Or(plans[row.status], status)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", status, text.Escape(row.subject), text.Escape(row.detail))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (r *mirrorReport) printCounts(w io.Writer) error {
	columns := []mirror.Status{mirror.Created, mirror.Updated, mirror.Unchanged, mirror.Skipped, mirror.Failed}
	if slices.ContainsFunc(r.rules, func(rule mirror.Rule) bool { return rule.Prune }) {
		columns = append(columns, mirror.Pruned)
	}
	table := newTable(w)
	line := func(name string, cell func(mirror.Status) any) {
		fmt.Fprint(table, name)
		for _, status := range columns {
			fmt.Fprintf(table, "\t%v", cell(status))
		}
		fmt.Fprintln(table)
	}
	line("SOURCE", func(s mirror.Status) any { return strings.ToUpper(string(s)) })
	total := map[mirror.Status]int{}
	for i, rule := range r.rules {
		line(rule.Source.String(), func(s mirror.Status) any { total[s] += r.counts[i][s]; return r.counts[i][s] })
	}
	if len(r.rules) > 1 {
		line("total", func(s mirror.Status) any { return total[s] })
	}
	return table.Flush()
}
