package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/host"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// hostResult is the result of a host command on one machine. With --json, it is printed as one
// JSON object.
type hostResult struct {
	Target    string `json:"target"`
	Reachable bool   `json:"reachable"`
	Address   string `json:"address,omitempty"`
	host.Report
	Error string `json:"error,omitempty"`

	code int
	err  error
}

// failed returns a copy of the result that is marked as failed, and holds the error and its
// exit code.
func (r hostResult) failed(ctx context.Context, err error) hostResult {
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, ctx.Err()) {
		err = cause
	}
	r.err = withHints(err)
	r.Status, r.Error, r.code = "failed", text.Message(r.err), exitCode(err)
	return r
}

// finish prints the results in the order of the targets, and then their warnings and errors.
// It returns an error with the highest exit code among them.
func (c *hostCommand) finish(results []hostResult, show func([]hostResult) error) error {
	c.console.flush()
	if c.json {
		show = func(results []hostResult) error { return printEach(c.stdout, results) }
	}
	err := show(results)
	code := 0
	for _, r := range results {
		for _, warning := range r.Warnings {
			for line := range strings.SplitSeq("warning: "+text.Escape(r.Target)+": "+warning, "\n") {
				c.console.note("%s", line)
			}
		}
		if code = max(code, r.code); r.code != 0 {
			c.console.fail(fmt.Errorf("%s: %w", r.Target, r.err))
		}
	}
	if code != 0 {
		return exitError{code, err}
	}
	return err
}

var telemetryNotes = map[host.Telemetry]string{
	host.TelemetryOn:       "on, because this account opted in; `rtk telemetry disable` there turns it off",
	host.TelemetryOff:      "off, because this account has not opted in",
	host.TelemetryDisabled: "off, because RTK_TELEMETRY_DISABLED=1 is set",
	host.TelemetryUnknown:  "unknown, because this rtk does not report it; RTK_TELEMETRY_DISABLED=1 there turns it off",
}

func (c *hostCommand) printChanges(results []hostResult) error {
	for _, r := range results {
		if r.code != 0 {
			continue
		}
		line := fmt.Sprintf("%s: %s %s", r.Target, r.Status, r.Path)
		if r.Version != "" {
			line += fmt.Sprintf(" (rtk %s, %s)", r.Version, cmp.Or(r.Digest, "unreadable"))
		}
		if r.PreviousVersion != "" {
			line += ", in place of rtk " + r.PreviousVersion
		}
		if _, err := fmt.Fprintln(c.stdout, line); err != nil {
			return err
		}
		if r.Telemetry != "" {
			c.console.note("%s: telemetry is %s", r.Target, telemetryNotes[r.Telemetry])
		}
	}
	return nil
}

func (c *hostCommand) printTable(results []hostResult) error {
	yesNo := map[bool]string{true: "yes", false: "no"}
	table := newTable(c.stdout)
	fmt.Fprintln(table, "TARGET\tREACHABLE\tPLATFORM\tVERSION\tPATH\tON PATH\tTELEMETRY\tDIGEST")
	for _, r := range results {
		version, onPath := r.Version, ""
		if r.Status == host.Present {
			onPath = yesNo[r.OnPath]
		} else if r.code == 0 {
			version = string(r.Status)
		}
		cells := []string{r.Target, yesNo[r.Reachable], r.Platform, version, r.Path, onPath, string(r.Telemetry), r.Digest}
		for i, cell := range cells {
			cells[i] = cmp.Or(cell, "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
