package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// change is an edit to the list of names. Commit applies it if its condition still holds.
type change struct {
	condition
	edit func(*listing)
}

// changeIf queues an edit for the next Commit.
func (c *catalog) changeIf(cond condition, edit func(*listing)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	cond.names, cond.seen = slices.Clone(cond.names), maps.Clone(cond.seen)
	c.pending = append(c.pending, change{cond, edit})
}

// applier applies the pending changes to the entries that are on disk. If anything
// changed, it calls write, which publishes the new snapshot and fills in its index.
type applier func(onDisk snapshot, write func(*snapshot) error) error

// commit publishes the pending changes, if there are any. The given function must
// lock the store, read it and call apply. After a failure the changes stay pending.
func (c *catalog) commit(ctx context.Context, locked func(apply applier) error) error {
	c.committing.Lock()
	defer c.committing.Unlock()
	c.mu.Lock()
	changes := c.pending
	c.mu.Unlock()
	if len(changes) == 0 {
		return nil
	}
	var refused conflicts
	err := locked(func(s snapshot, write func(*snapshot) error) (err error) {
		l := newListing(s.entries)
		if refused, err = c.apply(ctx, changes, l); err != nil {
			return err
		} else if l.changed {
			s.entries = l.remaining()
			err = write(&s)
		}
		if err == nil {
			c.show(s)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", describePath(c.ref.Location, "standard output"), err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = c.pending[len(changes):]
	if len(refused) > 0 {
		return refused
	}
	return nil
}

func (c *catalog) apply(ctx context.Context, changes []change, l *listing) (refused conflicts, _ error) {
	old := len(l.entries)
	resolve := func(ctx context.Context, name string) (Image, error) { return c.resolveIn(ctx, l, name) }
	for _, change := range changes {
		err := change.check(ctx, c.ref, resolve)
		if conflict, ok := errors.AsType[*ConflictError](err); ok {
			refused = append(refused, conflict)
		} else if err != nil {
			return nil, err
		} else {
			change.edit(l)
		}
	}
	// New entries are sorted, so that the file does not depend on which goroutine came first.
	slices.SortStableFunc(l.entries[old:], func(a, b *entry) int { return strings.Compare(a.key(), b.key()) })
	return refused, nil
}
