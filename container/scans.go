package container

import (
	"context"
	"runtime"
	"sync"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/scancache"
)

// Scanned returns the stored size of the layers that the Injector has read to
// scan them. Options.Scans spares other machines that.
func (in *Injector) Scanned() int64 { return in.layers.Scanned() }

// shareScans starts to fetch CacheRef, and has the last job write it beside its
// twin. Once the jobs have succeeded, saved returns a failure to do so.
func (o *AddOptions) shareScans(ctx context.Context, client *store.Client, jobs []Job) (saved func() error, err error) {
	if o.CacheRef == "" {
		return func() error { return nil }, nil
	}
	scans, err := scancache.Open(client, o.CacheRef, o.DryRun)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	for _, job := range jobs {
		for _, name := range job.Names {
			if scans.IsAt(job.To.Ref(), name) {
				return nil, invalidf("%s: %w", o.CacheRef, scancache.ErrTagTaken)
			}
		}
	}
	o.Scans = scans
	scans.Start(ctx)
	saved = sync.OnceValue(func() error { return scans.Save(ctx) })
	jobs[len(jobs)-1].checked = func() { go saved() } //nolint:errcheck // Add gets the result
	return saved, nil
}

// compressAhead compresses this machine's rtk before the base is known. With
// shared scans that is the longest step, and can hide behind the look-ups.
// rtk must be at hand: a run that finds its twin current downloads nothing.
func (in *Injector) compressAhead(ctx context.Context) {
	if bin, err := in.rtk.Binary(ctx, runtime.GOARCH); err == nil {
		_ = in.layers.Compress(ctx, bin) // the build, if it comes to one, reports it
	}
}
