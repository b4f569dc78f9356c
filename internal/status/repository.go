package status

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// repository wraps an open store and caches its answers, so that each name is looked up at
// most once.
type repository struct {
	run   *run
	store store.Store
	// pins has the digest that a list of images gives for a tag, if any.
	pins map[string]v1.Hash

	// names returns the names of the images, without attachments and our own records.
	names func() ([]string, error)
	// byTag returns the names that have each tag. An archive may have several.
	byTag func() (map[string][]string, error)
	// byDigest returns the names that each image has. It looks up every name.
	byDigest func() (map[v1.Hash][]string, error)

	images flight.Group[string, *store.Image]
}

// newRepository wraps a store. If the tags from a list of images are given, they are used in
// place of the store's own list of tags.
func (r *run) newRepository(ctx context.Context, s store.Store, listed map[string]v1.Hash, mayBeMissing bool) *repository {
	repo := &repository{run: r, store: s, pins: listed}
	repo.images.Remember = math.MaxInt
	repo.names = sync.OnceValues(func() (names []string, err error) {
		if names = slices.Collect(maps.Keys(listed)); listed == nil {
			names, err = limited(ctx, r, func() ([]string, error) { return s.Names(ctx) })
		}
		if errors.Is(err, store.ErrIncomplete) {
			r.fail(ctx, s.Ref(), err) // the names that did arrive are still examined
			err = nil
		} else if mayBeMissing && errors.Is(err, store.ErrNotFound) {
			err = nil
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !isImageName(name) })
		slices.SortFunc(names, mirror.CompareTags)
		return names, err
	})
	repo.byTag = sync.OnceValues(func() (map[string][]string, error) {
		names, err := repo.names()
		byTag := map[string][]string{}
		for _, name := range names {
			byTag[tagOf(name)] = append(byTag[tagOf(name)], name)
		}
		return byTag, err
	})
	repo.byDigest = sync.OnceValues(func() (map[v1.Hash][]string, error) { return repo.indexDigests(ctx) })
	return repo
}

func isImageName(name string) bool {
	return !twintag.IsReserved(tagOf(name)) && !oci.IsAttachmentTag(tagOf(name))
}

// tagOf returns the tag in a store's name for an image, or "" if that name is a digest.
func tagOf(name string) string {
	if _, err := v1.NewHash(name); err == nil {
		return ""
	}
	_, tag := oci.SplitName(name)
	return tag
}

// ref returns a name in the repository as a user would write it.
func (repo *repository) ref(name string) store.Ref {
	ref := repo.store.Ref()
	if digest, err := v1.NewHash(name); err == nil {
		ref.Digest = digest
	} else {
		ref.Name, ref.Digest = name, repo.pins[name]
	}
	return ref
}

// resolve returns the image that has a name, or nil if there is none.
func (repo *repository) resolve(ctx context.Context, name string) (*store.Image, error) {
	return repo.images.Do(ctx, name, func() (*store.Image, error) {
		id := name
		if pin := repo.pins[name]; pin != (v1.Hash{}) {
			id = pin.String()
		}
		image, err := limited(ctx, repo.run, func() (store.Image, error) { return repo.store.Resolve(ctx, id) })
		switch {
		case err == nil:
			return &image, nil
		case errors.Is(err, store.ErrNotFound):
			return nil, nil
		case errors.Is(err, registry.ErrForbidden):
			// Artifactory answers 403 for a missing tag. The tag is taken to be missing, and not
			// forbidden, if the list of tags lacks it too.
			if byTag, listErr := repo.byTag(); listErr == nil && byTag[name] == nil {
				return nil, nil
			}
		}
		return nil, err
	})
}

// findTag returns the image that has a tag, and its full name. An archive may have that tag in
// several repositories. In that case findTag chooses the repository of the name given as near.
func (repo *repository) findTag(ctx context.Context, tag, near string) (name string, _ *store.Image, _ error) {
	name = tag
	if repo.store.Ref().Kind != store.Registry {
		byTag, err := repo.byTag()
		if err != nil {
			return "", nil, err
		}
		nearRepository, _ := oci.SplitName(near)
		if names := byTag[tag]; len(names) == 1 {
			name = names[0]
		} else if nearRepository != "" {
			name = nearRepository + ":" + tag
		}
	}
	image, err := repo.resolve(ctx, name)
	return name, image, err
}

func (repo *repository) indexDigests(ctx context.Context) (map[v1.Hash][]string, error) {
	names, err := repo.names()
	if err != nil {
		return nil, err
	}
	images, err := flight.Map(ctx, names, repo.run.Jobs, func(ctx context.Context, name string) (*store.Image, error) {
		image, err := repo.resolve(ctx, name)
		if registry.Unreadable(err) {
			return nil, nil // an image that the registry's policy blocks must not fail the whole search
		}
		return image, err
	})
	byDigest := map[v1.Hash][]string{}
	for i, image := range images {
		if image != nil {
			byDigest[image.ID()] = append(byDigest[image.ID()], names[i])
		}
	}
	return byDigest, err
}
