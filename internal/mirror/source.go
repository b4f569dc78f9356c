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
)

// source is the state of one Rule during a run. It holds the rule's open source repository and
// the tags that were listed there.
type source struct {
	Rule
	index        int // the rule's position among those given to Run
	injector     *container.Injector
	dry          bool // nothing is written
	store        store.Store
	written      <-chan struct{} // if an earlier rule writes to the source, this is closed when it has finished
	storeID      storeID
	inPlace      bool   // the source is also the destination
	recordedName string // identifies the source in the record of --prune
	listing      []string
	cutShort     error // says why the listing may lack tags, or is nil
	// names maps each tag to its name in the store, which in a layout or archive
	// may be REPOSITORY:TAG. It is nil if the listing failed.
	names map[string]string
}

// list returns the names in the store. For a list of images, it returns the listed
// tags instead, and their twins if those are to be copied.
func (s *source) list(ctx context.Context) ([]string, error) {
	if s.Images == nil {
		return s.store.Names(ctx)
	}
	tags := slices.Collect(maps.Keys(s.Images))
	for tag, pin := range s.Images {
		twinTag := s.suffixed(tag, s.RTKVersion)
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

// ref returns the full reference for one of the source's tags, as the user would write it.
func (s *source) ref(name string) store.Ref {
	ref := s.Source
	ref.Name, ref.Digest = name, s.Images[name]
	if name == digestTag(ref.Digest) {
		ref.Name = ""
	}
	return ref
}

// resolve looks a tag up in the source. If a list of images pins that tag to a digest, it
// looks up the digest instead.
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

// copiesTwin reports whether --copy-twins applies, and the source has the given twin's tag.
func (s *source) copiesTwin(tag string) bool {
	return s.CopyTwins && !s.inPlace && s.names[tag] != ""
}

// copiesBase reports whether --copy-base applies, and the source has the tag.
func (s *source) copiesBase(tag string) bool {
	return s.CopyBase && !s.inPlace && s.names[tag] != ""
}
