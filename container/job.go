package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// ErrDamaged means that a twin which seemed current cannot be read in full.
// Job.Force sends what it lacks.
var ErrDamaged = errors.New("the twin that the destination has cannot be read in full")

// Job is one base, and where its twin is to go.
type Job struct {
	// Base finds the base. It runs beside the look-up of Names.
	Base func(context.Context) (store.Image, error)
	To   *store.Writer
	// Names are the twin's. In an archive a name may be empty.
	Names []string
	// Targets are further names, which LookUp has been asked about already.
	Targets []Target
	// DryRun writes nothing.
	DryRun bool
	// Force makes the twin even if the base or a name seems to have it, and sends
	// whatever part the destination lacks. It does not overrule the checks below.
	Force bool
	// Frugal has a current twin cost the base's registry no download. Its Result
	// then names the platforms that it lacks only if the base's index is cached.
	Frugal bool
	// KeepGoing puts the failure of one name in its Target, and writes the others.
	KeepGoing bool
	// Parallel is how many names are looked up or written at once: 16 if zero.
	Parallel int

	// Nothing is uploaded or mounted until each check that is set has passed.

	// NoClobber refuses, with ErrExists, to move a name from another image.
	NoClobber bool
	// IfUnmoved refuses, with store.ErrConflict, a name that has moved since its look-up.
	IfUnmoved bool
	// ExpectDigest refuses any other twin, with ErrUnexpectedDigest.
	ExpectDigest v1.Hash
	// Check may refuse the twin. It is called for an unchanged one too.
	Check func(context.Context, *Result) error

	checked func() // if set, is called when the checks have passed
	started func() (*Result, error)
}

// Start begins the job's look-ups, which Add would do first. Calling it is
// optional: it lets them overlap other work, such as verifying rtk. Only
// Check may be set afterwards.
func (job *Job) Start(ctx context.Context) {
	snapshot := *job
	job.started = sync.OnceValues(func() (*Result, error) { return snapshot.lookUpAll(ctx) })
	go job.started() //nolint:errcheck // Add reports it
}

// Add makes every name of the job point at the base's twin. If one already
// does, it reads no layer and needs no rtk. A layout or an archive takes effect
// with [Job.Commit].
func (in *Injector) Add(ctx context.Context, job Job) (*Result, error) {
	found, err := job.lookUpAll(ctx)
	if err != nil {
		return nil, err
	}
	base := found.Base
	ctx, scanned, release := job.shareDownloads(ctx, &base)
	defer release()

	current, lost := in.examineTargets(ctx, job, base, found.Targets)
	if current != nil {
		result, err := job.publish(ctx, current, found.Targets)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) {
			err = fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		return result, err
	}
	result, err := in.inject(ctx, base, scanned, job.To.Ref().Kind, job.Force)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(base.Name, base.ID().String()), err)
	}
	result.warn(lost...)
	return job.publish(ctx, result, found.Targets)
}

// Copy is Add for an image that is to stay as it is: the names get the base.
func (job Job) Copy(ctx context.Context) (*Result, error) {
	found, err := job.lookUpAll(ctx)
	if err != nil {
		return nil, err
	}
	return job.publish(ctx, &Result{Image: found.Base, Base: found.Base}, found.Targets)
}

// lookUpAll returns a Result that has only its Base and Targets.
func (job Job) lookUpAll(ctx context.Context) (*Result, error) {
	if job.started != nil {
		return job.started()
	} else if job.Base == nil || job.To == nil {
		return nil, errors.New("the job needs both a Base and a To")
	} else if len(job.Names)+len(job.Targets) == 0 {
		return nil, errors.New("the job gives the twin no name")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found := new(Result)
	baseErr := make(chan error, 1)
	go func() {
		var err error
		if found.Base, err = job.Base(ctx); err != nil {
			cancel()
		}
		baseErr <- err
	}()
	targets, err := flight.Map(ctx, job.Names, job.parallel(), job.LookUp)
	found.Targets = append(targets, job.Targets...)
	return found, cmp.Or(<-baseErr, err) // the base's error is the more telling one
}

func (job Job) parallel() int { return cmp.Or(job.Parallel, 16) }

func (job Job) expects(digest v1.Hash) bool {
	return job.ExpectDigest == (v1.Hash{}) || job.ExpectDigest == digest
}
