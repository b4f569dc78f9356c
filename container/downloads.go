package container

import (
	"context"
	"math"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// A scan reads a layer again only for the content of a file that it could not foresee.
// These are the limits on the spare copies that make that possible without a download.
const (
	// rareRereads suits a check of a USER or of libraries, which reads such a file
	// only if a link leads to an odd name.
	rareRereads = 256 << 20
	// likelyRereads suits extras, because a settings file may name a script in any layer.
	likelyRereads = math.MaxInt64
)

// downloads lets the scan, the caller's checks and the write share one download
// of each layer. Unless the caller may still refuse the twin, a layer is uploaded
// while it is scanned. Otherwise it waits in a temporary file. The nil value
// shares nothing.
type downloads struct {
	// needed has the layers that will be read again, and spare those that may be.
	needed, spare *store.Spooled
	cancel        context.CancelFunc
	uploads       func() // waits for the uploads that began during the scan
	// An archive reads its layers only when it is committed, so the temporary
	// files are left to the garbage collector.
	toArchive bool
}

// scanSource says how the layers of a base are read for their scans.
type scanSource struct {
	store.Source
	downloads *downloads
	// skipShared makes scans anew, rather than taking them from a registry.
	skipShared bool
	// uploads is set if reading a layer from Source also uploads it.
	uploads bool
}

// withoutUploads returns a source that saves the layers for a later write, if s would upload them.
func (s scanSource) withoutUploads() scanSource {
	if s.uploads {
		s.Source, s.uploads = s.downloads.needed, false
	}
	return s
}

// newDownloads returns downloads from src, and a context that ends when they are closed.
func newDownloads(ctx context.Context, src store.Source) (context.Context, *downloads) {
	ctx, cancel := context.WithCancel(ctx)
	d := &downloads{needed: store.Spool(ctx, src), spare: store.Spool(ctx, src), cancel: cancel, uploads: func() {}}
	d.spare.Limit = 0
	return ctx, d
}

// shareDownloads returns the job's base with a Source that saves what it
// downloads, and the source through which to scan that base.
func (job Job) shareDownloads(ctx context.Context) (_ *downloads, base store.Image, scanned scanSource) {
	base = job.Base
	scanned = scanSource{Source: base.Source, skipShared: job.Force || job.HoldUploads}
	if base.Kind != store.Registry {
		return nil, base, scanned
	}
	ctx, d := newDownloads(ctx, base.Source)
	scanned.downloads, d.toArchive = d, job.To.Ref().Kind.IsArchive()
	readsAgain := job.HoldUploads || !job.DryRun && !job.To.CanMount(base)
	mayRefuse := job.NoClobber || job.ExpectDigest != (v1.Hash{}) || job.HoldUploads
	switch {
	case !readsAgain:
		base.Source, scanned.Source = d.spare, d.spare
	case mayRefuse || d.toArchive:
		base.Source, scanned.Source = d.needed, d.needed
	default:
		base.Source, scanned.uploads = d.needed, true
		scanned.Source, d.uploads = job.To.Tee(ctx, d.spare)
	}
	return d, base, scanned
}

// expect allows spare copies of up to limit bytes. Call it before the first scan.
func (d *downloads) expect(limit int64) {
	if d != nil {
		d.spare.Limit = limit
	}
}

// stopSaving saves no further layer to disk. It is called before the write,
// which is the last to read them.
func (d *downloads) stopSaving() {
	if d != nil {
		d.needed.Stop()
		d.spare.Stop()
	}
}

func (d *downloads) close() {
	if d == nil {
		return
	}
	d.cancel()
	d.uploads()
	if d.spare.Close(); !d.toArchive {
		d.needed.Close()
	}
}
