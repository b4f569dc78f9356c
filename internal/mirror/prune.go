package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// ErrNoBase means that pruning would have deleted every twin.
var ErrNoBase = errors.New("has no base tag at all, so every twin would go")

var (
	errForeign    = errors.New("rtk-inject did not make it")
	errIncomplete = errors.New("another tag of this repository failed, and may be its successor")
)

func notPruned(cause error) error { return fmt.Errorf("not pruned, as %w", cause) }

// pruneBatches is how many times a long prune of a registry looks at its tags anew.
const pruneBatches = 8

// pruner decides what may go. A registry deletes a digest, and every tag of it,
// so nothing goes until every tag of the destination is accounted for.
type pruner struct {
	*destination
	rules  []*source // those that prune; CheckRules has given them all one source
	from   *source   // the first of them
	writer *store.Writer
	usage  usage

	mu      sync.Mutex
	orphans map[v1.Hash][]string // our twins whose base tag is gone
}

// prune runs after the twins are written, so a renamed tag keeps its digest.
func (d *destination) prune(ctx context.Context, tasks []*task) {
	rules := slices.DeleteFunc(slices.Clone(d.sources), func(s *source) bool { return !s.Prune })
	if len(rules) == 0 || slices.ContainsFunc(d.sources, func(s *source) bool { return s.names == nil }) {
		return
	}
	p := &pruner{destination: d, rules: rules, from: rules[0], orphans: map[v1.Hash][]string{}}
	if err := p.prune(ctx, tasks); err != nil {
		d.fail(ctx, p.from.outcome(Repository, "", ""), err)
	}
}

func (p *pruner) prune(ctx context.Context, tasks []*task) error {
	dst, err := p.Client.Destination(ctx, p.ref, store.Layout) // a layout lists what it had when opened
	if err == nil {
		defer dst.Close()
		p.writer = store.NewWriter(dst)
		p.usage = usage{run: p.run, store: dst, orphans: p.orphans, planned: map[string]bool{}}
		err = p.survey(ctx, tasks)
	}
	if err != nil {
		return fmt.Errorf("nothing was pruned: %w", err)
	}

	digests := slices.Collect(maps.Keys(p.orphans))
	looksAgain := dst.Ref().Kind == store.Registry && !p.DryRun && !p.incomplete.Load()
	p.committing(ctx, dst, func() {
		for batch := range slices.Chunk(digests, max(p.Jobs, len(digests)/pruneBatches+1)) {
			if looksAgain {
				if err = p.usage.lookAgain(ctx); err != nil {
					err = fmt.Errorf("pruning has stopped: %w", err)
					return
				}
			}
			each(ctx, p.run, batch, func(digest v1.Hash) { p.remove(ctx, digest) })
		}
	})
	return err
}

// survey finds the orphans, and all that is in use.
func (p *pruner) survey(ctx context.Context, tasks []*task) error {
	names, err := p.writer.Names(ctx)
	// To a login that only pulls, some registries deny a repository that is not there yet.
	maybeNew := p.DryRun && errors.Is(err, store.ErrDenied) && !slices.ContainsFunc(tasks, (*task).hadTwin)
	if errors.Is(err, store.ErrNotFound) || maybeNew {
		return nil
	} else if err != nil {
		return err
	}
	suspects := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !p.suspects(name) })
	if err := all(ctx, p.run, suspects, p.examine); err != nil || len(p.orphans) == 0 {
		return err
	} else if err := p.findABase(ctx, tasks); err != nil {
		return err
	}

	slices.Sort(names)
	for _, t := range tasks {
		if t.twin == nil {
			continue
		}
		if _, listed := slices.BinarySearch(names, t.twinTag); !listed && t.hadTwin() {
			return partialListing(p.from.Destination, t.twinTag)
		}
		if t.twin.made != (v1.Hash{}) {
			p.usage.add(t.twin.made, t.twinTag)
			p.usage.planned[t.twinTag] = p.DryRun && t.twin.made != t.twin.target.Digest()
		}
	}
	return p.usage.look(ctx, names)
}

