package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

var errUnrecorded = errors.New("no run with --prune has seen it with its base; --prune-unrecorded deletes it")

// findOrphans implements --prune. It adds the current twins to the destination's record, and
// marks for deletion each recorded twin whose base tag is gone from the source.
func (c *cleanup) findOrphans(ctx context.Context, names []string, tasks []*task) error {
	pruning := slices.DeleteFunc(slices.Clone(c.sources), func(s *source) bool { return !s.Prune })
	if len(pruning) == 0 {
		return nil
	}
	for _, s := range pruning {
		if s.cutShort != nil {
			return s.cutShort
		}
	}
	c.record = c.readRecord(ctx)
	current := map[string]bool{}
	for _, t := range tasks {
		if t.hasTwin() {
			current[t.twinTag] = true
			c.record.add(t.source, t.twinTag, t.twin.made)
		}
	}

	type claim struct {
		source *source
		tag    string
	}
	var claims []claim
	for _, name := range names {
		variants := map[string]bool{} // rules that prune the same variant have the same source, so one is enough
		for _, s := range pruning {
			if !current[name] && !variants[s.Image.Variant] && s.mayOwn(name) {
				claims, variants[s.Image.Variant] = append(claims, claim{s, name}), true
			}
		}
	}
	var withOrphans sync.Map // a set of sources
	err := forAll(ctx, c.run, claims, func(ctx context.Context, claim claim) error {
		if claim.source.listsBaseOf(claim.tag) {
			c.recordIfDerived(ctx, claim.source, claim.tag)
			return nil
		}
		isOrphan, err := c.examine(ctx, claim.source, claim.tag)
		if isOrphan {
			withOrphans.Store(claim.source, true)
		}
		return err
	})
	for _, s := range pruning {
		if _, found := withOrphans.Load(s); found && err == nil {
			err = c.requireABase(ctx, s, tasks)
		}
	}
	c.resumeDeletions(ctx, pruning[0])
	return err
}

// mayOwn reports whether a tag in the destination could be a twin that was made from this
// source. The tag must be named like one, with any version of rtk, and its base's tag must
// pass the source's filter.
func (s *source) mayOwn(tag string) bool {
	base, namedAsTwin := s.baseOf(tag)
	namedAsBase := !oci.IsAttachmentTag(tag) && !s.hasTwinSuffix(tag) && !strings.HasSuffix(tag, twintag.Marker)
	return oci.ValidTag(tag) && (namedAsTwin || s.SameTag && namedAsBase) && s.Filter.matches(base)
}

// origins returns the tags in the source from which a twin in the destination may have come.
// These are its base's tag and, with --copy-twins, the tag of a twin that it may be a copy of.
func (s *source) origins(twinTag string) []string {
	base, namedAsTwin := s.baseOf(twinTag)
	tags := []string{base}
	switch copies := s.CopyTwins && !s.inPlace; {
	case namedAsTwin && (copies || s.SameTag): // under --same-tag, a base may merely be named like a twin
		tags = append(tags, twinTag)
	case copies && oci.ValidTag(s.suffixed(base, s.RTKVersion)):
		tags = append(tags, s.suffixed(base, s.RTKVersion))
	}
	return tags
}

func (s *source) listsBaseOf(twinTag string) bool {
	return slices.ContainsFunc(s.origins(twinTag), func(tag string) bool { return s.names[tag] != "" })
}

// recordIfDerived adds to the record a twin that this run did not write, such as one with an
// older rtk, if it was made from the image that its base tag has now. After an error the twin
// stays unrecorded, which only means that it will not be pruned.
func (c *cleanup) recordIfDerived(ctx context.Context, s *source, tag string) {
	if c.dry || c.record.lookUp(s, tag) != (v1.Hash{}) {
		return
	}
	image, err := c.writer.Resolve(ctx, tag)
	if err != nil {
		return
	}
	twin, _ := c.pool.Describe(ctx, image)
	if twin == nil || twin.Variant != s.Image.Variant {
		return
	}
	for _, name := range s.origins(tag) {
		if s.names[name] == "" {
			continue
		}
		if origin, err := s.resolve(ctx, s.names[name]); err == nil && (origin.ID() == twin.Base || origin.ID() == image.ID()) {
			c.record.add(s, tag, image.Descriptor.Digest)
		}
	}
}

// examine inspects a tag in the destination whose base is missing from the source's list of
// tags, and reports whether it is an orphaned twin. It marks an orphan for deletion if the
// record has it, or if --prune-unrecorded is given.
func (c *cleanup) examine(ctx context.Context, s *source, tag string) (isOrphan bool, _ error) {
	for _, origin := range s.origins(tag) {
		if _, err := s.store.Resolve(ctx, origin); err == nil {
			return false, partialListing(s.Source, origin)
		} else if !errors.Is(err, store.ErrNotFound) {
			return false, err
		}
	}
	image, err := c.writer.Resolve(ctx, tag)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	base, namedAsTwin := s.baseOf(tag)
	o := s.outcome(Orphan, base, tag)
	o.Status, o.Digest = Pruned, image.Descriptor.Digest
	switch twin, err := c.pool.Describe(ctx, image); {
	case err != nil:
		c.fail(ctx, o, notDeleted(o, unreadable(err)))
	case !isTwin(twin) && namedAsTwin:
		c.skip(o, notDeleted(o, errForeign))
	case !isTwin(twin) || twin.Variant != s.Image.Variant: // nobody would expect it to be deleted, so it is not reported
	case c.record.lookUp(s, tag) != o.Digest && !s.PruneUnrecorded:
		c.skip(o, notDeleted(o, errUnrecorded))
		return true, nil
	default:
		return true, c.addCandidate(ctx, o, image)
	}
	return false, nil
}

// requireABase returns an error if the source is empty, or has only twins, signatures and
// other artifacts. Pruning would then delete every twin, and it is far more likely that the
// wrong source was named.
func (c *cleanup) requireABase(ctx context.Context, s *source, tasks []*task) error {
	if slices.ContainsFunc(tasks, func(t *task) bool { return t.storeID == s.storeID && t.hasTwin() }) {
		return nil
	}
	for _, tag := range slices.Sorted(maps.Keys(s.names)) {
		if s.hasTwinSuffix(tag) && s.copiesTwin(tag) {
			return nil
		} else if s.hasTwinSuffix(tag) || oci.IsAttachmentTag(tag) {
			continue
		}
		image, err := s.store.Resolve(ctx, s.names[tag])
		if err != nil {
			return err
		}
		switch err := s.injector.CanPatch(ctx, image); {
		case errors.Is(err, container.ErrNotImage), c.isNamedTwin(ctx, tag, image):
		case errors.Is(err, container.ErrUnsupported):
			return nil
		default:
			return err
		}
	}
	return text.WithLines(fmt.Errorf("%s has no base tag at all, so every twin would be deleted", s.Source),
		"check the source, or pass --copy-twins if it holds only twins")
}
