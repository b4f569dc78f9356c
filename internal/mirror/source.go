package mirror

import (
	"context"
	"errors"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// source is a rule at work.
type source struct {
	Rule
	index        int
	injector     *container.Injector
	version      string // of rtk
	dry          bool   // nothing is written
	store        store.Store
	place        place
	inPlace      bool
	recordedName string // stands for the source in the record of --prune
	variant      string
	listing      []string
	// names are the store's, by tag. They are nil unless the listing was whole.
	names map[string]string
}

// list returns the names in the store or, for a rule with Images, those tags and
// the twins of them that are to be copied.
func (s *source) list(ctx context.Context) ([]string, error) {
	if s.Images == nil {
		return s.store.Names(ctx)
	}
	tags := slices.Collect(maps.Keys(s.Images))
	for tag, pin := range s.Images {
		twinTag := s.suffixed(tag, s.version)
		if _, listed := s.Images[twinTag]; listed || !s.CopyTwins || pin != (v1.Hash{}) || !oci.ValidTag(twinTag) {
			continue
		}
		if _, err := s.store.Resolve(ctx, twinTag); err == nil {
			tags = append(tags, twinTag)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return tags, nil
}

// ref returns a name of the listing as the user would write it.
func (s *source) ref(name string) store.Ref {
	ref := s.Source
	ref.Name, ref.Digest = name, s.Images[name]
	if name == digestTag(ref.Digest) {
		ref.Name = ""
	}
	return ref
}

// resolve finds a name of the listing: by its digest, if it was listed with one.
func (s *source) resolve(ctx context.Context, name string) (store.Image, error) {
	ref := s.ref(name)
	if ref.Digest == (v1.Hash{}) {
		return s.store.Resolve(ctx, name)
	}
	image, err := s.store.Resolve(ctx, ref.Digest.String())
	if ref.Name != "" {
		image.Name = ref.Location + ":" + ref.Name
	}
	return image, err
}

// withoutOurData returns a listing without the tags of scan caches and records, which are not images.
func (r *run) withoutOurData(in store.Ref, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, tag := oci.SplitName(name)
		return twintag.IsReserved(tag) || r.pool.HoldsScans(in, name)
	})
}

// suffixed returns the tag of this rule's twin of a base, for any version of rtk.
func (s *source) suffixed(base, version string) string { return twintag.Of(base, version) }

// hasTwinSuffix reports whether a tag is named like a twin, of any variant and any version of rtk.
func (s *source) hasTwinSuffix(tag string) bool {
	_, version := twintag.Split(tag, s.version)
	return version != ""
}

// baseOf returns the tag that a twin's tag was made from.
func (s *source) baseOf(tag string) (base string, isTwin bool) {
	base, version := twintag.Split(tag, s.version)
	return base, version != ""
}

// twinTag returns the tag that the twin of tag gets in the destination.
func (s *source) twinTag(tag string) (string, error) {
	if s.SameTag {
		return tag, nil
	}
	return container.TwinTag(tag, s.version)
}

// carries reports whether the source has a twin under this tag, to be copied as it is.
func (s *source) carries(tag string) bool {
	return s.CopyTwins && !s.inPlace && s.names[tag] != ""
}

func (s *source) copiesBase(tag string) bool {
	return s.CopyBase && !s.inPlace && s.names[tag] != ""
}
