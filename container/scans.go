package container

import (
	"context"
	"sync"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/cacheref"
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
	scans, err := cacheref.Open(client, o.CacheRef, o.DryRun)
	if err != nil {
		return nil, invalidf("%w", err)
	}
	for _, job := range jobs {
		for _, name := range job.Names {
			if scans.IsAt(job.To.Ref(), name) {
				return nil, invalidf("%s: %w", o.CacheRef, cacheref.ErrTagTaken)
			}
		}
	}
	o.Scans = scans
	scans.Start(ctx)
	saved = sync.OnceValue(func() error { return scans.Save(ctx) })
	jobs[len(jobs)-1].checked = func() { go saved() } //nolint:errcheck // Add gets the result
	return saved, nil
}
