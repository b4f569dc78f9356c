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

// maxListings bounds the chase after tags that others keep adding.
const maxListings = 4

// usage is what the tags of a destination need, other than its orphans.
type usage struct {
	run     *run
	store   store.Store
	orphans map[v1.Hash][]string
	planned map[string]bool // the tags that a dry run would have moved

	users  sync.Map // each digest that is needed, to a tag that needs it
	walked sync.Map // the indexes whose entries are among them
}

func (u *usage) add(digest v1.Hash, tag string) { u.users.LoadOrStore(digest, tag) }

// userOf returns a tag that needs digest, or "".
func (u *usage) userOf(digest v1.Hash) string {
	user, _ := u.users.Load(digest)
	tag, _ := user.(string)
	return tag
}

// look adds what the tags name now, and every entry under that.
func (u *usage) look(ctx context.Context, tags []string) error {
	return all(ctx, u.run, tags, func(ctx context.Context, tag string) error {
		if u.planned[tag] {
			return nil
		}
		image, err := u.store.Resolve(ctx, tag)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil // a tag of nothing
		case err != nil:
			return err
		case slices.Contains(u.orphans[image.Descriptor.Digest], tag):
			return nil
		}
		return walkManifests(ctx, image, func(digest v1.Hash) bool {
			u.add(digest, tag)
			_, walked := u.walked.LoadOrStore(digest, true)
			return !walked
		})
	})
}

// walkManifests visits image and every manifest under it, one at a time. visit
// says whether to go below a manifest.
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

// lookAgain adds what other jobs have tagged meanwhile. It looks at every tag,
// and then at new ones until a listing has none.
func (u *usage) lookAgain(ctx context.Context) error {
	seen := map[string]bool{}
	for range maxListings {
		tags, err := u.store.Names(ctx)
		if err != nil {
			return err
		}
		tags = slices.DeleteFunc(tags, func(tag string) bool { return seen[tag] })
		if len(tags) == 0 {
			return nil
		} else if err := u.look(ctx, tags); err != nil {
			return err
		}
		for _, tag := range tags {
			seen[tag] = true
		}
	}
	return fmt.Errorf("%s keeps gaining tags; prune while nothing else writes to it", u.store.Ref())
}
