package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// progressEvery is how often mirror prints a line of progress when it cannot draw a progress
// bar.
const progressEvery = 10 * time.Second

// mirrorReport collects the outcomes of a mirror run. It shows progress during the run, and
// prints the result at the end.
type mirrorReport struct {
	*mirrorCommand
	*mirrorTable
	warned map[string][]string // for each warning that was printed, the other tags that it applies to

	outOfDate          int  // the number of tags that --check has found missing or stale
	otherRecipe        bool // some twin is stale only because it was made with other options
	failures, refusals int
	limited            map[string]int // the number of failures for each host whose rate limit is used up
	writeErr           error

	started     bool // the tags of at least one source have been listed
	done, total int
	bar         *mpb.Bar
	lastShown   time.Time
}

// mirrorResult is the JSON object that `mirror --json` prints for each tag.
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

func newMirrorReport(c *mirrorCommand, rules []mirror.Rule) *mirrorReport {
	r := &mirrorReport{
		mirrorCommand: c, mirrorTable: newMirrorTable(rules),
		warned: map[string][]string{}, limited: map[string]int{}, lastShown: time.Now(),
	}
	for _, rule := range rules {
		r.total += len(rule.Images) // an estimate, which is corrected once the rule's tags are selected
	}
	return r
}

func (r *mirrorReport) isEmpty() bool { return !r.started && r.failures == 0 }

func (r *mirrorReport) selected(rule, tags int) {
	if tags == 0 && r.shard == (mirror.Shard{}) {
		r.console.warn(fmt.Sprintf("no tag of %s is selected", r.rules[rule].Source))
	}
	r.started, r.total = true, r.total+tags-len(r.rules[rule].Images)
	if r.bar == nil && r.console.drawsBars() {
		r.bar = r.console.bar("tags", 0, decor.CountersNoUnit("%d / %d")) // given a total now, the bar would finish with the first repository
	}
	if r.bar != nil {
		r.bar.SetTotal(int64(r.total), false)
	}
}

func (r *mirrorReport) add(o mirror.Outcome) {
	r.counts[o.Rule][o.Status]++
	r.showProgress(o)
	reason := ""
	if o.Status == mirror.Skipped {
		reason = skipText(o.Reason)
	} else if o.Reason != nil {
		o.Reason = withHints(o.Reason)
		reason = o.Reason.Error()
	}
	if o.Status == mirror.Failed {
		r.showFailure(o.Subject().String(), o.Reason)
	} else if r.rules[o.Rule].Check && plans[o.Status] != "" {
		r.outOfDate++
		if stale, ok := errors.AsType[*mirror.StaleError](o.Reason); ok && stale.Drift == (container.Drift{Recipe: true}) {
			r.otherRecipe = true
		}
	}

	if r.json {
		r.printJSON(o, reason)
	} else if errors.Is(o.Reason, mirror.ErrAttachment) && !r.console.verbose {
		r.attachments[o.Rule]++
	} else if o.Status != mirror.Unchanged || r.console.verbose {
		r.addRow(o, reason)
	}
}

func (r *mirrorReport) warn(err error) { r.console.warn(text.Line(withHints(err))) }

func (r *mirrorReport) scanned(size int64) {
	if !slices.ContainsFunc(r.rules, func(rule mirror.Rule) bool { return rule.CacheRef != "" }) {
		r.console.suggestCacheRef(size)
	}
}

func (r *mirrorReport) showFailure(subject string, err error) {
	r.failures++
	if exitCode(err) == exitRefused {
		r.refusals++
	}
	// A used-up rate limit fails every remaining tag with the same message, so only the first is printed.
	if quota, ok := errors.AsType[*transport.QuotaError](err); ok {
		r.limited[quota.Host]++
		if r.limited[quota.Host] > 1 {
			return
		}
	}
	if !strings.Contains(err.Error(), subject) {
		err = fmt.Errorf("%s: %w", subject, err)
	}
	r.console.fail(err)
}

func (r *mirrorReport) showProgress(o mirror.Outcome) {
	// Most tags of a repository have the same warnings, so each is printed once here, and finish lists the other tags.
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
	r.done++
	if r.bar != nil {
		r.bar.Increment()
	} else if time.Since(r.lastShown) >= progressEvery {
		r.lastShown = time.Now()
		r.console.note("%d of %d tags done", r.done, r.total)
	}
}

// skipText formats the reason why a tag was skipped. It puts the hints on the first line,
// because the table shows only that line.
func skipText(reason error) string {
	cause, more, hasMore := strings.Cut(text.Message(reason), "\n")
	cause = strings.Join(append([]string{cause}, hintsFor(reason)...), "; ")
	if hasMore {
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
		Reference: o.Target.String(), Digest: digestText(o.Digest), Platforms: platformNames(o.Platforms),
		Source: o.Source.String(), BaseDigest: digestText(o.BaseDigest),
		Status: o.Status, Kind: o.Kind, Reason: reason, Warnings: warnings(o.Notices),
	}
	if finding := findings[o.Status]; r.rules[o.Rule].Check && finding != "" {
		result.Status, result.Plan = mirror.Status(finding), o.Status
	} else if o.Planned && plans[o.Status] != "" {
		result.Status, result.Plan = container.Planned, o.Status
	}
	if r.bar == nil || !text.IsTerminal(r.stdout) {
		r.writeErr = cmp.Or(r.writeErr, printJSON(r.stdout, result))
		return
	}
	var line strings.Builder // printed through the console, or the bar would draw over it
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
			r.console.warn(fmt.Sprintf("the same applies to %s: %s", text.List(tags), warning))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(r.limited)) {
		if more := r.limited[host] - 1; more > 0 {
			r.console.fail(fmt.Errorf("%d more failed because of the rate limit of %s", more, host))
		}
	}
	if !r.json {
		r.writeErr = cmp.Or(r.printRows(r.stdout), r.printCounts(r.stdout))
	}
	if r.otherRecipe {
		r.console.note("--check needs the options of the run that made the twins, including any --rtk-file and --rtk-sha256")
	}
	if r.dryRun {
		r.console.note("this was a dry run; nothing was written")
	}
	switch {
	case r.writeErr != nil:
		return r.writeErr
	case r.failures > r.refusals:
		return fmt.Errorf("%d failed; the next run will do only the work that is left", r.failures)
	case r.refusals > 0:
		return exitError{exitRefused, fmt.Errorf("%d refused by a check; nothing else failed", r.refusals)}
	case r.outOfDate > 0:
		return exitError{exitRefused, fmt.Errorf("%d out of date; nothing was written", r.outOfDate)}
	}
	return nil
}
