package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/scancache"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// adder holds the state of one call of Add, after the source and the destination have
// been opened and the twins' names have been chosen.
type adder struct {
	AddOptions
	pool  *Pool
	from  *store.Selection
	to    *store.Writer
	twins []named
}

// addAll writes the twins one after another, and stops at the first that fails.
func (a *adder) addAll(ctx context.Context) (results []Result, err error) {
	if err := a.checkNames(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a.pool.FetchScans(ctx)

	// Look up the first image in the background while Pool.Injector hashes a local rtk
	// file, because the two take about equally long.
	first := sync.OnceValues(func() (Job, error) { return a.lookUp(ctx, a.twins[0]) })
	go first() //nolint:errcheck // the loop below reports it
	injector, err := a.pool.Injector(ctx, a.RTK, a.Options, a.CacheRef)
	if err != nil {
		return nil, err
	}
	if a.CacheRef != "" && len(a.RTK.Files) > 0 {
		go injector.compressAhead(ctx)
	}

	var forJob *Injector
	job, err := first()
	for i, twin := range a.twins {
		if i > 0 {
			job, err = a.lookUp(ctx, twin)
		}
		var result *Result
		if err == nil {
			forJob, err = a.injectorFor(ctx, injector, twin, job)
		}
		if err == nil {
			err = a.checkDerivedName(ctx, twin, job, forJob.opts.Variant)
		}
		if err == nil {
			result, err = a.addOne(ctx, forJob, job, i == len(a.twins)-1)
		}
		if err != nil && len(a.twins) > 1 {
			return results, text.WithLines(err, fmt.Sprintf("this stops all %d images; name them one at a time, "+
				"or use `rtk-inject mirror`, which skips what it cannot patch", len(a.twins)))
		} else if err != nil {
			return nil, err
		}
		results = append(results, *result)
	}
	if a.Provenance {
		if results[0].Provenance, err = forJob.provenance(ctx, &results[0]); err != nil {
			return results, fmt.Errorf("describe the provenance: %w", err)
		}
	}
	return results, job.Commit(ctx)
}

// checkNames fails if an option that needs a single image is used with several, or if
// a twin would be written to the tag that holds the shared scan cache.
func (a *adder) checkNames() error {
	if len(a.twins) > 1 && a.ExpectDigest != (v1.Hash{}) {
		return a.from.Ambiguous("an expected digest needs one image")
	} else if len(a.twins) > 1 && a.Provenance {
		return a.from.Ambiguous("a provenance needs one image")
	}
	scanner, err := a.pool.scanner(a.CacheRef)
	if err != nil {
		return err
	}
	for _, twin := range a.twins {
		if slices.ContainsFunc(twin.names, func(name string) bool { return scanner.shared.IsAt(a.to.Ref(), name) }) {
			return invalidf("%s: %w", a.CacheRef, scancache.ErrTagTaken)
		}
	}
	return nil
}

// lookUp returns the Job for one twin, after resolving its base image and its destination names.
func (a *adder) lookUp(ctx context.Context, twin named) (Job, error) {
	job := Job{
		To: a.to, DryRun: a.DryRun, NoClobber: a.NoClobber, Force: a.Force, ExpectDigest: a.ExpectDigest,
		HoldUploads: a.Check != nil || a.Verify,
	}
	err := job.LookUp(ctx, twin.base.Resolve, twin.names...)
	return job, err
}

// injectorFor adjusts the Injector's options for one job. An image that is patched in
// place keeps all its platforms, and a source that is itself a twin passes on what was
// added to it.
func (a *adder) injectorFor(ctx context.Context, injector *Injector, twin named, job Job) (*Injector, error) {
	injector = injector.with(func(o *Options) {
		o.KeepPlatforms = o.KeepPlatforms || a.isInPlace(ctx, job)
		o.Variant = cmp.Or(o.Variant, twin.variant)
	})
	// If the destination holds a twin of this source, the source is a plain base and has
	// nothing to pass on. Returning here avoids downloading its manifests in a run that
	// may have nothing to do.
	if before := job.Targets[0].Before; before != nil {
		if there, _ := a.pool.Describe(ctx, *before); there.isTwin() && there.Base == job.Base.ID() {
			return injector, nil
		}
	}
	injector, err := injector.upgrading(ctx, job.Base)
	return injector, aboutBase(job.Base, err)
}

// aboutBase prefixes an error with the base image's name or digest. It returns nil for
// a nil error.
func aboutBase(base store.Image, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", cmp.Or(base.Name, base.ID().String()), err)
}

// addOne prepares, checks and publishes one twin. While the last twin is
// published, the scans are saved too.
func (a *adder) addOne(ctx context.Context, injector *Injector, job Job, isLast bool) (*Result, error) {
	scannedBefore := a.pool.Scanned()
	twin, err := injector.Prepare(ctx, job)
	if errors.Is(err, ErrExists) || errors.Is(err, ErrUnexpectedDigest) {
		return nil, err // these are about the destination, and not about the base
	} else if err != nil {
		return nil, aboutBase(job.Base, err)
	}
	defer twin.Close()

	if err := a.checkPlatformsKept(ctx, twin); err != nil {
		return nil, err
	} else if err := a.check(ctx, injector, twin); err != nil {
		return nil, err
	}

	unsaved := make(chan []error, 1)
	if isLast {
		go func() { unsaved <- a.pool.SaveScans(ctx) }()
	}
	if err := job.Publish(ctx, twin); err != nil {
		return nil, err
	}
	name := job.Targets[0].Name
	twin.Reference, twin.Scanned = reference(a.to.Ref(), name), a.pool.Scanned()-scannedBefore
	if repository, _ := oci.SplitName(name); repository == "" && a.to.Ref().Kind == store.DockerArchive {
		twin.warn(errNoRepository)
	}
	if !isScratch(job.Base.ID().String()) {
		noteSignature(ctx, a.from.Store, twin)
	}
	if isLast {
		twin.warn(<-unsaved...)
	}
	return twin, nil
}

// check runs the checks that the options ask for, on a twin that is not yet written.
func (o *AddOptions) check(ctx context.Context, injector *Injector, twin *Result) (err error) {
	if o.Check != nil {
		err = o.Check(ctx, twin)
	}
	if err == nil && o.Verify {
		err = injector.Verify(ctx, twin)
	}
	return err
}

// compressAhead compresses rtk for this machine's architecture before the base is
// known. When the scans come from a cache, compression is the longest step, and
// this overlaps it with the look-ups. Call it only if rtk is a local file, because
// a run that finds its twin current must download nothing.
func (in *Injector) compressAhead(ctx context.Context) {
	if bin, err := in.rtk.Binary(ctx, runtime.GOARCH); err == nil {
		_ = in.layers.Compress(ctx, bin) // if a layer is built later, that reports the error
	}
}
