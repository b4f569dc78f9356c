package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// deletionBatches is the most batches in which twins are deleted from a registry. Before each
// batch, all tags are resolved again, in case another job has tagged one of those twins.
const deletionBatches = 8

var (
	errForeign    = errors.New("rtk-inject did not make it")
	errIncomplete = errors.New("another tag of this repository failed, and may be the new name of its base")
)

// cleanup deletes the twins that --prune (orphans.go) and --retire (retire.go)
// select in one destination. A registry deletes a digest together with all its
// tags, so nothing is deleted until every tag of the destination is accounted for.
type cleanup struct {
	*destination
	writer *store.Writer // for a newly opened store, because a layout lists only what it held when opened
	dry    bool          // some rule for this destination is a dry run or a check, so nothing is deleted
	listed map[string]bool
	record *record // nil without --prune
	usage  usage

	mu         sync.Mutex
	candidates map[v1.Hash]*candidate
	gone       map[v1.Hash]Outcome // maps each manifest of a deleted twin to that twin's outcome
	kept       []string            // the tags of the candidates that were not deleted after all
}

// candidate is a twin that is to be deleted, unless another tag needs it.
type candidate struct {
	outcomes  []Outcome // what to report for each of its tags
	manifests []v1.Hash // its own digest, and those of an index's entries
}

func (c *candidate) tags() (tags []string) {
	for _, o := range c.outcomes {
		tags = append(tags, o.Target.Name)
	}
	return tags
}

// notDeleted returns the reason to report for a twin that stays.
func notDeleted(o Outcome, cause error) error { return fmt.Errorf("not %s, as %w", o.Status, cause) }

// cleanUp deletes the twins that --prune and --retire select. It runs after the new twins are
// written, so that a twin whose base tag was renamed already has its new tag and is kept.
func (d *destination) cleanUp(ctx context.Context, tasks []*task) {
	first := slices.IndexFunc(d.sources, func(s *source) bool { return s.Prune || len(s.Retire) > 0 })
	if first < 0 || slices.ContainsFunc(d.sources, func(s *source) bool { return s.names == nil }) {
		return
	}
	c := &cleanup{destination: d, listed: map[string]bool{}, candidates: map[v1.Hash]*candidate{}, gone: map[v1.Hash]Outcome{}}
	c.dry = slices.ContainsFunc(d.sources, func(s *source) bool { return s.dry })
	if err := c.perform(ctx, tasks); err != nil {
		d.fail(ctx, d.sources[first].outcome(Repository, "", ""), err)
	}
}

func (c *cleanup) perform(ctx context.Context, tasks []*task) error {
	dst, err := c.Client.Destination(ctx, c.ref, store.Layout)
	if err == nil {
		defer dst.Close()
		c.writer = store.NewWriter(dst)
		c.usage = usage{run: c.run, store: dst, ignored: c.isCandidate, planned: map[string]bool{}}
		err = c.survey(ctx, tasks)
	}
	if err != nil {
		return fmt.Errorf("nothing was deleted: %w", err)
	}

	// Record the deletions before making them. If this run is interrupted, the next one can
	// then still find the signatures of the twins that are gone.
	for digest, twin := range c.candidates {
		if c.record != nil && c.reasonToKeep(digest) == nil {
			c.record.deleting[digest] = twin.manifests
		}
	}
	c.saveRecord(ctx)
	if err := c.deleteCandidates(ctx); err != nil {
		return err
	} else if err := c.deleteAttachments(ctx); err != nil {
		return fmt.Errorf("the signatures of the deleted twins are still there: %w", err)
	}
	if c.record != nil {
		c.record.finish(func(digest v1.Hash) bool { _, gone := c.gone[digest]; return gone && c.usage.userOf(digest) == "" })
		c.saveRecord(ctx)
	}
	return nil
}

// survey finds the twins to delete. If there are any, it also collects every manifest that the
// remaining tags need, so that none of those is deleted.
func (c *cleanup) survey(ctx context.Context, tasks []*task) error {
	names, err := c.writer.Names(ctx)
	// If the login may only pull, some registries answer "denied" and not "not found" for a
	// repository that does not exist yet.
	maybeNew := c.dry && errors.Is(err, store.ErrDenied) && !slices.ContainsFunc(tasks, (*task).hadTwin)
	if errors.Is(err, store.ErrNotFound) || maybeNew {
		return nil
	} else if err != nil {
		return err
	}
	for _, name := range names {
		c.listed[name] = true
	}
	if err := c.findOrphans(ctx, c.withoutOurData(c.writer.Ref(), names), tasks); err != nil {
		return err
	} else if err := c.findRetired(ctx, tasks); err != nil || len(c.candidates)+len(c.gone) == 0 {
		return err
	} else if err := c.checkListing(tasks); err != nil {
		return err
	}
	for _, t := range tasks {
		if t.hasTwin() {
			c.usage.add(t.twin.made, t.twinTag)
			c.usage.planned[t.twinTag] = c.dry && t.twin.made != t.twin.target.Digest()
		}
	}
	return c.usage.addTags(ctx, names)
}

