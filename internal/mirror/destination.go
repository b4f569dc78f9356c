package mirror

import (
	"context"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

const (
	commitEvery = 2 * time.Second
	// commitPatience bounds the wait for another process's lock on a layout.
	commitPatience = time.Minute
)

// destination is one repository or layout, with every source that writes to it.
type destination struct {
	*run
	ref     store.Ref
	sources []*source
	store   store.Store
	writer  *store.Writer
	present flight.Group[v1.Hash, struct{}] // the blobs that checkParts has found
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
	if s.store, err = d.Client.Source(ctx, s.Source); err != nil {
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
	for _, s := range d.sources {
		defer s.store.Close()
	}

	tasks := d.selectTasks(ctx)
	each(ctx, d.run, tasks, func(t *task) { d.lookUp(ctx, t) })
	err := d.committing(ctx, func() {
		each(ctx, d.run, byDigest(tasks), func(aliases []*task) { d.patch(ctx, aliases) })
	})
	if err != nil {
		d.fail(context.WithoutCancel(ctx), d.sources[0].outcome(Repository, "", ""), err)
	} else if ctx.Err() == nil {
		d.prune(ctx, tasks)
	}
}

// committing publishes a layout's new tags while work runs, so that a kill loses
// little, and once more at its end, interrupted or not. A commit rewrites the
// whole index, so the pauses grow with it and the run stays linear.
func (d *destination) committing(ctx context.Context, work func()) (err error) {
	done := make(chan struct{})
	go func() { defer close(done); work() }()
	for pause, last := commitEvery, false; !last; {
		select {
		case <-time.After(pause):
		case <-done:
			last = true
		}
		began := time.Now()
		if failed := commit(ctx, d.store); failed != nil && err == nil {
			err = text.WithLines(failed, "the layout lacks tags that are listed as written; run again")
		}
		pause = max(commitEvery, 20*time.Since(began))
	}
	return err
}

func commit(ctx context.Context, s store.Store) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitPatience)
	defer cancel()
	return s.Commit(ctx)
}
