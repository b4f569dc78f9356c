package container

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// checkDerivedName refuses to overwrite an image at a name that the caller did not
// give, unless that image is a twin of the same variant.
func (a *adder) checkDerivedName(ctx context.Context, twin named, job Job, variant string) error {
	target := job.Targets[0]
	if !twin.derived || a.Force || a.NoClobber || target.Before == nil && !registry.Unreadable(target.Unknown) {
		return nil
	}
	var there *Description
	err, name := target.Unknown, reference(a.to.Ref(), target.Name)
	if target.Before != nil {
		there, err = a.pool.Describe(ctx, *target.Before)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s %w, because it cannot be read to see whether it is a twin: %w", name, ErrNotTwin, err)
	case !there.isTwin():
		return fmt.Errorf("%s %w, because it holds an image that rtk-inject did not make", name, ErrNotTwin)
	case there.Variant != variant:
		return fmt.Errorf("%s %w, because it holds a twin of the variant %q, and not of %q", name, ErrNotTwin, there.Variant, variant)
	}
	return nil
}

// isInPlace reports whether a job writes a twin under its base's own name.
func (a *adder) isInPlace(ctx context.Context, job Job) bool {
	return slices.ContainsFunc(job.Targets, func(t Target) bool {
		if t.Before == nil {
			return false
		} else if t.Digest() == job.Base.Descriptor.Digest {
			return true
		} else if a.from.Images[0].Name != "" || strings.Contains(t.Name, twintag.Marker) {
			return false
		}
		// The source was given by digest, and an earlier run may already have replaced it
		// under this name with its twin. Count that as in place too, so that a rerun keeps the
		// same platforms.
		there, _ := a.pool.Describe(ctx, *t.Before)
		return there.isTwin() && there.Base == job.Base.ID() && len(there.Unpatched) > 0
	})
}

// checkPlatformsKept refuses to move a name from an index to a twin that lacks one of
// its platforms. Only Options.Platforms or an explicit Drop can lead to that.
func (a *adder) checkPlatformsKept(ctx context.Context, twin *Result) error {
	i := slices.IndexFunc(twin.Targets, func(t Target) bool { return t.Status == Updated && t.Digest() == twin.Base.Descriptor.Digest })
	if a.Force || i < 0 || len(a.Platforms) == 0 && a.Unsupported != Drop {
		return nil
	}
	base, baseErr := a.pool.read(ctx, twin.Base, a.pool.isUncachedLeaf)
	made, err := a.pool.read(ctx, twin.Image, nil)
	if err = cmp.Or(baseErr, err); err != nil {
		return err
	}
	var lost []string
	for _, p := range platformsOf(new(Injector).missingFrom(made.all(roleImage, roleArtifact), base)) {
		lost = append(lost, p.String())
	}
	if len(lost) == 0 {
		return nil
	}
	return fmt.Errorf("%s %w %s, so nothing was written", reference(a.to.Ref(), twin.Targets[i].Name), ErrLosesPlatform, text.List(lost))
}
