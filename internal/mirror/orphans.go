package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// survey finds the orphans, and all that is in use.
func (p *pruner) survey(ctx context.Context, tasks []*task) error {
	names, err := p.writer.Names(ctx)
	// To a login that only pulls, some registries deny a repository that is not there yet.
	maybeNew := p.dry && errors.Is(err, store.ErrDenied) && !slices.ContainsFunc(tasks, (*task).hadTwin)
	if errors.Is(err, store.ErrNotFound) || maybeNew {
		return nil
	} else if err != nil {
		return err
	}
	suspects := p.withoutScans(p.from.Destination, names)
	suspects = slices.DeleteFunc(suspects, func(name string) bool { return !p.suspects(name) })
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
			p.usage.planned[t.twinTag] = p.dry && t.twin.made != t.twin.target.Digest()
		}
	}
	return p.usage.look(ctx, names)
}

func (t *task) hadTwin() bool { return t.twin != nil && t.twin.target.Before != nil }

// carriedAs returns the tag that the twin name would have been copied from.
func (p *pruner) carriedAs(name string) string {
	if _, namedAsTwin := p.from.baseOf(name); namedAsTwin {
		return name
	}
	return twintag.Of(name, p.from.version)
}

// suspects reports whether name is an orphan's, as far as the listings tell.
func (p *pruner) suspects(name string) bool {
	base, namedAsTwin := p.from.baseOf(name)
	if !oci.ValidTag(name) || p.from.names[base] != "" || p.from.carries(p.carriedAs(name)) {
		return false
	}
	namedAsBase := !oci.IsAttachmentTag(name) && !mayBeTwin(name)
	return slices.ContainsFunc(p.rules, func(s *source) bool {
		return s.Filter.matches(base) && (namedAsTwin || s.SameTag && namedAsBase)
	})
}

// examine settles whether a suspect is an orphan.
func (p *pruner) examine(ctx context.Context, name string) error {
	base, namedAsTwin := p.from.baseOf(name)
	confirm := []string{base}
	if p.from.CopyTwins && !p.from.inPlace && oci.ValidTag(p.carriedAs(name)) {
		confirm = append(confirm, p.carriedAs(name))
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
	switch drift, err := p.pool.Compare(ctx, store.Image{}, twin, container.CompareOptions{}); {
	case err != nil:
		p.fail(ctx, p.from.outcome(Orphan, base, name), notPruned(unreadable(err)))
	case drift.Foreign && !namedAsTwin: // nobody would expect it to go
	case drift.Foreign:
		p.skip(p.from.outcome(Orphan, base, name), notPruned(errForeign))
	default:
		return p.addOrphan(ctx, name, twin)
	}
	return nil
}

// addOrphan notes the manifests under twin too, while they can be read.
func (p *pruner) addOrphan(ctx context.Context, name string, twin store.Image) error {
	var manifests []v1.Hash
	err := walkManifests(ctx, twin, func(digest v1.Hash) bool {
		manifests = append(manifests, digest)
		return true
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	digest := twin.Descriptor.Digest
	p.orphans[digest], p.manifests[digest] = append(p.orphans[digest], name), manifests
	return err
}

// findABase fails for a source that is empty, or has only twins, signatures and
// other artifacts. That is far likelier a mistake than a wish to lose everything.
func (p *pruner) findABase(ctx context.Context, tasks []*task) error {
	if slices.ContainsFunc(tasks, func(t *task) bool { return t.twin != nil && t.twin.made != v1.Hash{} }) {
		return nil
	}
	for _, tag := range slices.Sorted(maps.Keys(p.from.names)) {
		_, isTwin := p.from.baseOf(tag)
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
		case errors.Is(err, container.ErrNotImage), p.isOwnTag(ctx, tag, image):
		case errors.Is(err, container.ErrUnsupported):
			return nil
		default:
			return err
		}
	}
	return text.WithLines(fmt.Errorf("%s has no base tag at all, so every twin would go", p.from.Source),
		"check the source, or pass --copy-twins if it holds only twins")
}

func partialListing(ref store.Ref, tag string) error {
	return fmt.Errorf("%s has the tag %s but did not list it, so the listing was partial or is out of date; run again",
		ref, tag)
}
