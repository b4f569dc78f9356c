package mirror

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/net/registry"
)

// destination is one repository or layout, with every source that writes to it.
type destination struct {
	*run
	ref     store.Ref
	sources []*source
	store   store.Store
	writer  *store.Writer

	uncommitted uncommitted
	incomplete  atomic.Bool                     // some tag or listing has failed
	attached    sync.Map                        // the attachments that some task has taken on
	present     flight.Group[v1.Hash, struct{}] // the blobs that checkParts has found
}

func (d *destination) open(ctx context.Context, s *source) (err error) {
	if d.store == nil {
		if d.store, err = d.Client.Destination(ctx, d.ref, store.Layout); err != nil {
			return err
		}
		d.writer = store.NewWriter(d.store)
	}
	if err := CheckDestination(d.store.Ref()); err != nil {
		return err // a bare path turned out to be a file
	}
	if s.store, err = d.openSource(ctx, s.Source); err != nil {
		return err
	}
	s.Source, s.Destination = s.store.Ref(), d.store.Ref()
	d.sources = append(d.sources, s)
	return nil
}

func (d *destination) mirror(ctx context.Context) {
	if d.store == nil {
		return
	}
	defer d.store.Close()

	if !slices.ContainsFunc(d.sources, func(s *source) bool { return !s.dry }) {
		ctx = registry.ReadOnly(ctx)
	}

	tasks := d.selectTasks(ctx)
	each(ctx, d.run, tasks, func(t *task) { d.lookUp(ctx, t) })
	d.committing(ctx, d.store, func() {
		each(ctx, d.run, byDigest(tasks), func(aliases []*task) { d.patch(ctx, aliases) })
	})
	if ctx.Err() == nil {
		d.prune(ctx, tasks)
	}
}
