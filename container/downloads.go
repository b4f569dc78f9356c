package container

import (
	"context"
	"math"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// A scan sometimes has to read a layer a second time, for a file that it did not know
// it would need. These constants limit the bytes of layers that are kept on disk to
// avoid a second download.
const (
	// rareRereads is the limit when checking the image's USER or shared libraries. Those
	// checks reread a layer only if a symlink leads to a file with an unusual name.
	rareRereads = 256 << 20
	// likelyRereads is the limit when adding extras. An agent's settings file may refer to
	// a script in any layer, so every layer is kept.
	likelyRereads = math.MaxInt64
)

// downloads lets the scan, the caller's checks and the write share one download
// of each layer. Unless the caller may still refuse the twin, a layer is uploaded
// while it is scanned. Otherwise it waits in a temporary file. The nil value
// shares nothing.
type downloads struct {
	// needed saves to disk the layers that are certain to be read again. spare saves those
	// that only might be, up to a size limit.
	needed, spare *store.Spooled
	cancel        context.CancelFunc
	uploads       func() // waits for the uploads that began during the scan
	// toArchive means that the destination is an archive, which reads the layers only at
	// Commit. The files in needed must then outlive close, and the garbage collector frees
	// them.
	toArchive bool
}

// scanSource says how the layers of a base are read for their scans.
type scanSource struct {
	store.Source
	downloads *downloads
	// skipShared means that the scan cache in the registry is not trusted for this job.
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

// expect sets how many bytes of layers may be kept on disk in case they are read
// again. Call it before the first scan.
func (d *downloads) expect(limit int64) {
	if d != nil {
		d.spare.Limit = limit
	}
}

// stopSaving stops saving downloaded layers to disk. It is called just before the twin
// is written, because nothing reads the layers after that.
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
