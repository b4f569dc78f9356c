// Package audit checks that an image has the right, runnable rtk.
//
// It judges by content alone. A label may word a finding, but never makes or
// averts one, and no scan is taken from the disk cache.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Options say what an image is held to.
type Options struct {
	RTK *verify.Release
	// Extras, if set, must be there too.
	Extras *extras.Set
	// Platforms narrows the audit. Empty means all.
	Platforms []v1.Platform
	// Base, if set, is all that the image may hold besides rtk, Extras, Env and Labels.
	Base   *store.Image
	Env    []string // KEY=VALUE
	Labels map[string]string
	// Run also executes rtk, in a box.
	Run bool
	// Scans, if set, are shared with other audits.
	Scans *Scans
}

var (
	// ErrOtherRelease means that rtk is a pinned release, but not the expected one.
	ErrOtherRelease = errors.New("it is another release")
	// ErrOtherMachine means that a platform cannot be run on this machine's architecture.
	ErrOtherMachine = errors.New("choose among the image's platforms")
	// ErrOtherSBOM means that the SBOM is not the one for the expected extras.
	ErrOtherSBOM = errors.New(extras.SBOMPath + " has other content")
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK        Status = "ok"
	Failed    Status = "failed"
	Unchecked Status = "unchecked" // it was asked for, and could not be done
	Absent    Status = "absent"    // there is nothing to check, such as a platform that an archive only lists
)

// Check is one fact about one platform.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Cause is Detail as an error, for errors.Is and errors.As.
	Cause error `json:"-"`
}

// Report holds the checks of one platform.
type Report struct {
	Platform string  `json:"platform"`
	Digest   v1.Hash `json:"digest"`
	Status   Status  `json:"status"`
	Checks   []Check `json:"checks"`
}

// Verdict sums reports up. A finding outweighs what could not be checked.
func Verdict(reports []Report) Status {
	for _, status := range []Status{Failed, Unchecked} {
		if slices.ContainsFunc(reports, func(r Report) bool { return r.Status == status }) {
			return status
		}
	}
	return OK
}

// Audit returns a report for each platform of top. An error means that content
// could not be read, and is never a finding.
func Audit(ctx context.Context, top store.Image, opts Options) ([]Report, error) {
	images, unusual, err := readImages(ctx, top, opts.Platforms)
	if err != nil {
		return nil, err
	}
	var bases []*Image
	if opts.Base != nil {
		if bases, err = Images(ctx, *opts.Base); err != nil {
			return nil, fmt.Errorf("read the base: %w", err)
		}
	}

	opts.Scans, opts.Extras = cmp.Or(opts.Scans, new(Scans)), cmp.Or(opts.Extras, new(extras.Set))
	opts.Scans.expect(images)
	kept := store.Spool(ctx, top.Source)
	defer kept.Close()
	const parallel = 4 // each scan has buffers of its own
	reports, err := flight.Map(ctx, images, parallel, func(ctx context.Context, image *Image) (Report, error) {
		e := &exam{opts: opts, image: image, bases: bases}
		if top.Kind == store.Registry {
			e.keepRereadLayers(kept)
		}
		e.Report = Report{Platform: platformName(image.Platform), Digest: image.Digest, Status: OK}
		if err := e.run(ctx); err != nil {
			return Report{}, fmt.Errorf("%s: %w", e.Platform, err)
		}
		return e.Report, nil
	})
	if err != nil || len(opts.Platforms) > 0 {
		return append(reports, unusual...), err
	}
	return slices.Concat(reports, unusual, leftOut(images, bases)), nil
}

// leftOut reports each platform of the base that the image lacks. That fails nothing.
func leftOut(images, bases []*Image) (reports []Report) {
	seen := map[string]bool{}
	for _, base := range bases {
		name := platformName(base.Platform)
		if seen[name] || slices.ContainsFunc(images, base.sharesPlatform) {
			continue
		}
		seen[name] = true
		lack := Check{Name: "base", Status: Absent, Detail: "the base has this platform, and the image does not"}
		reports = append(reports, Report{Platform: name, Digest: base.Digest, Status: Absent, Checks: []Check{lack}})
	}
	return reports
}

// exam is the audit of one platform.
type exam struct {
	Report
	opts  Options
	image *Image
	bases []*Image

	files *layer.Base
	rtk   *layer.Program   // nil if PATH finds none
	tools []*verify.Binary // the executables among the extras
	items []layer.Item     // all of the extras
}

func (e *exam) run(ctx context.Context) error {
	if e.image.Absent {
		e.add("content", Absent, "the index lists this platform, but its content is not there")
		return nil
	}
	if os := e.image.Platform.OS; os != "linux" {
		e.add("platform", Failed, "rtk runs only in Linux images, and this one is for %q", os)
		return nil
	}
	if err := e.obtainTools(ctx); err != nil {
		return err
	}
	e.files = e.filesystem(e.image)
	stop := e.files.ReadAhead(ctx)
	err := e.checkInEveryView(ctx)
	if stop(); err != nil {
		return err
	}
	e.checkTelemetry()
	if e.opts.Base != nil {
		if err := e.checkBase(ctx); err != nil {
			return err
		}
	}
	if e.opts.Run {
		return e.checkRun(ctx)
	}
	return nil
}

func (e *exam) add(name string, status Status, format string, args ...any) {
	cause := fmt.Errorf(format, args...)
	e.Checks = append(e.Checks, Check{name, status, cause.Error(), cause})
	if status != OK && e.Status != Failed {
		e.Status = status
	}
}

// checkInEveryView checks rtk and the extras as each kind of runtime would unpack the image.
// The Merged view gives the rows, and another adds one only where it differs.
func (e *exam) checkInEveryView(ctx context.Context) error {
	var passing []layer.View
	err := e.files.EachView(ctx, func(view layer.View, files *layer.Base) error {
		if view == layer.Merged {
			if err := e.listExtras(ctx); err != nil {
				return err
			}
			return e.checkContents(ctx)
		}
		other := &exam{opts: e.opts, image: e.image, files: files, items: e.items}
		if err := other.checkContents(ctx); err != nil {
			return err
		} else if other.Status != Failed {
			passing = append(passing, view)
		} else if e.Status != Failed {
			first := other.Checks[slices.IndexFunc(other.Checks, isFinding)]
			e.add(first.Name, Failed, "runtimes differ, and under %s: %w", view, first.Cause)
		}
		return nil
	})
	if i := slices.IndexFunc(e.Checks, isFinding); i >= 0 && len(passing) > 0 {
		c := &e.Checks[i]
		c.Cause = fmt.Errorf("%w; it passes under %s", c.Cause, passing[0])
		c.Detail = c.Cause.Error()
	}
	return err
}

func (e *exam) checkContents(ctx context.Context) error {
	if err := e.checkProgram(ctx); err != nil {
		return err
	}
	return e.checkExtras(ctx)
}

func isFinding(c Check) bool { return c.Status == Failed }
