package container

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// downloads lets the scan, the caller's checks and the write share one download
// of each layer. If nothing can refuse the twin, a layer is uploaded while it is
// scanned. Otherwise it waits in a temporary file. The nil value shares nothing.
type downloads struct {
	spool   *store.Spooled
	cancel  context.CancelFunc
	uploads func() // waits for the uploads that began during the scan
	// An archive reads its layers only when it is committed, so the temporary
	// files are left to the garbage collector.
	toArchive bool
}

// shareDownloads returns the job's base with a Source that saves what it
// downloads, and the Source through which to scan that base.
func (job Job) shareDownloads(ctx context.Context) (_ *downloads, base store.Image, scanned store.Source) {
	base = job.Base
	readsAgain := job.HoldUploads || !job.DryRun && !job.To.CanMount(base)
	if base.Kind != store.Registry || !readsAgain {
		return nil, base, base.Source
	}
	ctx, cancel := context.WithCancel(ctx)
	d := &downloads{spool: store.Spool(ctx, base.Source), cancel: cancel, uploads: func() {}, toArchive: job.To.Ref().Kind.IsArchive()}
	scanned = d.spool
	mayRefuse := job.NoClobber || job.ExpectDigest != (v1.Hash{}) || job.HoldUploads
	if !mayRefuse && !d.toArchive {
		scanned, d.uploads = job.To.Tee(ctx, base.Source)
	}
	base.Source = d.spool
	return d, base, scanned
}

// stopSaving saves no further layer to disk. It is called before the write,
// which is the last to read them.
func (d *downloads) stopSaving() {
	if d != nil {
		d.spool.Stop()
	}
}

func (d *downloads) close() {
	if d == nil {
		return
	}
	d.cancel()
	d.uploads()
	if !d.toArchive {
		d.spool.Close()
	}
}
