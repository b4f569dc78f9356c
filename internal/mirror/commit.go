package mirror

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
)

const (
	commitEvery = 2 * time.Second
	// Another process may hold a layout's lock. A commit waits for it this long,
	// and only for commitGrace once the run is ending.
	commitPatience = time.Minute
	commitGrace    = 2 * time.Second
)

// uncommitted holds the outcomes of changes to a layout until they are true.
type uncommitted struct {
	mu       sync.Mutex
	outcomes []Outcome
	refused  map[string]error // by name; a commit may refuse one before its outcome is here
}

// changed reports the outcome of a write or a deletion, once that has taken effect.
func (d *destination) changed(o Outcome) {
	if d.store.Ref().Kind == store.Registry || o.Planned || o.Status == Unchanged {
		d.report(o)
		return
	}
	d.uncommitted.mu.Lock()
	defer d.uncommitted.mu.Unlock()
	d.uncommitted.outcomes = append(d.uncommitted.outcomes, o)
}

// committing publishes a layout's changes while work runs, so that a kill loses
// little, and once more at its end, interrupted or not. A commit rewrites the
// whole index, so the pauses grow with it and the run stays linear.
func (d *destination) committing(ctx context.Context, s store.Store, work func()) {
	done := make(chan struct{})
	go func() { defer close(done); work() }()
	d.uncommitted.refused = map[string]error{}
	for pause, last := commitEvery, false; !last; {
		select {
		case <-time.After(pause):
		case <-done:
			last = true
		}
		began := time.Now()
		d.commit(ctx, s, last)
		pause = max(commitEvery, 20*time.Since(began))
	}
}

// commit reports the outcomes that were waiting for it. If it fails they wait
// for the next, and fail with the last.
func (d *destination) commit(ctx context.Context, s store.Store, last bool) {
	u := &d.uncommitted
	u.mu.Lock()
	waiting := u.outcomes
	u.mu.Unlock()

	err := commitWithPatience(ctx, s)
	for _, conflict := range store.Conflicts(err) {
		err = nil // the rest is committed
		for _, name := range conflict.Names {
			u.refused[name] = conflict
		}
	}
	if err != nil && !last {
		return
	} else if err != nil && len(waiting) == 0 {
		d.fail(ctx, d.sources[0].outcome(Repository, "", ""), err)
	}

	u.mu.Lock()
	u.outcomes = u.outcomes[len(waiting):]
	u.mu.Unlock()
	for _, o := range waiting {
		switch conflict := u.refused[o.Target.Name]; {
		case err != nil:
			o.Status, o.Reason = Failed, err
		case conflict != nil && (o.Status == Pruned || o.Status == Retired):
			o.Status, o.Reason = Skipped, notDeleted(o, conflict)
		case conflict != nil && d.rules[o.Rule].NoClobber:
			o.Status, o.Reason = Failed, fmt.Errorf("the name %w: %w", container.ErrExists, conflict)
		case conflict != nil:
			o.Status, o.Reason = Failed, conflict
		}
		d.report(o)
	}
}

// commitWithPatience commits a layout even if the run is ending, and limits the wait for its lock.
func commitWithPatience(ctx context.Context, s store.Store) error {
	patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitPatience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(commitGrace, cancel) })()
	return s.Commit(patient)
}
