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
	dry    bool // some rule wrote nothing, so neither does this

	mu        sync.Mutex
	orphans   map[v1.Hash][]string  // our twins whose base tag is gone
	manifests map[v1.Hash][]v1.Hash // of each orphan, its own among them
	gone      map[v1.Hash]bool      // the manifests of those that were removed
	spared    []string              // the tags of those that were not
}

// prune runs after the twins are written, so a renamed tag keeps its digest.
func (d *destination) prune(ctx context.Context, tasks []*task) {
	rules := slices.DeleteFunc(slices.Clone(d.sources), func(s *source) bool { return !s.Prune })
	if len(rules) == 0 || slices.ContainsFunc(d.sources, func(s *source) bool { return s.names == nil }) {
		return
	}
	p := &pruner{destination: d, rules: rules, from: rules[0], orphans: map[v1.Hash][]string{}}
	p.manifests, p.gone = map[v1.Hash][]v1.Hash{}, map[v1.Hash]bool{}
	p.dry = slices.ContainsFunc(d.sources, func(s *source) bool { return s.dry })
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
	looksAgain := dst.Ref().Kind == store.Registry && !p.dry && !p.incomplete.Load()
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
	if err != nil || len(p.gone) == 0 {
		return err
	} else if err := p.pruneAttachments(ctx); err != nil {
		return fmt.Errorf("the signatures of what was pruned stay: %w", err)
	}
	return nil
}

func (p *pruner) remove(ctx context.Context, digest v1.Hash) {
	var spared, err error
	if user := p.usage.userOf(digest); user != "" {
		spared = fmt.Errorf("%s shares its digest", user)
	} else if p.incomplete.Load() {
		spared = errIncomplete
	} else if !p.dry {
		err = p.writer.Remove(ctx, digest, p.orphans[digest]...)
	}
	if errors.Is(err, store.ErrConflict) {
		spared = err
	}
	p.mu.Lock()
	if spared != nil || err != nil {
		p.spared = append(p.spared, p.orphans[digest]...)
	} else {
		for _, manifest := range p.manifests[digest] {
			p.gone[manifest] = true
		}
	}
	p.mu.Unlock()
	for _, name := range p.orphans[digest] {
		base, _ := p.from.baseOf(name)
		o := p.from.outcome(Orphan, base, name)
		o.Status, o.Digest, o.Planned = Pruned, digest, p.dry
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
