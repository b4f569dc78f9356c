package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// survey holds the state of the search for twins in one repository, layout or archive.
type survey struct {
	*run
	target  *repository
	sources []*source

	descriptions flight.Group[v1.Hash, *container.Description]
	bases        sync.Map    // the digests that the twins with an -rtk suffix record as their bases
	hasOnlyTwins func() bool // reports whether every image in the target has our labels
}

// survey finds and reports the twins in one target. It returns an error only if the whole
// target cannot be read, and reports the failures of single tags itself.
func (r *run) survey(ctx context.Context, target Target) error {
	ctx, cancel := context.WithCancel(ctx)
	var prefetching sync.WaitGroup
	defer prefetching.Wait()
	defer cancel()

	opened, err := r.open(ctx, target.Ref, true)
	if target.Configured && errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	s := &survey{run: r, target: r.newRepository(ctx, opened, nil, target.Configured)}
	s.descriptions.Remember = math.MaxInt
	s.hasOnlyTwins = sync.OnceValue(func() bool { return !s.mayHavePlainImage(ctx) })
	if s.sources, err = s.openSources(ctx, target); err != nil {
		return err
	}
	// A list of images names the bases, so they are looked up while the target is listed.
	for _, source := range s.sources {
		if tags := source.listedTags(); len(tags) > 0 {
			prefetching.Go(func() { each(r, tags, func(tag string) { _, _ = source.resolve(ctx, tag) }) })
		}
	}
	names, err := s.selectNames(ctx, target.Ref)
	if err != nil {
		return err
	}
	r.advance(0, len(names))

	// The tags that look like twins go first. Their labels tell which of the other
	// tags are bases, and those need not be downloaded.
	likely := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !hasTwinSuffix(name) })
	for _, batch := range [][]string{likely, slices.DeleteFunc(slices.Clone(names), hasTwinSuffix)} {
		each(r, batch, func(name string) {
			r.fail(ctx, s.target.ref(name), s.examine(ctx, name))
			r.advance(1, 0)
		})
	}
	return nil
}

func hasTwinSuffix(name string) bool {
	_, version := twintag.Split(tagOf(name), "")
	return version != ""
}

// selectNames returns the names to examine: the one image that the reference names, or else
// every image in the target.
func (s *survey) selectNames(ctx context.Context, ref store.Ref) ([]string, error) {
	if ref.Name == "" && ref.Digest == (v1.Hash{}) {
		return s.target.names()
	}
	name := ref.Name
	if ref.Digest != (v1.Hash{}) {
		// Prefer the tag to the digest, as long as it still points there, because the base's tag
		// is worked out from it.
		if tagged, _ := s.target.resolve(ctx, cmp.Or(name, ref.Digest.String())); name == "" || tagged == nil || tagged.ID() != ref.Digest {
			name = ref.Digest.String()
		}
	} else if !isImageName(name) {
		return nil, errors.New("that tag holds an attachment or a record of rtk-inject's, and no image")
	}
	image, err := s.target.resolve(ctx, name)
	if err == nil && image == nil && tagOf(name) == name {
		name, image, err = s.target.findTag(ctx, name, "") // in an archive, the name may include a repository
	}
	if err == nil && image == nil {
		err = fmt.Errorf("%s: %w", ref, store.ErrNotFound)
	}
	return []string{name}, err
}

// describe reads an image's labels. It returns nil if the image has none of ours.
func (s *survey) describe(ctx context.Context, image store.Image) (*container.Description, error) {
	return s.descriptions.Do(ctx, image.Descriptor.Digest, func() (*container.Description, error) {
		return limited(ctx, s.run, func() (*container.Description, error) { return s.pool.Describe(ctx, image) })
	})
}

// mayHavePlainImage reports whether some image in the target lacks our labels, or cannot be read.
func (s *survey) mayHavePlainImage(ctx context.Context) bool {
	names, err := s.target.names()
	return err != nil || slices.ContainsFunc(names, func(name string) bool {
		image, _ := s.target.resolve(ctx, name)
		if image == nil {
			return true
		}
		described, _ := s.describe(ctx, *image)
		return described == nil
	})
}

