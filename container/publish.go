package container

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// plan sets the Status of the result and of each of its Targets. It fails if
// ExpectDigest or NoClobber forbids the write.
func (job Job) plan(result *Result) error {
	digest := result.Image.Descriptor.Digest
	if !job.expects(digest) {
		err := fmt.Errorf("%w, so nothing was written", ErrUnexpectedDigest)
		return text.WithLines(err, "  got  "+digest.String(), "  want "+job.ExpectDigest.String())
	}
	result.Status, result.Targets = Unchanged, slices.Clone(job.Targets)
	for i := range result.Targets {
		t := &result.Targets[i]
		switch {
		case t.Before == nil && !registry.Unreadable(t.Unknown):
			t.Status = Created
		case t.Digest() == digest:
			t.Status = Unchanged
			continue
		case job.NoClobber:
			t.Err = fmt.Errorf("%s:%s %w as %s, and would become %s", job.To.Ref(), t.Name, ErrExists, t.Digest(), digest)
			if !job.KeepGoing {
				return fmt.Errorf("%w; nothing was written", t.Err)
			}
			continue
		default:
			t.Status = Updated
		}
		// The result takes the status of the first name. If that name is unchanged, the
		// result is Updated if any other name is, and otherwise Created.
		if result.Status == Unchanged || t.Status == Updated && result.Targets[0].Status == Unchanged {
			result.Status = t.Status
		}
	}
	return nil
}

// Publish writes the twin that [Injector.Prepare] returned for this job, and then
// its names. A layout or an archive changes only with [Job.Commit].
func (job Job) Publish(ctx context.Context, twin *Result) error {
	twin.downloads.stopSaving()
	var moving []*Target
	for i, t := range twin.Targets {
		if t.Status == Created || t.Status == Updated {
			moving = append(moving, &twin.Targets[i])
		}
	}
	if len(moving) == 0 && job.Force {
		return job.mend(ctx, twin)
	} else if len(moving) == 0 {
		return nil
	}

	kind := job.To.Ref().Kind
	isCopy := len(twin.Platforms) == 0
	if !isCopy && (kind == store.Layout || kind == store.OCIArchive) && oci.IsDocker(twin.Image.Descriptor.MediaType) {
		twin.warn(errors.New("the image keeps its Docker media types, which older podman and skopeo " +
			"cannot select in an OCI layout or archive; for them, write to docker-archive:FILE"))
	}
	if job.DryRun {
		twin.Status = Planned
		return nil
	}
	return twin.explainDamage(job.write(ctx, twin.Image, moving))
}

// explainDamage adds ErrDamaged to a failure to read a twin that the destination had already.
func (r *Result) explainDamage(err error) error {
	if r.foundAt != "" && (errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt)) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// mend uploads any blobs and manifests that the destination has lost from an image
// that is already tagged there.
func (job Job) mend(ctx context.Context, result *Result) error {
	i := slices.IndexFunc(result.Targets, func(t Target) bool { return t.Status == Unchanged })
	switch {
	case i < 0 || job.DryRun:
		return nil
	case job.To.Ref().Kind == store.Registry:
		return job.To.Write(ctx, result.Image) // without the name, because a registry with immutable tags would refuse it
	}
	name := result.Targets[i].Name
	return job.To.WriteIf(ctx, result.Image, store.Seen{name: result.Targets[i].Digest()}, name)
}

// write sends an image and moves the targets to it. With KeepGoing, each name is
// written on its own, and its failure goes into its Target.
func (job Job) write(ctx context.Context, image store.Image, targets []*Target) error {
	if !job.KeepGoing {
		return job.writeNames(ctx, image, targets...)
	}
	raw, err := image.Source.Manifest(ctx, image.Descriptor)
	if err != nil {
		return err
	}
	top := &store.Overlay{Base: image.Source} // so that each name does not fetch it again
	top.AddBytes(image.Descriptor.Digest, raw)
	image.Source = top
	// The blobs go first, because without them no name can be written.
	if err := job.To.Write(ctx, image); err != nil {
		return err
	}
	return flight.Each(ctx, targets, job.parallel(), func(ctx context.Context, t *Target) error {
		t.Err = job.writeNames(ctx, image, t)
		return nil
	})
}

// writeNames points all of the targets at image.
func (job Job) writeNames(ctx context.Context, image store.Image, targets ...*Target) error {
	var names []string
	seen := store.Seen{}
	for _, t := range targets {
		names = append(names, t.Name)
		if job.NoClobber || job.IfUnmoved {
			seen[t.Name] = t.Digest()
		}
	}
	return job.explainConflict(job.To.WriteIf(ctx, image, seen, names...))
}

// explainConflict reports ErrExists if another writer took a name that NoClobber had found free.
func (job Job) explainConflict(err error) error {
	if job.NoClobber && errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("the name %w: %w", ErrExists, err)
	}
	return err
}

// Commit makes what was published to a layout or an archive take effect. It is
// job.To.Commit, except that with NoClobber a name that another writer has taken
// meanwhile is reported as ErrExists.
func (job Job) Commit(ctx context.Context) error { return job.explainConflict(job.To.Commit(ctx)) }
