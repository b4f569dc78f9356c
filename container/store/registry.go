package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// repository is a Store in a registry.
type repository struct {
	*registry.Repository
	ref Ref
	*sharedState
}

// sharedState is shared by all the repositories of one Client.
type sharedState struct {
	// recent caches manifests, because Docker Hub counts each GET of one against its pull limit.
	recent flight.Group[manifestIn, []byte]
	// holders records the repository that each blob was uploaded to, so that the
	// other repositories of that registry can mount it from there.
	holders flight.Group[blobOn, *repository]
	spooled spoolShelf
}

// blobOn identifies a blob in a registry.
type blobOn struct {
	host   string
	digest v1.Hash
}

// manifestIn identifies a manifest in a repository.
type manifestIn struct {
	repository *repository
	digest     v1.Hash
}

// remoteOrigin returns the repository that the Source reads the digest from, or
// nil if the content does not come from a registry.
func remoteOrigin(s Source, digest v1.Hash) *repository {
	r, _ := originOf(s, digest).(*repository)
	return r
}

// CheckBlob returns ErrNotFound if the Source lacks the blob. It does not read the content.
func CheckBlob(ctx context.Context, src Source, desc v1.Descriptor) error {
	if r := remoteOrigin(src, desc.Digest); r != nil {
		if _, err := r.BlobSize(ctx, desc.Digest); err == nil {
			return nil
		}
		// The HEAD failed, so try a GET. Some pull-through caches answer a HEAD only for blobs
		// that they have already fetched.
	}
	content, err := src.Blob(ctx, desc)
	if err == nil {
		content.Close()
	}
	return err
}

func (r *repository) Ref() Ref { return r.ref }

func (r *repository) Resolve(ctx context.Context, name string) (Image, error) {
	image := Image{Source: r, Kind: Registry, Name: r.ref.Location + ":" + name}
	subject := image.Name
	if _, err := v1.NewHash(name); err == nil {
		image.Name, subject = "", r.ref.Location+"@"+name
	} else if err := checkTag(name); err != nil {
		return Image{}, fmt.Errorf("invalid tag %q: %w", name, err)
	}
	var err error
	switch image.Descriptor, err = r.Repository.Resolve(ctx, name); {
	case err == nil:
		return image, nil
	case strings.HasPrefix(subject, "localhost/") && ctx.Err() == nil:
		// Podman names the images that it builds localhost/NAME, so the user may mean a local image.
		return Image{}, text.WithLines(fmt.Errorf("look up %s: %w", subject, err),
			"if this is a local image, pipe it instead:", pipeHint("podman", subject))
	case errors.Is(err, ErrNotFound):
		return Image{}, fmt.Errorf("%s: %w in the registry; check the repository and the tag", subject, ErrNotFound)
	}
	return Image{}, fmt.Errorf("look up %s: %w", subject, err)
}

func (r *repository) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	return r.recent.Do(ctx, manifestIn{r, desc.Digest}, func() ([]byte, error) { return r.Repository.Manifest(ctx, desc) })
}

func (r *repository) Names(ctx context.Context) ([]string, error) {
	tags, err := r.Tags(ctx)
	if err != nil {
		err = fmt.Errorf("%s: %w", r.ref.Location, err)
	}
	return tags, err
}

// PutBlob uploads a blob to a registry once. Other repositories that need it mount it.
func (r *repository) PutBlob(ctx context.Context, desc v1.Descriptor, from Source) error {
	origin := remoteOrigin(from, desc.Digest)
	put := func(mountFrom *repository) error {
		if mountFrom == nil {
			return r.Repository.PutBlob(ctx, desc, from.Blob, nil)
		}
		return r.Repository.PutBlob(ctx, desc, from.Blob, mountFrom.Repository)
	}
	if origin != nil && origin.ref.host() == r.ref.host() {
		return put(origin)
	}
	sent := false
	holder, err := r.holders.Do(ctx, blobOn{r.ref.host(), desc.Digest}, func() (*repository, error) {
		sent = true
		return r, put(origin)
	})
	switch {
	case sent || err != nil:
		return err
	case holder.ref == r.ref:
		return put(origin) // the repository may have lost the blob since the upload
	}
	return put(holder)
}

func (r *repository) PutManifest(ctx context.Context, desc v1.Descriptor, raw []byte) error {
	return r.Repository.PutManifest(ctx, desc.Digest.String(), desc, raw)
}

func (r *repository) PutReferrers(ctx context.Context, subject v1.Hash, referrers ...Image) error {
	manifests := make([]registry.Referrer, len(referrers))
	for i, referrer := range referrers {
		raw, err := referrer.Source.Manifest(ctx, referrer.Descriptor)
		if err != nil {
			return err
		}
		manifests[i] = registry.Referrer{Entry: referrer.Descriptor, Manifest: raw}
	}
	return r.Repository.PutReferrers(ctx, subject, manifests...)
}

func (r *repository) Tag(ctx context.Context, image Image, seen Seen, names ...string) error {
	if err := (condition{names, seen, image.Descriptor.Digest}).check(ctx, r.ref, r.Resolve); err != nil {
		return err
	}
	return flight.Each(ctx, names, parallelTransfers, func(ctx context.Context, name string) error {
		if err := r.putTag(ctx, name, image); err != nil {
			return fmt.Errorf("write %s:%s: %w", r.ref, name, err)
		}
		return nil
	})
}

func (r *repository) putTag(ctx context.Context, name string, image Image) error {
	if err := checkTag(name); err != nil {
		return fmt.Errorf("invalid tag %q: %w", name, err)
	}
	raw, err := image.Source.Manifest(ctx, image.Descriptor)
	if err != nil {
		return err
	}
	return r.Repository.PutManifest(ctx, name, image.Descriptor, raw)
}

func (r *repository) Remove(ctx context.Context, digest v1.Hash, names ...string) error {
	if err := pointsAt(digest, names).check(ctx, r.ref, r.Resolve); err != nil {
		return err
	}
	return r.DeleteManifest(ctx, digest, names...)
}

func (*repository) Commit(context.Context) error { return nil }
func (*repository) Close() error                 { return nil }
