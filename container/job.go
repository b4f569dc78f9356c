package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/net/registry"
)

// Job is one base, and where its twin is to go.
type Job struct {
	// Base finds the base. It runs beside the look-up of Names.
	Base func(context.Context) (store.Image, error)
	To   *store.Writer
	// Names are the twin's, at least one. In an archive a name may be empty.
	Names []string
	// DryRun writes nothing.
	DryRun bool

	// Nothing is uploaded or mounted until each check that is set has passed.

	// NoClobber refuses, with ErrExists, to move a name from another image.
	NoClobber bool
	// ExpectDigest refuses any other twin, with ErrUnexpectedDigest.
	ExpectDigest v1.Hash
	// Check may refuse the twin. It is called for an unchanged one too.
	Check func(context.Context, *Result) error

	started func() (store.Image, []*store.Image, error)
}

// Start begins the job's look-ups, which Add would do first. Calling it is
// optional: it lets them overlap other work, such as verifying rtk. Only
// Check may be set afterwards.
func (job *Job) Start(ctx context.Context) {
	snapshot := *job
	var targets []*store.Image
	find := sync.OnceValues(func() (base store.Image, err error) {
		base, targets, err = snapshot.lookUp(ctx)
		return base, err
	})
	go find() //nolint:errcheck // Add reports it
	job.started = func() (store.Image, []*store.Image, error) {
		base, err := find()
		return base, targets, err
	}
}

// Add makes every name of the job point at the base's twin. If one already
// does, it reads no layer and needs no rtk. A layout or an archive takes effect
// with job.To.Commit.
func (in *Injector) Add(ctx context.Context, job Job) (*Result, error) {
	if len(job.Names) == 0 {
		return nil, errors.New("the job gives the twin no name")
	}
	if job.started == nil {
		job.Start(ctx)
	}
	base, targets, err := job.started()
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(ctx)
	scanned, wait := base.Source, func() {}
	if !job.DryRun && !job.NoClobber && job.ExpectDigest == (v1.Hash{}) && job.Check == nil {
		scanned, wait = job.To.Tee(ctx, base.Source)
	}
	defer func() { cancel(); wait() }()

	result := in.currentTarget(ctx, job, base, targets)
	if result == nil {
		if result, err = in.inject(ctx, base, scanned, job.To.Ref().Kind); err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(base.Name, base.ID().String()), err)
		}
	}
	stale, err := job.check(ctx, result, targets)
	if err != nil {
		return nil, err
	}
	if len(stale) == 0 {
		return result, nil
	}
	if kind := job.To.Ref().Kind; (kind == store.Layout || kind == store.OCIArchive) && oci.IsDocker(result.Image.Descriptor.MediaType) {
		result.Warnings = append(result.Warnings, "the image keeps its Docker media types, which older podman and skopeo cannot select in an OCI layout or archive; for them, write to docker-archive:FILE")
	}
	if job.DryRun {
		result.Status = Planned
		return result, nil
	}
	if err := job.To.Write(ctx, result.Image, stale...); err != nil {
		return nil, err
	}
	return result, nil
}

// lookUp finds the base, and what each name points at now: nil for nothing.
func (job Job) lookUp(ctx context.Context) (base store.Image, targets []*store.Image, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	targets = make([]*store.Image, len(job.Names))
	var g errgroup.Group
	g.SetLimit(16)
	found := make(chan error, 1)
	go func() {
		var err error
		if base, err = job.Base(ctx); err != nil {
			cancel()
		}
		found <- err
	}()
	for i, name := range job.Names {
		g.Go(func() error {
			target, err := job.To.Resolve(ctx, name)
			switch {
			case err == nil:
				targets[i] = &target
			case errors.Is(err, store.ErrNotFound):
			case job.NoClobber && errors.Is(err, store.ErrCorrupt):
				return fmt.Errorf("the destination %w, and --no-clobber keeps it: %w", ErrExists, err)
			case job.NoClobber || !registry.LeaveToWrite(err, job.DryRun):
				return err
			}
			return nil
		})
	}
	// The base's error is the more telling one when both fail.
	err = g.Wait()
	err = cmp.Or(<-found, err)
	return base, targets, err
}

func (in *Injector) currentTarget(ctx context.Context, job Job, base store.Image, targets []*store.Image) *Result {
	tried := map[v1.Hash]bool{}
	for _, target := range targets {
		if target == nil || tried[target.Descriptor.Digest] || !job.expects(target.Descriptor.Digest) {
			continue
		}
		tried[target.Descriptor.Digest] = true
		if result := in.current(ctx, base, *target); result != nil {
			return result
		}
	}
	return nil
}

func (job Job) expects(digest v1.Hash) bool {
	return job.ExpectDigest == (v1.Hash{}) || job.ExpectDigest == digest
}

// check sets the result's status, and returns the names that have to be written.
func (job Job) check(ctx context.Context, result *Result, targets []*store.Image) (stale []string, err error) {
	digest := result.Image.Descriptor.Digest
	if !job.expects(digest) {
		return nil, fmt.Errorf("%w, so nothing was written\n  got  %s\n  want %s\nthe base or an option has changed; --dry-run prints the current digest", ErrUnexpectedDigest, digest, job.ExpectDigest)
	}
	result.Status = Unchanged
	for i, target := range targets {
		switch {
		case target == nil:
			if result.Status == Unchanged {
				result.Status = Created
			}
		case target.Descriptor.Digest == digest:
			continue
		case job.NoClobber:
			return nil, fmt.Errorf("%s:%s %w as %s, and would become %s; nothing was written\nchoose another tag, or leave out --no-clobber", job.To.Ref(), job.Names[i], ErrExists, target.Descriptor.Digest, digest)
		default:
			result.Status = Updated
		}
		stale = append(stale, job.Names[i])
	}
	if job.Check != nil {
		err = job.Check(ctx, result)
	}
	return stale, err
}