// examine looks up one name in the target and, if its image is a twin, reports that twin's
// state.
func (s *survey) examine(ctx context.Context, name string) error {
	if base, version := twintag.Split(tagOf(name), ""); version != "" && len(s.sources) == 1 {
		// The tag without its -rtk suffix is nearly always the base, so it is looked up at the
		// same time as the twin.
		var guess sync.WaitGroup
		defer guess.Wait()
		guess.Go(func() { _, _, _ = s.sources[0].findTag(ctx, base, name) })
	}
	image, err := s.target.resolve(ctx, name)
	if err != nil || image == nil { // a tag may be deleted after it was listed
		return err
	} else if _, isBase := s.bases.Load(image.ID()); isBase && !hasTwinSuffix(name) {
		return nil
	}
	described, err := s.describe(ctx, *image)
	if errors.Is(err, twin.ErrDamaged) {
		damaged := Twin{Ref: s.target.ref(name), Digest: image.Descriptor.Digest, State: Edited, Reason: err.Error()}
		s.report(func() { s.Found(damaged) })
		return nil
	} else if err != nil || described == nil {
		return err
	}
	return s.judge(ctx, name, *image, described)
}

// judge finds the base of an image that has our labels, and reports the image's state.
func (s *survey) judge(ctx context.Context, name string, image store.Image, described *container.Description) error {
	twin := Twin{Description: *described, Ref: s.target.ref(name), Digest: image.Descriptor.Digest}
	if hasTwinSuffix(name) {
		s.bases.Store(twin.Base, true)
	}
	found, err := s.findBase(ctx, name, image, described)
	if err != nil {
		return err
	}
	switch {
	case twin.Base != v1.Hash{}:
		if err := s.compare(ctx, &twin, image, found); err != nil {
			return err
		}
	case !s.wasTwin(ctx, name, described, found):
		s.report(func() { s.BuiltOnTwin(twin.Ref) })
		return nil
	case twin.Extended:
		twin.State, twin.Reason = Edited, "its layers or its history were changed"
	default:
		twin.State, twin.Reason = Edited, "its images were not made from one base"
	}
	if found.image != nil {
		twin.BaseRef, twin.Rule = found.source.ref(found.name), found.source.rule
		twin.Selected = (twin.State == Stale || twin.State == Edited) && found.source.selects(tagOf(found.name), twin.Variant)
	}
	s.report(func() { s.Found(twin) })
	return nil
}

// compare compares a twin with the base that was found for it, and sets the twin's State and
// Reason.
func (s *survey) compare(ctx context.Context, twin *Twin, image store.Image, found base) error {
	against, err := s.referenceImage(ctx, image, twin.Base, found)
	if err != nil {
		return err
	}
	// Docker Hub counts each download of a manifest against a low rate limit, so the manifests
	// of a base there are read only from the cache.
	spare := found.image != nil && strings.HasPrefix(found.source.store.Ref().Location, "docker.io/")
	drift, err := limited(ctx, s.run, func() (container.Drift, error) {
		return s.pool.Compare(ctx, against, image, container.CompareOptions{CachedBaseOnly: spare})
	})
	switch {
	case drift.Edited != "":
		twin.State, twin.Reason = Edited, drift.Edited
	case found.image == nil:
		twin.State, twin.Reason = Orphaned, found.missing
	case drift != container.Drift{}:
		twin.State, twin.Reason = Stale, drift.String()
	default:
		twin.State = Current
	}
	return err
}

// referenceImage returns the image to compare a twin with, which is the zero Image if there is none.
func (s *survey) referenceImage(ctx context.Context, twin store.Image, recorded v1.Hash, found base) (store.Image, error) {
	if found.image == nil {
		// A base outlives its tag for a while, and can still show whether the twin was edited.
		for _, source := range s.sources {
			if untagged, _ := source.resolve(ctx, recorded.String()); untagged != nil {
				return *untagged, nil
			}
		}
		return store.Image{}, nil
	}
	against := *found.image
	if twin.Descriptor.MediaType.IsIndex() || !against.Descriptor.MediaType.IsIndex() {
		return against, nil
	}
	// The twin is one platform of an index, as in a docker-archive. Its base is that index's entry.
	index, err := limited(ctx, s.run, func() (*oci.Manifest, error) {
		return oci.ReadManifest(ctx, against.Source.Manifest, against.Descriptor)
	})
	if err != nil {
		return against, err
	}
	for _, entry := range index.Manifests {
		if entry.Digest == recorded {
			against.Descriptor = oci.Bare(entry)
		}
	}
	return against, nil
}

// wasTwin reports whether an image that has our labels, but is not a valid twin, is a twin
// that someone has edited. It could also be an application that was built FROM a twin, and the
// content looks the same in both cases. So it counts as an edited twin only if it has a tag
// that rtk-inject would have given to one.
func (s *survey) wasTwin(ctx context.Context, name string, described *container.Description, found base) bool {
	if _, derived := twintag.Cut(tagOf(name), described.Variant, described.Version); derived {
		return true
	} else if found.image == nil || tagOf(found.name) != tagOf(name) {
		return false
	}
	// The source has the same tag. If that image has our labels too, this is a copy of it.
	original, err := s.describe(ctx, *found.image)
	return err == nil && original == nil
}
