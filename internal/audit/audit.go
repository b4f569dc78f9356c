// Package audit examines whether an image has the right rtk, and can run it.
//
// [Audit] judges an image by its content alone. It takes no scan from a cache on
// disk or in a registry, and a label can only change the wording of a finding.
// [Preflight] applies the same rules to an image that is about to be written.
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
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Options say what an image is expected to hold.
type Options struct {
	RTK *verify.Release
	// Extras, if set, are the files that must be there besides rtk.
	Extras *extras.Set
	// Platforms limits the audit to these platforms. If it is empty, all are audited.
	Platforms []v1.Platform
	// Base, if set, is the image that the audited one should have been made from. The two may
	// differ only by rtk, Extras, Env and Labels.
	Base   *store.Image
	Env    []string // KEY=VALUE
	Labels map[string]string
	// Variant, if set, is the variant that the image's label must record.
	Variant string
	// Run also executes rtk in a sandbox.
	Run bool
	// Scans, if set, lets the audit reuse the scans that this process has made.
	Scans *rootfs.Cache
	// Shared, if set, is a shared cache that receives the audit's scans, where they replace any
	// wrong ones. The audit never relies on a scan from it.
	Shared rootfs.ScanStore
}

var (
	// ErrOtherRelease means that rtk is a pinned release, but not the expected one.
	ErrOtherRelease = errors.New("it is another release")
	// ErrOtherMachine means that a platform cannot be run on this machine's architecture.
	ErrOtherMachine = errors.New("choose among the image's platforms")
	// ErrOtherSBOM means that the SBOM is not the one for the expected extras.
	ErrOtherSBOM = errors.New(extras.SBOMPath + " has other content")
)

// KeptError is the finding for a platform of a twin that was kept without rtk.
type KeptError struct {
	// Patched are the platforms that did get rtk.
	Patched []string
}

func (*KeptError) Error() string { return "this platform was kept without rtk" }

// Status is the outcome of a check.
type Status string

// The possible outcomes of a check.
const (
	OK        Status = "ok"
	Failed    Status = "failed"
	Unchecked Status = "unchecked" // it was asked for, and could not be done
	Absent    Status = "absent"    // there is nothing to check, such as a platform that an archive only lists
)

// Check is the result of one check of one platform.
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

// Verdict returns the worst status among the reports. Failed is worse than Unchecked.
func Verdict(reports []Report) Status {
	for _, status := range []Status{Failed, Unchecked} {
		if slices.ContainsFunc(reports, func(r Report) bool { return r.Status == status }) {
			return status
		}
	}
	return OK
}

// Audit returns a report for each platform of an image or index. Problems in the image are
// listed in the reports. An error means only that some content could not be read.
//
// Some layers are read twice. To download those only once, pass an image whose Source comes
// from [store.Spool].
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

	opts.Scans, opts.Extras = cmp.Or(opts.Scans, new(rootfs.Cache)), cmp.Or(opts.Extras, new(extras.Set))
	patched := patchedPlatforms(images)
	const parallel = 4
	reports, err := flight.Map(ctx, images, parallel, func(ctx context.Context, image *Image) (Report, error) {
		e := &exam{opts: opts, image: image, bases: bases, patched: patched, arch: image.Platform.Architecture}
		e.Report = Report{Platform: platformName(image.Platform), Digest: image.Digest, Status: OK}
		if err := e.run(ctx); err != nil {
			return Report{}, fmt.Errorf("%s: %w", e.Platform, err)
		}
		return e.Report, nil
	})
	if err != nil || len(opts.Platforms) > 0 {
		return append(reports, unusual...), err
	}
	return slices.Concat(reports, unusual, missingPlatforms(images, bases)), nil
}

// patchedPlatforms names the platforms whose labels say that they are twins.
func patchedPlatforms(images []*Image) (names []string) {
	for _, image := range images {
		if name := platformName(image.Platform); withoutRTK(image) != nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// missingPlatforms returns a report for each platform that the base has and the image lacks.
// Their status is Absent, so they do not fail the audit.
func missingPlatforms(images, bases []*Image) (reports []Report) {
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
