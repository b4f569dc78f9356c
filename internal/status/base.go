package status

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
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// source is a repository, layout or archive in which the bases of twins are looked for.
type source struct {
	*repository
	rule *mirror.Rule // nil if no source was given
	// selected returns the tags that the rule gives a twin.
	selected func() []string
}

// openSources opens the source of each of a target's rules or, if it has none, returns the
// target itself. A source that a config names but that does not exist is left out.
func (s *survey) openSources(ctx context.Context, target Target) (sources []*source, _ error) {
	if len(target.Rules) == 0 {
		return []*source{{repository: s.target}}, nil
	}
	for i := range target.Rules {
		rule := &target.Rules[i]
		repo := s.target
		if rule.Images != nil || !rule.Source.SameStore(target.Ref) {
			opened, err := s.open(ctx, rule.Source, false)
			if target.Configured && errors.Is(err, store.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
			repo = s.newRepository(ctx, opened, rule.Images, target.Configured)
		}
		sources = append(sources, &source{repo, rule, sync.OnceValue(func() (tags []string) {
			names, _ := repo.names() // without a listing, nothing is known to be selected
			for _, name := range slices.DeleteFunc(slices.Clone(names), hasTwinSuffix) {
				tags = append(tags, tagOf(name))
			}
			return rule.Filter.Select(tags)
		})})
	}
	return sources, nil
}

// listedTags returns the tags that a list of images gives for the source, if it comes from one.
func (s *source) listedTags() []string { return slices.Collect(maps.Keys(s.pins)) }

// selects reports whether a run of mirror would write the twin of that tag and variant.
func (s *source) selects(tag, variant string) bool {
	return s.rule != nil && s.rule.Image.Variant == variant && slices.Contains(s.selected(), tag)
}

// base is the outcome of the search for a twin's base.
type base struct {
	source *source
	name   string
	// image is what the base's name points at now. It is nil if no base was found.
	image *store.Image
	// missing explains what was looked for, if no base was found.
	missing string
}

// findBase finds the tag that a twin was made from, and the image that it has now. The labels
// record only the base's digest, so the tag is worked out from the twin's own name where that
// is possible.
func (s *survey) findBase(ctx context.Context, name string, image store.Image, described *container.Description) (base, error) {
	tag := tagOf(name)
	baseTag, derived := baseTagOf(tag, described)
	// A source may have the very same tag: the base of a --same-tag twin, or the
	// original of a twin that was copied.
	found, err := s.findByTag(ctx, name, described, baseTag, tag)
	if err != nil || found.image != nil || described.Base == (v1.Hash{}) {
		return found, err
	}

	if found, err = s.findByAnnotation(ctx, name, image, described); err != nil || found.image != nil {
		return found, err
	} else if derived {
		return s.findByPrefix(ctx, baseTag, described.Base)
	}

	// The name was chosen by hand, so any tag that has the recorded base will do.
	for _, source := range s.sources {
		byDigest, err := source.byDigest()
		if err != nil {
			return base{}, err
		} else if holders := byDigest[described.Base]; len(holders) > 0 {
			held, err := source.resolve(ctx, holders[0])
			return base{source: source, name: holders[0], image: held}, err
		}
	}

	// No tag has the base any more. Another name of this twin may tell which tag has moved.
	byDigest, err := s.target.byDigest()
	if err != nil {
		return base{}, err
	}
	if found, err = s.findInPlace(ctx, described, byDigest[image.ID()]); err != nil || found.image != nil {
		return found, err
	}
	var hinted []string
	for _, alias := range byDigest[image.ID()] {
		aliasBase, _ := baseTagOf(tagOf(alias), described)
		hinted = append(hinted, aliasBase, tagOf(alias))
	}
	if stem, ok := strings.CutSuffix(tag, twintag.Marker); ok { // as in latest-rtk
		hinted = append(hinted, stem)
	}
	found, err = s.findByTag(ctx, name, described, hinted...)
	found.missing = fmt.Sprintf("no tag of %s has its base", s.sourceNames())
	return found, err
}

// findInPlace returns the untagged base of a twin that was written over its base's own tag.
// That tag cannot move without replacing the twin, so such a twin is never stale. The last
// argument lists all of the twin's names.
//
// A twin with a custom name looks just the same once its base's tag has moved. So the twin
// counts as patched in place only if --base-name has recorded its tag, or if the repository
// holds nothing but twins.
func (s *survey) findInPlace(ctx context.Context, described *container.Description, aliases []string) (base, error) {
	own := s.target.store.Ref()
	_, hasDerivedTwin := s.bases.Load(described.Base)
	isMarked := func(name string) bool { return strings.Contains(tagOf(name), twintag.Marker) }
	i := slices.IndexFunc(s.sources, func(source *source) bool { return source.store.Ref().SameStore(own) || source.repository == s.target })
	if i < 0 || hasDerivedTwin || slices.ContainsFunc(aliases, isMarked) {
		return base{}, nil
	}
	recorded, _ := store.ParseRef(described.BaseName) // most twins have none
	isRecorded := recorded.Kind == store.Registry && recorded.SameStore(own) && slices.Contains(aliases, recorded.Name)
	untagged, err := limited(ctx, s.run, func() (store.Image, error) { return store.FindByDigest(ctx, s.target.store, described.Base) })
	if err != nil || !isRecorded && !s.hasOnlyTwins() {
		return base{}, context.Cause(ctx) // a base that cannot be read proves nothing
	}
	return base{source: s.sources[i], name: described.Base.String(), image: &untagged}, nil
}

// findByAnnotation returns the tag that --base-name recorded, if that is in one of
// the sources. It never contacts a registry only because an image names it.
func (s *survey) findByAnnotation(ctx context.Context, name string, image store.Image, described *container.Description) (base, error) {
	manifest, err := limited(ctx, s.run, func() (*oci.Manifest, error) {
		return oci.ReadManifest(ctx, image.Source.Manifest, image.Descriptor)
	})
	if err != nil {
		return base{}, err
	}
	recorded, _ := store.ParseRef(manifest.Annotations[twin.BaseNameKey]) // most twins have none
	isIn := func(source *source) bool {
		return recorded.Kind == store.Registry && recorded.SameStore(source.store.Ref())
	}
	if !slices.ContainsFunc(s.sources, isIn) {
		return base{}, nil
	}
	return s.findByTag(ctx, name, described, recorded.Name)
}

// findByPrefix handles a twin whose name implies a base tag that no source has. Either that
// tag is gone, or the user chose the name, such as 2-agent-rtk0.50.0 for a twin of the tag 2.
// So it tries each tag that is a prefix of the name, and accepts one only if it has the digest
// that the twin records as its base.
func (s *survey) findByPrefix(ctx context.Context, baseTag string, recorded v1.Hash) (base, error) {
	for _, source := range s.sources {
		names, err := source.names()
		if err != nil {
			return base{}, err
		}
		for _, name := range names {
			if !strings.HasPrefix(baseTag, tagOf(name)+"-") {
				continue
			}
			if image, err := source.resolve(ctx, name); err != nil || image != nil && image.ID() == recorded {
				return base{source: source, name: name, image: image}, err
			}
		}
	}
	return base{missing: fmt.Sprintf("%s has no tag %s", s.sourceNames(), baseTag)}, nil
}

// baseTagOf returns the tag that a twin's tag was derived from, if it was.
func baseTagOf(tag string, described *container.Description) (_ string, derived bool) {
	if base, found := twintag.Cut(tag, described.Variant, described.Version); found {
		return base, true
	} else if base, version := twintag.Split(tag, described.Version); version != "" {
		return base, true // the twin was remade in place, with another rtk or variant
	}
	return "", false
}

// findByTag returns the first of the given tags that some source has. If several sources have
// it, findByTag prefers the one where it still points at the twin's recorded base, and then
// the one whose rule selects it. The argument near is the twin's own name.
func (s *survey) findByTag(ctx context.Context, near string, described *container.Description, tags ...string) (best base, _ error) {
	for _, tag := range tags {
		for _, source := range s.sources {
			if tag == "" {
				continue
			}
			name, image, err := source.findTag(ctx, tag, near)
			if err != nil {
				return base{}, err
			} else if image == nil || s.isSameTwin(ctx, source, near, *image) {
				continue
			}
			found := base{source: source, name: name, image: image}
			if image.ID() == described.Base {
				return found, nil
			} else if best.image == nil || !best.source.selects(tag, described.Variant) && source.selects(tag, described.Variant) {
				best = found
			}
		}
		if best.image != nil {
			break
		}
	}
	return best, nil
}

// isSameTwin reports whether an image that was found in a source is only the twin
// itself, because that source is the target.
func (s *survey) isSameTwin(ctx context.Context, source *source, twinName string, image store.Image) bool {
	if !source.store.Ref().SameStore(s.target.store.Ref()) && source.repository != s.target {
		return false
	}
	own, _ := s.target.resolve(ctx, twinName) // it has been resolved before
	return own != nil && own.ID() == image.ID()
}

func (s *survey) sourceNames() string {
	var names []string
	for _, source := range s.sources {
		if name := source.store.Ref().String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "the source"
	}
	return strings.Join(names, " or ")
}
