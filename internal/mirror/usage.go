package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// maxListings limits how often refresh lists a repository to which others keep adding tags.
const maxListings = 4

// usage records which manifests the tags of a destination refer to, directly or through an
// index. Those manifests must not be deleted.
type usage struct {
	run     *run
	store   store.Store
	ignored func(digest v1.Hash, tag string) bool // reports a tag that is about to be deleted
	planned map[string]bool                       // the tags that a dry run would have moved

	users  sync.Map // maps each needed digest to one tag that needs it
	walked sync.Map // the manifests already visited, so that an index with several tags is read once
}

func (u *usage) add(digest v1.Hash, tag string) { u.users.LoadOrStore(digest, tag) }

// userOf returns a tag that needs digest, or "".
func (u *usage) userOf(digest v1.Hash) string {
	user, _ := u.users.Load(digest)
	tag, _ := user.(string)
	return tag
}

// addTags adds the manifests that the tags point at now, and the entries of each index among them.
func (u *usage) addTags(ctx context.Context, tags []string) error {
	return forAll(ctx, u.run, tags, func(ctx context.Context, tag string) error {
		if u.planned[tag] {
			return nil
		}
		image, err := u.store.Resolve(ctx, tag)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil // it was deleted after the listing
		case err != nil:
			return err
		case u.ignored(image.Descriptor.Digest, tag):
			return nil
		}
		return walkManifests(ctx, image, func(digest v1.Hash) bool {
			u.add(digest, tag)
			_, walked := u.walked.LoadOrStore(digest, true)
			return !walked
		})
	})
}

// walkManifests calls visit for an image or index and for every manifest under it,
// one at a time. If visit returns false, that manifest's entries are skipped.
func walkManifests(ctx context.Context, image store.Image, visit func(v1.Hash) bool) error {
	_, err := oci.Walk(ctx, image.Descriptor, func(ctx context.Context, at oci.Step[any]) (any, error) {
		if !visit(at.Desc.Digest) || at.Desc.MediaType.IsImage() {
			return nil, nil
		}
		index, err := oci.ReadManifest(ctx, image.Source.Manifest, at.Desc)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", image.Name, err)
		}
		return at.Descend(ctx, index.Manifests, 1)
	})
	return err
}

// refresh adds the manifests that other jobs have tagged since the last look. It resolves
// every tag, and then lists the repository again until no new tag appears.
func (u *usage) refresh(ctx context.Context) error {
	seen := map[string]bool{}
	for range maxListings {
		tags, err := u.store.Names(ctx)
		if err != nil {
			return err
		}
		tags = slices.DeleteFunc(tags, func(tag string) bool { return seen[tag] })
		if len(tags) == 0 {
			return nil
		} else if err := u.addTags(ctx, tags); err != nil {
			return err
		}
		for _, tag := range tags {
			seen[tag] = true
		}
	}
	return fmt.Errorf("%s keeps gaining tags; run again while nothing else writes to it", u.store.Ref())
}
