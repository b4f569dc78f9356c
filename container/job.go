package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// A Job is one base, the names that its twin is to get, and the conditions for
// writing them. It runs in three steps:
//
//  1. [Job.LookUp] finds the base, and what the names point at now.
//  2. [Injector.Prepare] returns the twin, and moves no name.
//  3. [Job.Publish] writes the twin and its names.
//
// The caller may check the twin between the last two.
type Job struct {
	// To is the destination.
	To *store.Writer
	// Base and Targets are set by LookUp, or by a caller that knows them already.
	Base    store.Image
	Targets []Target

	// DryRun writes nothing.
	DryRun bool
	// Force makes the twin anew even if the destination seems to have it, and
	// sends every part that the destination lacks. It does not overrule
	// NoClobber, IfUnmoved or ExpectDigest.
	Force bool
	// NoClobber makes the job fail with ErrExists if a name already points at a different image.
	NoClobber bool
	// IfUnmoved makes the job fail with store.ErrConflict if another writer has changed a
	// name since it was looked up.
	IfUnmoved bool
	// ExpectDigest, if set, refuses a twin with any other digest, with ErrUnexpectedDigest.
	ExpectDigest v1.Hash
	// HoldUploads says that the caller will check the twin before publishing it.
	// Without it, Prepare may upload the base's layers while it scans them.
	HoldUploads bool
	// CachedBaseOnly is as in [CompareOptions]. For a current twin, the warnings about
	// platforms without rtk are then given only if the base's index is cached.
	CachedBaseOnly bool
	// KeepGoing records the failure of one name in its Target, and writes the others.
	KeepGoing bool
	// Parallel is how many names are looked up or written at once. Zero means 16.
	Parallel int
}

// Target is a name in a job's destination, and what happens to it.
type Target struct {
	Name string
	// Before is the image that the name pointed at, or nil.
	Before *store.Image
	// Unknown is the error that kept the name from being looked up, if there was
	// one. The name may then be taken although Before is nil.
	Unknown error
	// Status is Created, Updated or Unchanged. In a dry run it is what would happen.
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

// LookUp sets job.Base to what findBase returns, and job.Targets to what the
// names point at in the destination. It asks both sides at the same time. In an
// archive, a name may be empty.
func (job *Job) LookUp(ctx context.Context, findBase func(context.Context) (store.Image, error), names ...string) error {
	if job.To == nil {
		return errIncompleteJob
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var base store.Image
	baseErr := make(chan error, 1)
	go func() {
		var err error
		if base, err = findBase(ctx); err != nil {
			cancel()
		}
		baseErr <- err
	}()
	targets, err := flight.Map(ctx, names, job.parallel(), job.LookUpName)
	err = cmp.Or(<-baseErr, err) // the base's error comes first, because it cancels the other look-ups
	job.Base, job.Targets = base, targets
	return err
}

// LookUpName asks the destination what one name points at. Some registries
// refuse to say, and still accept a write. Such an error goes into
// Target.Unknown, unless the job has NoClobber.
func (job Job) LookUpName(ctx context.Context, name string) (Target, error) {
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

var errIncompleteJob = invalidf("a job needs a Base, a destination in To, and at least one of Targets")

func (job Job) validate() error {
	if job.Base.Source == nil || job.To == nil || len(job.Targets) == 0 {
		return errIncompleteJob
	}
	return nil
}

// Prepare returns the twin of the job's base, with the Status that each name will
// have. If one of the names has that twin already, Prepare reads no layer and
// needs no rtk. It applies NoClobber and ExpectDigest, and moves no name.
//
// The caller must close the Result.
func (in *Injector) Prepare(ctx context.Context, job Job) (result *Result, err error) {
	if err := job.validate(); err != nil {
		return nil, err
	}
	downloads, base, scanned := job.shareDownloads(ctx)
	job.Base, in = base, in.withBaseName(ctx, base)
	result, notices := in.findCurrent(ctx, job)
	if result == nil {
		if result, err = in.inject(ctx, base, scanned, job.To.Ref().Kind, job.Force); err == nil {
			in.rememberMade(job, result.Image.Descriptor.Digest)
		}
	}
	if err == nil {
		err = job.plan(result)
	}
	if err != nil {
		downloads.close()
		return nil, err
	}
	if result.Status != Unchanged {
		result.warn(notices...)
	}
	result.downloads = downloads
	return result, nil
}

// Copy points the job's names at the base itself, without adding rtk. It takes
// the place of both Prepare and Publish.
func (job Job) Copy(ctx context.Context) (*Result, error) {
	if err := job.validate(); err != nil {
		return nil, err
	}
	result := &Result{Image: job.Base, Base: job.Base}
	if err := job.plan(result); err != nil {
		return nil, err
	}
	return result, job.Publish(ctx, result)
}

func (job Job) parallel() int { return cmp.Or(job.Parallel, 16) }

// expects reports whether ExpectDigest allows a twin with this digest.
func (job Job) expects(digest v1.Hash) bool {
	return job.ExpectDigest == (v1.Hash{}) || job.ExpectDigest == digest
}
