package audit

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/verify"
)

// exam holds the state of the audit of one platform, and the Report that its checks fill in.
// [Preflight] uses it too.
type exam struct {
	Report
	// opts, image and bases are not set in a preflight.
	opts  Options
	image *Image
	bases []*Image
	// patched names the image's platforms that are twins. It only changes the wording of a finding.
	patched []string
	// placed is the rtk executable that is about to be added. It is set only by Preflight.
	placed *rootfs.Item

	process Process
	arch    string
	tools   []*verify.Binary // the executables among the extras
	items   []rootfs.Item    // all of the extras
	rtk     *program         // the rtk that PATH finds, or nil
}

// run makes all the checks of an image that already exists, as opposed to a planned one.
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
	e.process = e.image.process(e.filesystem(e.image.Layers))
	e.process.Files.Expect(e.process.candidates("rtk")...)
	e.process.ExpectPrograms(e.tools...)
	e.opts.Extras.ExpectContent(e.process.Files)
	if err := e.listExtras(ctx); err != nil {
		return err
	}
	if err := e.checkUnderEachRuntime(ctx); err != nil {
		return err
	}
	e.checkTelemetry()
	e.checkVariant()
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

func (e *exam) checkVariant() {
	switch recorded := e.image.Config.Config.Labels[twin.LabelVariant]; e.opts.Variant {
	case "":
	case recorded:
		e.add("variant", OK, "%s", recorded)
	default:
		e.add("variant", Failed, "the image's variant is %q, and not %q", recorded, e.opts.Variant)
	}
}

// filesystem returns the files of some of the image's layers.
func (e *exam) filesystem(layers []v1.Descriptor) *rootfs.Base {
	files := e.opts.Scans.Base(layers, e.image.Open)
	files.Trust, files.Shared = rootfs.TrustNone, e.opts.Shared
	e.opts.Extras.Expect(files)
	return files
}

// add appends a check to the report. Its detail is formatted as by fmt.Errorf.
func (e *exam) add(name string, status Status, format string, args ...any) {
	cause := fmt.Errorf(format, args...)
	e.Checks = append(e.Checks, Check{name, status, cause.Error(), cause})
	if status != OK && e.Status != Failed {
		e.Status = status
	}
}

// checkUnderEachRuntime checks rtk and the extras as each kind of container runtime would
// unpack the image. The report lists the checks for the first kind, containerd. Another kind
// adds its first failure only if the report has none yet.
func (e *exam) checkUnderEachRuntime(ctx context.Context) error {
	var passing []string
	err := e.process.Files.EachRuntime(ctx, func(runtime string, files *rootfs.Base) error {
		if files == e.process.Files {
			return e.checkFiles(ctx)
		}
		other := *e
		other.Report, other.process.Files = Report{}, files
		if err := other.checkFiles(ctx); err != nil {
			return err
		} else if other.Status != Failed {
			passing = append(passing, runtime)
			return nil
		}
		// In a preflight, a fault of the base is only a warning. So it must not hide a failure
		// in the added files, which stops the image from being written.
		counts := isFinding
		if e.placed != nil && slices.ContainsFunc(other.Checks, isOwnFinding) {
			counts = isOwnFinding
		}
		if !slices.ContainsFunc(e.Checks, counts) {
			first := other.Checks[slices.IndexFunc(other.Checks, counts)]
			e.add(first.Name, Failed, "runtimes differ, and under %s: %w", runtime, first.Cause)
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

// checkFiles checks rtk, the layers and the extras under one kind of runtime.
func (e *exam) checkFiles(ctx context.Context) error {
	if err := e.checkProgram(ctx); err != nil {
		return err
	}
	for _, fault := range e.process.Files.Faults() {
		e.add("layers", Failed, "%w", baseFault{fault})
	}
	return e.checkExtras(ctx)
}

func isFinding(c Check) bool { return c.Status == Failed }
