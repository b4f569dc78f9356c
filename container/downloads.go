package container

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// shareDownloads sees to it that the scan, the check and the write download a
// layer once between them. Where nothing can refuse the twin, a layer is copied
// while it is scanned; otherwise it waits in a temporary file.
//
// It may change job.Check and base.Source. It returns the context for the rest
// of the job, the Source to scan, and what to call at the end.
func (job *Job) shareDownloads(ctx context.Context, base *store.Image) (_ context.Context, scanned store.Source, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	readsAgain := job.Check != nil || !job.DryRun && !job.To.CanMount(*base)
	if base.Kind != store.Registry || !readsAgain {
		return ctx, base.Source, cancel
	}
	kept := store.Keep(ctx, base.Source)
	scanned, wait := kept, func() {}
	mayRefuse := job.NoClobber || job.ExpectDigest != (v1.Hash{}) || job.Check != nil
	toArchive := job.To.Ref().Kind.IsArchive()
	if !mayRefuse && !toArchive {
		scanned, wait = job.To.Tee(ctx, base.Source)
	}
	base.Source = kept
	job.Check = both(job.Check, func(context.Context, *Result) error {
		kept.Stop() // only the write is left
		return nil
	})
	return ctx, scanned, func() {
		cancel()
		wait()
		if !toArchive { // an archive reads its layers at Commit
			kept.Close()
		}
	}
}
