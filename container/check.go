package container

import (
	"cmp"
	"context"
	"fmt"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/audit"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
	"github.com/rtk-inject/rtk-inject/verify"
)

// CheckOptions configure [Check]. The zero value does what `rtk-inject verify`
// does with no flags.
type CheckOptions struct {
	// RTK says which rtk the image should contain. If it has no Version, the version is
	// taken from the image's tag, or else is the default.
	RTK verify.Options
	// Store says how registries are reached, and with which logins.
	Store store.Options
	// Extras must be in the image too, with exactly the content that [Add] would give them.
	Extras Extras
	// Platforms limits the check to these platforms, each of which the image must have.
	// Empty means all.
	Platforms []v1.Platform
	// Base, if set, names the image that this one was made from. They may then differ
	// only by rtk, Extras, Env and Labels.
	Base   string
	Env    []string // KEY=VALUE
	Labels map[string]string
	// Variant, if set, is the Options.Variant that the image's label must record.
	Variant string
	// Run also executes rtk in the image, offline. It needs Linux and bubblewrap.
	Run bool
	// CacheDir and NoCache are as for [Add]. Only rtk's download is cached.
	CacheDir string
	NoCache  bool
}

// Report is what Check found in one image or index.
type Report struct {
	Reference string `json:"reference"`
	Digest    string `json:"digest"`
	OK        bool   `json:"ok"`
	// Status is "ok", "failed" or "unchecked".
	Status     audit.Status     `json:"status"`
	RTKVersion string           `json:"rtkVersion"`
	Platforms  []PlatformReport `json:"platforms"`
}

// PlatformReport is the part of a [Report] for one platform. Its fields are Platform,
// Digest, Status and Checks. Each check has a Name, a Status and a Detail.
type PlatformReport = audit.Report

// Check reads the files of every platform of an image, as `rtk-inject verify`
// does, and returns one report for each image that the name selects.
//
// The error is nil only if every check passed. If one did not, it is a [*CheckError],
// and the reports have the details. Any other error means that the check could not run.
func Check(ctx context.Context, image string, opts CheckOptions) ([]Report, error) {
	ref, err := parseRef(image)
	if err == nil {
		err = cmp.Or(checkVariables(opts.Env), opts.Extras.validate())
	}
	if err != nil {
		return nil, err
	}
	defer cache.Choose(&opts.CacheDir, opts.NoCache)()
	client, err := connect(opts.Store, &opts.RTK, opts.CacheDir)
	if err != nil {
		return nil, err
	}
	expected := audit.Options{Platforms: opts.Platforms, Env: opts.Env, Labels: opts.Labels, Variant: opts.Variant, Run: opts.Run}
	if opts.Base != "" {
		bases, err := selectBase(ctx, client, opts.Base, ref)
		if err != nil {
			return nil, fmt.Errorf("read the base: %w", err)
		}
		defer bases.Close()
		base, err := bases.One(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the base: %w", err)
		}
		expected.Base = &base
	}
	images, err := client.Select(ctx, ref)
	if err != nil {
		return nil, err
	}
	defer images.Close()

	expected.Scans = new(rootfs.Cache)
	var reports []Report
	var platforms []PlatformReport
	for _, selected := range images.Images {
		report, err := checkOne(ctx, selected, reference(images.Ref(), selected.Name), opts, expected)
		if err != nil {
			return reports, err
		}
		reports = append(reports, report)
		for _, platform := range report.Platforms {
			if len(images.Images) > 1 {
				platform.Platform = selected.ID + ", " + platform.Platform
			}
			platforms = append(platforms, platform)
		}
	}
	return reports, verdict(CheckError{Image: describe(image)}, platforms)
}

func selectBase(ctx context.Context, client *store.Client, name string, image store.Ref) (*store.Selection, error) {
	ref, err := parseRef(name)
	if err != nil {
		return nil, err
	} else if ref.Location == store.Stdio && image.Location == store.Stdio {
		return nil, invalidf("standard input cannot hold both the image and its base; save one to a file")
	}
	return selectImages(ctx, client, name, ref)
}