// checkListing fails if the destination's listing lacks a tag that is known to exist.
func (c *cleanup) checkListing(tasks []*task) error {
	for _, t := range tasks {
		if t.hadTwin() && !c.listed[t.twinTag] {
			return partialListing(c.writer.Ref(), t.twinTag)
		}
	}
	return nil
}

func partialListing(ref store.Ref, tag string) error {
	return fmt.Errorf("%s has the tag %s but did not list it, so the listing was partial or is out of date; run again",
		ref, tag)
}

// addCandidate marks a twin's tag for deletion, and keeps the outcome to report for it. It
// lists the twin's manifests now, because they cannot be read once the twin is gone.
func (c *cleanup) addCandidate(ctx context.Context, o Outcome, twin store.Image) error {
	var manifests []v1.Hash
	err := walkManifests(ctx, twin, func(digest v1.Hash) bool {
		manifests = append(manifests, digest)
		return true
	})
	o.Digest, o.Planned = twin.Descriptor.Digest, c.dry
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.candidates[o.Digest] == nil {
		c.candidates[o.Digest] = &candidate{manifests: manifests}
	}
	if !c.isCandidate(o.Digest, o.Target.Name) {
		c.candidates[o.Digest].outcomes = append(c.candidates[o.Digest].outcomes, o)
	}
	return err
}

func (c *cleanup) isCandidate(digest v1.Hash, tag string) bool {
	return c.candidates[digest] != nil && slices.Contains(c.candidates[digest].tags(), tag)
}

// reasonToKeep returns why a candidate must not be deleted, or nil.
func (c *cleanup) reasonToKeep(digest v1.Hash) error {
	isOrphan := func(o Outcome) bool { return o.Kind == Orphan }
	if user := c.usage.userOf(digest); user != "" {
		return fmt.Errorf("%s shares its digest", user)
	} else if c.incomplete.Load() && slices.ContainsFunc(c.candidates[digest].outcomes, isOrphan) {
		return errIncomplete
	}
	return nil
}

func (c *cleanup) deleteCandidates(ctx context.Context) (err error) {
	digests := slices.Collect(maps.Keys(c.candidates))
	mayGo := func(digest v1.Hash) bool { return c.reasonToKeep(digest) == nil }
	c.commitWhile(ctx, c.writer, func() {
		for batch := range slices.Chunk(digests, max(c.Jobs, len(digests)/deletionBatches+1)) {
			// A registry deletes every tag of a digest, so look for new tags first. A layout
			// needs no such check, because it removes only the names that it is given.
			if c.writer.Ref().Kind == store.Registry && !c.dry && slices.ContainsFunc(batch, mayGo) {
				if err = c.usage.refresh(ctx); err != nil {
					err = fmt.Errorf("deletion has stopped: %w", err)
					return
				}
			}
			forEach(ctx, c.run, batch, func(digest v1.Hash) { c.deleteTwin(ctx, digest) })
		}
	})
	return err
}

func (c *cleanup) deleteTwin(ctx context.Context, digest v1.Hash) {
	twin, keep := c.candidates[digest], c.reasonToKeep(digest)
	var err error
	if keep == nil && !c.dry {
		err = c.writer.Remove(ctx, digest, twin.tags()...)
	}
	if errors.Is(err, store.ErrConflict) {
		keep = err
	}
	c.mu.Lock()
	if keep != nil || err != nil {
		c.kept = append(c.kept, twin.tags()...)
	} else {
		for _, manifest := range twin.manifests {
			c.gone[manifest] = twin.outcomes[0]
		}
	}
	c.mu.Unlock()
	for _, o := range twin.outcomes {
		switch {
		case keep != nil:
			c.skip(o, notDeleted(o, keep))
		case err != nil:
			c.fail(ctx, o, fmt.Errorf("delete %s: %w", o.Target, err))
		default:
			c.reportChange(o)
		}
	}
}
