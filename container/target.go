package container

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// Target is a name in a job's destination, and what became of it.
type Target struct {
	Name string
	// Before is what the name pointed at, or nil.
	Before *store.Image
	// Unknown is why there is no Before, if the name may be taken all the same.
	Unknown error
	// Status is Created, Updated or Unchanged. A dry run says which it would be.
	Status Status
	// Err is why a job with KeepGoing did not write this name.
	Err error
}

// Digest returns the digest of Before, or the zero Hash.
func (t Target) Digest() v1.Hash {
	if t.Before == nil {
		return v1.Hash{}
	}
	return t.Before.Descriptor.Digest
}

// LookUp asks job.To what a name points at. A name that cannot be read counts
// as free if the write would tell, unless the job has NoClobber.
func (job Job) LookUp(ctx context.Context, name string) (Target, error) {
	target := Target{Name: name}
	image, err := job.To.Resolve(ctx, name)
	switch {
	case err == nil:
		target.Before = &image
	case errors.Is(err, store.ErrNotFound):
	case job.NoClobber && registry.Unreadable(err):
		return target, fmt.Errorf("the destination %w, and is kept: %w", ErrExists, err)
	case job.NoClobber || !registry.LeaveToWrite(err, job.DryRun):
		return target, err
	default:
		target.Unknown = err
	}
	return target, nil
}

// publish runs the job's checks on result, and points the targets at it.
func (job Job) publish(ctx context.Context, result *Result, targets []Target) (*Result, error) {
	if digest := result.Image.Descriptor.Digest; !job.expects(digest) {
		err := fmt.Errorf("%w, so nothing was written", ErrUnexpectedDigest)
		return nil, text.WithLines(err, "  got  "+digest.String(), "  want "+job.ExpectDigest.String())
	}
	result.Targets = slices.Clone(targets)
	stale, err := job.compare(result)
	if err == nil && job.Check != nil {
		err = job.Check(ctx, result)
	}
	if err == nil && job.checked != nil {
		job.checked()
	}
	if err == nil && job.Force && len(stale) == 0 {
		err = job.mend(ctx, result)
	}
	if err != nil {
		return nil, err
	} else if len(stale) == 0 {
		return result, nil
	}

	kind := job.To.Ref().Kind
	isTwin := result.Image.Descriptor.Digest != result.Base.Descriptor.Digest || len(result.Platforms) > 0
	if isTwin && (kind == store.Layout || kind == store.OCIArchive) && oci.IsDocker(result.Image.Descriptor.MediaType) {
		result.warn(errors.New("the image keeps its Docker media types, which older podman and skopeo " +
			"cannot select in an OCI layout or archive; for them, write to docker-archive:FILE"))
	}
	if job.DryRun {
		result.Status = Planned
	} else if err := job.write(ctx, result.Image, stale); err != nil {
		return nil, err
	}
	return result, nil
}

// compare sets the statuses of result, and returns the targets to write.
func (job Job) compare(result *Result) (stale []*Target, err error) {
	digest := result.Image.Descriptor.Digest
	result.Status = Unchanged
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
				return nil, fmt.Errorf("%w; nothing was written", t.Err)
			}
			continue
		default:
			t.Status = Updated
		}
		// The first name speaks for the result, unless it stays as it is.
		if result.Status == Unchanged || t.Status == Updated && result.Targets[0].Status == Unchanged {
			result.Status = t.Status
		}
		stale = append(stale, t)
	}
	return stale, nil
}

// mend sends the parts of an image that a name has already.
func (job Job) mend(ctx context.Context, result *Result) error {
	i := slices.IndexFunc(result.Targets, func(t Target) bool { return t.Status == Unchanged })
	switch {
	case i < 0 || job.DryRun:
		return nil
	case job.To.Ref().Kind == store.Registry:
		return job.To.Write(ctx, result.Image) // an immutable tag takes no second write
	}
	name := result.Targets[i].Name
	return job.To.WriteIf(ctx, result.Image, store.Seen{name: result.Targets[i].Digest()}, name)
}

func (job Job) write(ctx context.Context, image store.Image, targets []*Target) error {
	if !job.KeepGoing {
		return job.name(ctx, image, targets...)
	}
	raw, err := image.Source.Manifest(ctx, image.Descriptor)
	if err != nil {
		return err
	}
	top := &store.Overlay{Base: image.Source} // so that each name does not fetch it again
	top.AddBytes(image.Descriptor.Digest, raw)
	image.Source = top
	// The parts go first, as their failure is that of every name.
	if err := job.To.Write(ctx, image); err != nil {
		return err
	}
	return flight.Each(ctx, targets, job.parallel(), func(ctx context.Context, t *Target) error {
		t.Err = job.name(ctx, image, t)
		return nil
	})
}

// name points all of the targets at image.
func (job Job) name(ctx context.Context, image store.Image, targets ...*Target) error {
	var names []string
	seen := store.Seen{}
	for _, t := range targets {
		names = append(names, t.Name)
		if job.NoClobber || job.IfUnmoved {
			seen[t.Name] = t.Digest()
		}
	}
	return job.explain(job.To.WriteIf(ctx, image, seen, names...))
}

// explain turns a race that NoClobber has lost into ErrExists.
func (job Job) explain(err error) error {
	if job.NoClobber && errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("the name %w: %w", ErrExists, err)
	}
	return err
}

// Commit is job.To.Commit, which is when a layout or an archive finds that
// another writer has taken a name. With NoClobber, that is ErrExists.
func (job Job) Commit(ctx context.Context) error { return job.explain(job.To.Commit(ctx)) }