func checkOne(ctx context.Context, selected store.Selected, name string, opts CheckOptions, expected audit.Options) (Report, error) {
	image, err := selected.Resolve(ctx)
	if err != nil {
		return Report{}, err
	}
	// Keep downloaded layers on disk in case they are read again. That is likely only when
	// comparing with a base, running rtk or checking extras, so otherwise keep few.
	_, downloads := newDownloads(ctx, image.Source)
	defer downloads.close()
	downloads.expect(rareRereads)
	if opts.Base != "" || opts.Run || !opts.Extras.isEmpty() {
		downloads.expect(likelyRereads)
	}
	if image.Kind == store.Registry {
		image.Source = downloads.spare
	}
	rtk := opts.RTK
	_, tag := oci.SplitName(cmp.Or(image.Name, selected.Name))
	_, claimed := twintag.Split(tag, "")
	byTag := rtk.Version == "" && claimed != ""
	rtk.Version = cmp.Or(rtk.Version, claimed)
	if expected.RTK, err = verify.Open(rtk); err != nil && byTag {
		return Report{}, fmt.Errorf("%w %s: %w", ErrVersionInTag, claimed, err)
	} else if err != nil {
		return Report{}, err
	}
	if expected.Extras, err = opts.Extras.open(ctx, expected.RTK, time.Time{}); err != nil {
		return Report{}, err
	}
	platforms, err := audit.Audit(ctx, image, expected)
	if err != nil {
		return Report{}, fmt.Errorf("verify %s: %w", describe(name), err)
	}
	status := audit.Verdict(platforms)
	return Report{name, image.ID().String(), status == audit.OK, status, expected.RTK.Version(), platforms}, nil
}

// Verify runs the checks of [Check] on a twin, against its base. Call it between
// [Injector.Prepare] and [Job.Publish], on a job with HoldUploads.
func (in *Injector) Verify(ctx context.Context, twin *Result) error {
	subject := "the result for " + cmp.Or(twin.Base.Name, twin.Base.ID().String())
	if twin.foundAt != "" {
		subject = "the existing twin " + twin.foundAt
	}
	expected := audit.Options{
		RTK: in.rtk, Extras: in.extras, Base: &twin.Base, Env: in.opts.Env, Labels: in.opts.Labels,
		Platforms: twin.Platforms, // this leaves out the platforms that were kept without rtk
		Scans:     in.layers,
	}
	if twin.foundAt != "" {
		expected.Shared = in.scanStore() // the twin may come from a wrong shared scan, which the audit then corrects
	}
	reports, err := in.auditUpgrade(ctx, twin, expected)
	if err != nil {
		return twin.explainDamage(fmt.Errorf("verify %s: %w", subject, err))
	}
	err = verdict(CheckError{Image: "nothing was written: " + subject, Existing: twin.foundAt != ""}, reports)
	if wrong := in.shared.WrongScans(); err != nil && wrong != nil {
		return text.WithLines(err, wrong.Error())
	}
	return err
}

// CheckError means that an image did not pass every check.
type CheckError struct {
	Image string
	// Failed is true if a check found a problem, and false if a check could not be carried out.
	Failed bool
	// Existing means that the image is a twin that the destination already had.
	// With Job.Force, it is made anew.
	Existing bool
	// Cause is set, in place of Image, if a twin was refused before it was made.
	Cause error
}

func (e *CheckError) Unwrap() error { return e.Cause }

func (e *CheckError) Error() string {
	if e.Cause != nil {
		return "the twin would not work, so it was not written: " + e.Cause.Error()
	} else if e.Failed {
		return e.Image + " failed verification"
	}
	return e.Image + " could not be fully checked"
}

// verdict returns nil if every check passed. Otherwise it returns the given
// CheckError, followed by one line for each finding.
func verdict(failure CheckError, reports []PlatformReport) error {
	status := audit.Verdict(reports)
	if status == audit.OK {
		return nil
	}
	var findings []string
	for _, report := range reports {
		for _, c := range report.Checks {
			if c.Status == status {
				findings = append(findings, "  "+report.Platform+": "+c.Detail)
			}
		}
	}
	failure.Failed = status == audit.Failed
	return text.WithLines(&failure, findings...)
}

func describe(image string) string {
	if image == store.Stdio {
		return "the image on standard input"
	}
	return image
}
