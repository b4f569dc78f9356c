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
	// A commit may have to wait for another process to unlock the layout. It waits for
	// commitPatience, or only for commitGrace once the run has been cancelled.
	commitPatience = time.Minute
	commitGrace    = 2 * time.Second
)

// uncommitted holds the outcomes of changes to an OCI layout that are not in its index file
// yet. They are reported only after a commit has written that file.
type uncommitted struct {
	mu       sync.Mutex
	outcomes []Outcome
	refused  map[string]error // the error for each name that a commit refused, kept until its outcome arrives
}

// reportChange reports the outcome of a write or a deletion, once that has taken effect.
func (d *destination) reportChange(o Outcome) {
	if d.store.Ref().Kind == store.Registry || o.Planned || o.Status == Unchanged {
		d.report(o)
		return
	}
	d.uncommitted.mu.Lock()
	defer d.uncommitted.mu.Unlock()
	d.uncommitted.outcomes = append(d.uncommitted.outcomes, o)
}

// commitWhile calls a function and, while that runs, regularly commits the changes to a
// layout, so that little is lost if the process is killed. It commits once more at the end,
// even after an interrupt. A commit rewrites the whole index, so the pauses grow with the time
// that one takes.
func (d *destination) commitWhile(ctx context.Context, s store.Store, work func()) {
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

// commit publishes the changes and reports their outcomes. If it fails, the outcomes
// wait for the next commit or, after the last one, are reported as failed.
func (d *destination) commit(ctx context.Context, s store.Store, last bool) {
	u := &d.uncommitted
	u.mu.Lock()
	waiting := u.outcomes
	u.mu.Unlock()

	err := commitWithPatience(ctx, s)
	for _, conflict := range store.Conflicts(err) {
		err = nil // a conflict affects only its own names, and the other changes were committed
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
