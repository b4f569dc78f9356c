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
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// pruner decides what may go. A registry deletes a digest, and every tag of it,
// so nothing goes until every tag of the destination is accounted for.
type pruner struct {
	*source
	run *run
	dst store.Store

	mu      sync.Mutex
	orphans map[v1.Hash][]string // our twins whose base tag is gone
	spared  []string             // tags that looked like orphans, and are none
	needed  sync.Map             // each digest that a live tag needs, to that tag
}

// prune runs after the twins are written, so a renamed tag keeps its digest.
func (d *destination) prune(ctx context.Context, tasks []*task) {
	rules := slices.DeleteFunc(slices.Clone(d.sources), func(s *source) bool { return !s.Prune })
	if len(rules) == 0 || slices.ContainsFunc(d.sources, func(s *source) bool { return s.names == nil }) {
		return
	}
	// CheckRules has seen to it that all rules have one source.
	p := &pruner{source: rules[0], run: d.run, orphans: map[v1.Hash][]string{}}
	var err error
	if p.dst, err = d.Client.Destination(ctx, d.ref, store.Layout); err == nil { // a layout lists what it had when opened
		defer p.dst.Close()
		err = p.survey(ctx, tasks, func(base string) bool {
			return slices.ContainsFunc(rules, func(s *source) bool { return s.Filter.matches(base) })
		})
	}
	if err != nil {
		err = fmt.Errorf("nothing was pruned: %w", err)
	} else {
		each(ctx, d.run, slices.Collect(maps.Keys(p.orphans)), func(digest v1.Hash) { p.remove(ctx, digest) })
		err = commit(ctx, p.dst)
	}
	if err != nil {
		d.fail(ctx, p.outcome(Repository, "", ""), err)
	}
}

func (p *pruner) survey(ctx context.Context, tasks []*task, inScope func(base string) bool) error {
	names, err := p.dst.Names(ctx)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var suspects []string
	live := map[string]bool{}
	for _, name := range names {
		base, isTwin := baseOf(name, p.run.RTK.Version())
		if isTwin && oci.ValidTag(name) && p.names[base] == "" && !p.carries(name) && inScope(base) {
			suspects = append(suspects, name)
		} else {
			live[name] = true
		}
	}
	if err := all(ctx, p.run, suspects, p.examine); err != nil || len(p.orphans) == 0 {
		return err
	}

	if !p.sourceHasAnyBase() {
		return fmt.Errorf("%s %w", p.Source, ErrNoBase)
	}
	for _, t := range tasks {
		if t.twin == nil {
			continue
		} else if t.twin.target.Before != nil && !live[t.twinTag] {
			return partialListing(p.Destination, t.twinTag)
		} else if p.run.DryRun && t.twin.made != (v1.Hash{}) && t.twin.made != t.twin.target.Digest() {
			p.needed.Store(t.twin.made, t.twinTag)
			delete(live, t.twinTag) // it would have let go of what it holds now
		}
	}
	return all(ctx, p.run, slices.AppendSeq(p.spared, maps.Keys(live)), p.keepTag)
}

// sourceHasAnyBase fails for an empty source, and for one of twins alone. Either
// is far likelier a mistake than a wish to lose everything.
func (p *pruner) sourceHasAnyBase() bool {
	for tag := range p.names {
		if _, isTwin := baseOf(tag, p.run.RTK.Version()); !isTwin || p.carries(tag) {
			return true
		}
	}
	return false
}

func partialListing(ref store.Ref, tag string) error {
	return fmt.Errorf("%s has the tag %s but did not list it, so the listing was partial or is out of date; run again", ref, tag)
}

// examine settles whether a name that looks like an orphan is one.
func (p *pruner) examine(ctx context.Context, name string) error {
	base, _ := baseOf(name, p.run.RTK.Version())
	confirm := []string{base}
	if p.CopyTwins && !p.inPlace {
		confirm = append(confirm, name)
	}
	for _, tag := range confirm {
		if _, err := p.store.Resolve(ctx, tag); err == nil {
			return partialListing(p.Source, tag)
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	twin, err := p.dst.Resolve(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	desc := twin.Descriptor
	records, err := p.injector.Inspect(ctx, twin)
	// Anyone may put our images into an index of their own.
	foreignIndex := desc.MediaType.IsIndex() && slices.ContainsFunc(records, func(r container.Record) bool {
		return r.Index == v1.Hash{} || r.Index != records[0].Index
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(records) == 0 || foreignIndex {
		p.spared = append(p.spared, name)
		if o := p.outcome(Orphan, base, name); err != nil {
			p.run.fail(ctx, o, fmt.Errorf("not pruned, as it cannot be read: %w", err))
		} else {
			p.run.skip(o, errors.New("not pruned, as rtk-inject did not make it"))
		}
		return nil
	}
	p.orphans[desc.Digest] = append(p.orphans[desc.Digest], name)
	return nil
}

// keepTag marks as needed what a tag names, and every entry under it.
func (p *pruner) keepTag(ctx context.Context, name string) error {
	image, err := p.dst.Resolve(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil // a tag of nothing
	} else if err != nil {
		return err
	}
	_, err = oci.Walk(ctx, image.Descriptor, func(ctx context.Context, at oci.Step[any]) (any, error) {
		if _, seen := p.needed.LoadOrStore(at.Desc.Digest, name); seen || at.Desc.MediaType.IsImage() {
			return nil, nil
		}
		index, err := oci.ReadManifest(ctx, image.Source.Manifest, at.Desc)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		return at.Descend(ctx, index.Manifests, 1)
	})
	return err
}

// all is each, up to the first error.
func all[T any](ctx context.Context, r *run, items []T, work func(context.Context, T) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	each(ctx, r, items, func(item T) {
		if err := work(ctx, item); err != nil {
			stop(err)
		}
	})
	return context.Cause(ctx)
}

func (p *pruner) remove(ctx context.Context, digest v1.Hash) {
	var err error
	user, needed := p.needed.Load(digest)
	if !needed && !p.run.DryRun {
		err = p.dst.Delete(ctx, digest)
	}
	for _, name := range p.orphans[digest] {
		base, _ := baseOf(name, p.run.RTK.Version())
		o := p.outcome(Orphan, base, name)
		switch o.Digest = digest; {
		case needed:
			p.run.skip(o, fmt.Errorf("not pruned, as %s shares its digest", user))
		case err != nil:
			p.run.fail(ctx, o, text.WithLines(fmt.Errorf("delete %s: %w", o.Target, err),
				"check that the registry has deletion switched on, and that this login may delete"))
		default:
			o.Status = Pruned
			p.run.report(o)
		}
	}
}
