package container

import (
	"context"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/ggcr"
)

// AddToImage returns the twin of a go-containerregistry image, and writes no image
// anywhere. The twin has the digest that [Add] gives it.
//
// The twin's lower layers are the base's own values, so they are read only when
// asked for, and remote.Write can mount them. A layer that is not in the cache is
// read once, to scan it.
//
// To see the warnings, set opts.Check, which is given the [Result]. The options
// about a destination (Tags, NoClobber and Provenance) are an ErrInvalid here.
func AddToImage(ctx context.Context, base v1.Image, opts AddOptions) (v1.Image, error) {
	source, err := ggcr.NewSource(base)
	if err != nil {
		return nil, err
	}
	twin, err := addToValue(ctx, source, opts)
	if err != nil {
		return nil, err
	}
	return source.Image(twin.Source, twin.Descriptor)
}

// AddToIndex is [AddToImage] for an index. Each of its platforms gets rtk, as the
// options allow.
func AddToIndex(ctx context.Context, base v1.ImageIndex, opts AddOptions) (v1.ImageIndex, error) {
	source, err := ggcr.NewSource(base)
	if err != nil {
		return nil, err
	}
	twin, err := addToValue(ctx, source, opts)
	if err != nil {
		return nil, err
	}
	return source.Index(twin.Source, twin.Descriptor)
}

// addToValue makes and checks the twin of a go-containerregistry image or index, as
// Add does, but writes it nowhere.
func addToValue(ctx context.Context, source *ggcr.Source, opts AddOptions) (store.Image, error) {
	if len(opts.Tags) > 0 || opts.NoClobber || opts.Provenance {
		return store.Image{}, invalidf("Tags, NoClobber and Provenance need a destination; use Add")
	} else if err := opts.complete(); err != nil {
		return store.Image{}, err
	}
	defer cache.Choose(&opts.CacheDir, opts.NoCache)()
	client, err := connect(opts.Store, &opts.RTK, opts.CacheDir)
	if err != nil {
		return store.Image{}, err
	}
	pool := NewPool(PoolOptions{Client: client, CacheDir: opts.CacheDir, ReadOnly: opts.DryRun})
	injector, err := pool.Injector(ctx, opts.RTK, opts.Options, opts.CacheRef)
	if err != nil {
		return store.Image{}, err
	}
	// Treat the image as if it came from an OCI layout: its manifests are read directly,
	// and an index may list images that are missing.
	base := store.Image{Descriptor: source.Root, Source: source, Kind: store.Layout}
	if injector, err = injector.upgrading(ctx, base); err != nil {
		return store.Image{}, err
	}
	twin, err := injector.Inject(ctx, base)
	if err != nil {
		return store.Image{}, err
	}
	twin.warn(pool.SaveScans(ctx)...)
	if digest := twin.Image.Descriptor.Digest; !(Job{ExpectDigest: opts.ExpectDigest}).expects(digest) {
		return store.Image{}, fmt.Errorf("%w: got %s, want %s", ErrUnexpectedDigest, digest, opts.ExpectDigest)
	}
	return twin.Image, opts.check(ctx, injector, twin)
}
