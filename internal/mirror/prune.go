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

// pruner decides what may go. A registry deletes a digest, and every tag of it,
// so nothing goes until every tag of the destination is accounted for.
type pruner struct {
	*source
	run *run
	dst store.Store

	mu      sync.Mutex
	orphans map[v1.Hash][]string // our twins whose base tag is gone
	needed  map[v1.Hash]string   // to a live tag that needs it
	indexes map[pointer]string   // the live indexes, whose entries are needed too
}

// prune runs after the twins are written, so a renamed tag keeps its digest.
func (d *destination) prune(ctx context.Context, tasks []*task) {
	rules := slices.DeleteFunc(slices.Clone(d.sources), func(s *source) bool { return !s.Prune })
	if len(rules) == 0 || slices.ContainsFunc(d.sources, func(s *source) bool { return s.names == nil }) {
		return
	}
	// CheckPrune has seen to it that all rules have one source.
	p := &pruner{source: rules[0], run: d.run, orphans: map[v1.Hash][]string{}, needed: map[v1.Hash]string{}, indexes: map[pointer]string{}}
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
	if err := p.all(ctx, suspects, p.examine); err != nil || len(p.orphans) == 0 {
		return err
	}

	if !p.sourceHasAnyBase() {
		return fmt.Errorf("%s has no base tag at all, so every twin would go; check the source, or pass --copy-twins if it holds only twins", p.Source)
	}
	for _, t := range tasks {
		if t.twin.exists() && !live[t.twinTag] {
			return partialListing(p.Destination, t.twinTag)
		} else if t.made != (v1.Hash{}) {
			p.needed[t.made] = t.twinTag
			if p.run.DryRun && t.made != t.twin.digest {
				delete(live, t.twinTag) // it would have let go of what it holds now
			}
		}
	}
	err = p.all(ctx, slices.Collect(maps.Keys(live)), func(ctx context.Context, name string) error {
		at, err := resolve(ctx, p.dst, name)
		if err == nil {
			p.keep(at, name)
		} else if errors.Is(err, store.ErrNotFound) {
			return nil // a tag of nothing
		}
		return err
	})
	if err != nil {
		return err
	}
	return p.keepIndexEntries(ctx)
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
	if len(records) == 0 || foreignIndex {
		p.keep(pointer{desc.Digest, desc.MediaType, desc.Size}, name)
		if o := p.outcome(Orphan, base, name); err != nil {
			p.run.fail(ctx, o, fmt.Errorf("not pruned, as it cannot be read: %w", err))
		} else {
			p.run.skip(o, errors.New("not pruned, as rtk-inject did not make it"))
		}
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.orphans[desc.Digest] = append(p.orphans[desc.Digest], name)
	return nil
}

func (p *pruner) keep(at pointer, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.needed[at.digest] == "" {
		p.needed[at.digest] = name
	}
	if !at.mediaType.IsImage() {
		p.indexes[at] = name
	}
}

// keepIndexEntries reads the live indexes, unless no orphan is left to go.
func (p *pruner) keepIndexEntries(ctx context.Context) error {
	doomed := func(digest v1.Hash) bool { return p.needed[digest] == "" }
	for depth := 0; len(p.indexes) > 0 && slices.ContainsFunc(slices.Collect(maps.Keys(p.orphans)), doomed); depth++ {
		if depth > oci.MaxIndexDepth {
			return oci.ErrTooDeep
		}
		byName := map[string][]pointer{}
		for at, name := range p.indexes {
			byName[name] = append(byName[name], at)
		}
		clear(p.indexes)
		err := p.all(ctx, slices.Collect(maps.Keys(byName)), func(ctx context.Context, name string) error {
			for _, at := range byName[name] {
				if err := p.keepEntries(ctx, at, name); err != nil {
					return fmt.Errorf("read %s: %w", name, err)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pruner) keepEntries(ctx context.Context, at pointer, name string) error {
	raw, err := p.dst.Manifest(ctx, v1.Descriptor{Digest: at.digest, MediaType: at.mediaType, Size: at.size})
	if err != nil {
		return err
	}
	index, err := oci.ParseManifest(at.mediaType, raw)
	if err != nil {
		return err
	}
	for _, entry := range index.Manifests {
		p.keep(pointer{entry.Digest, entry.MediaType, entry.Size}, name)
	}
	return nil
}

// all is each, up to the first error.
func (p *pruner) all(ctx context.Context, names []string, work func(context.Context, string) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	each(ctx, p.run, names, func(name string) {
		if err := work(ctx, name); err != nil {
			stop(err)
		}
	})
	return context.Cause(ctx)
}

func (p *pruner) remove(ctx context.Context, digest v1.Hash) {
	var err error
	needed := p.needed[digest]
	if needed == "" && !p.run.DryRun {
		err = p.dst.Delete(ctx, digest)
	}
	for _, name := range p.orphans[digest] {
		base, _ := baseOf(name, p.run.RTK.Version())
		o := p.outcome(Orphan, base, name)
		switch o.Digest = digest; {
		case needed != "":
			p.run.skip(o, fmt.Errorf("not pruned, as %s shares its digest", needed))
		case err != nil:
			p.run.fail(ctx, o, fmt.Errorf("delete %s: %w\ncheck that the registry has deletion switched on, and that this login may delete", o.Target, err))
		default:
			o.Status = Pruned
			p.run.report(o)
		}
	}
}