func (t *task) hadTwin() bool { return t.twin != nil && t.twin.target.Before != nil }

// baseOf returns the source's tag that a name in the destination would be the twin of.
func (p *pruner) baseOf(name string) (base string, isTwin bool) {
	return baseOf(name, p.RTK.Version())
}

// suspects reports whether name is an orphan's, as far as the listings tell.
func (p *pruner) suspects(name string) bool {
	base, isTwin := p.baseOf(name)
	if !isTwin || !oci.ValidTag(name) || p.from.names[base] != "" || p.from.carries(name) {
		return false
	}
	return slices.ContainsFunc(p.rules, func(s *source) bool { return s.Filter.matches(base) })
}

// examine settles whether a suspect is an orphan.
func (p *pruner) examine(ctx context.Context, name string) error {
	base, _ := p.baseOf(name)
	confirm := []string{base}
	if p.from.CopyTwins && !p.from.inPlace {
		confirm = append(confirm, name)
	}
	for _, tag := range confirm {
		if _, err := p.from.store.Resolve(ctx, tag); err == nil {
			return partialListing(p.from.Source, tag)
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	twin, err := p.writer.Resolve(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	switch drift, err := p.from.injector.Compare(ctx, twin, twin); {
	case err != nil:
		p.fail(ctx, p.from.outcome(Orphan, base, name), notPruned(fmt.Errorf("it cannot be read: %w", err)))
	case drift.Foreign:
		p.skip(p.from.outcome(Orphan, base, name), notPruned(errForeign))
	default:
		p.mu.Lock()
		defer p.mu.Unlock()
		p.orphans[twin.Descriptor.Digest] = append(p.orphans[twin.Descriptor.Digest], name)
	}
	return nil
}

// findABase fails for a source that is empty, or has only twins, signatures and
// other artifacts. That is far likelier a mistake than a wish to lose everything.
func (p *pruner) findABase(ctx context.Context, tasks []*task) error {
	if slices.ContainsFunc(tasks, func(t *task) bool { return t.twin != nil && t.twin.made != v1.Hash{} }) {
		return nil
	}
	for _, tag := range slices.Sorted(maps.Keys(p.from.names)) {
		_, isTwin := baseOf(tag, p.RTK.Version())
		if isTwin && p.from.carries(tag) {
			return nil
		} else if isTwin || oci.IsAttachmentTag(tag) {
			continue
		}
		image, err := p.from.store.Resolve(ctx, p.from.names[tag])
		if err != nil {
			return err
		}
		switch err := p.from.injector.CanPatch(ctx, image); {
		case errors.Is(err, container.ErrNotImage), p.from.isOwnTag(ctx, tag, image):
		case errors.Is(err, container.ErrUnsupported):
			return nil
		default:
			return err
		}
	}
	return fmt.Errorf("%s %w", p.from.Source, ErrNoBase)
}

func partialListing(ref store.Ref, tag string) error {
	return fmt.Errorf("%s has the tag %s but did not list it, so the listing was partial or is out of date; run again",
		ref, tag)
}

func (p *pruner) remove(ctx context.Context, digest v1.Hash) {
	var spared, err error
	if user := p.usage.userOf(digest); user != "" {
		spared = fmt.Errorf("%s shares its digest", user)
	} else if p.incomplete.Load() {
		spared = errIncomplete
	} else if !p.DryRun {
		err = p.writer.Remove(ctx, digest, p.orphans[digest]...)
	}
	if errors.Is(err, store.ErrConflict) {
		spared = err
	}
	for _, name := range p.orphans[digest] {
		base, _ := p.baseOf(name)
		o := p.from.outcome(Orphan, base, name)
		o.Status, o.Digest = Pruned, digest
		switch {
		case spared != nil:
			p.skip(o, notPruned(spared))
		case err != nil:
			p.fail(ctx, o, fmt.Errorf("delete %s: %w", o.Target, err))
		default:
			p.changed(o)
		}
	}
}
