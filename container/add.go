package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/verify"
)

// AddOptions configure [Add]. The zero value does what `rtk-inject add` does
// with no flags.
type AddOptions struct {
	// Options decide what the twin holds. Here, a zero Created means $SOURCE_DATE_EPOCH.
	Options
	// RTK says which rtk to add. It is downloaded with the settings of Store and
	// CacheDir, unless it has its own Client or CacheDir.
	RTK verify.Options
	// Store says how registries are reached, and with which logins.
	Store store.Options
	// CacheDir is the folder that keeps downloads, manifests and scans between runs. If it
	// is empty, the same folder is used as by the rtk-inject command.
	CacheDir string
	// NoCache keeps nothing on disk.
	NoCache bool
	// CacheRef names a registry repository, as REPO[:TAG], in which the results of
	// scanning layers are shared with other machines. If it cannot be used, Add still
	// succeeds and reports that in Result.Notices.
	CacheRef string
	// Tags are further tags for the twin.
	Tags []string
	// Check, if set, is called with each twin before it is written, and also with a twin
	// that the destination already has. If it returns an error, the twin is not written
	// and Add fails.
	Check func(context.Context, *Result) error
	// Verify writes a twin only if it passes [Injector.Verify].
	Verify bool
	// Provenance asks for a SLSA description of how the twin was made, which is returned
	// in Result.Provenance.
	Provenance bool

	// DryRun computes the twin, and writes nothing.
	DryRun bool
	// NoClobber makes Add fail with ErrExists if a destination name already points at a
	// different image.
	NoClobber bool
	// Force rebuilds the twin even if the destination has it. It also overwrites an image
	// or file that would otherwise make Add fail with ErrNotTwin or store.ErrOccupied.
	Force bool
	// ExpectDigest, if set, refuses a twin with any other digest, with ErrUnexpectedDigest.
	ExpectDigest v1.Hash
}

// Add writes the twin of the image src to dst, as `rtk-inject add` does.
//
// Both are in a form that [store.ParseRef] reads, and src may be [Scratch]. An
// empty dst is src with "-rtk" and the version after its tag or, for an archive,
// a file beside it.
//
// If src is itself a twin, its rtk is replaced. The variables, labels and extras that
// were added to it are carried over, except that each of these three kinds gives way
// to any that the options set.
//
// There is one result for each image of src, because a layout or an archive may
// have several. If Add fails, it also returns the twins that it had written by then.
func Add(ctx context.Context, src, dst string, opts AddOptions) ([]Result, error) {
	srcRef, dstRef, err := opts.parse(src, dst)
	if err != nil {
		return nil, err
	}
	if opts.DryRun {
		ctx = registry.ReadOnly(ctx)
	}
	defer cache.Choose(&opts.CacheDir, opts.NoCache)()
	opts.Store.Overwrite = opts.Force && !opts.NoClobber
	client, err := connect(opts.Store, &opts.RTK, opts.CacheDir)
	if err != nil {
		return nil, err
	}
	bases, err := selectImages(ctx, client, src, srcRef)
	if err != nil {
		return nil, err
	}
	defer bases.Close()

	if dst == "" {
		if dstRef, err = defaultDestination(bases.Ref(), opts.Variant, opts.RTK.Version); err != nil {
			return nil, err
		}
	}
	to, err := client.Destination(ctx, dstRef, bases.Ref().Kind)
	if opts.NoClobber && errors.Is(err, store.ErrOccupied) {
		return nil, fmt.Errorf("the destination %w: %w", ErrExists, err)
	} else if err != nil {
		return nil, err
	}
	defer to.Close()

	a := &adder{AddOptions: opts, from: bases, to: store.NewWriter(to)}
	a.pool = NewPool(PoolOptions{Client: client, CacheDir: opts.CacheDir, ReadOnly: opts.DryRun})
	names := naming{
		src: bases, pool: a.pool, dst: to.Ref(), isDefault: dst == "", tags: opts.Tags, version: opts.RTK.Version, variant: opts.Variant,
	}
	names.dst.Name = dstRef.Name
	if a.twins, err = names.all(ctx); err != nil {
		return nil, err
	}
	results, err := a.addAll(ctx)
	if err != nil && dstRef.Kind != store.Registry {
		return nil, err // nothing was committed to the layout or archive
	}
	return results, err
}

// parse reads both names, fills in the default options, and refuses what is
// wrong before any work is done.
func (o *AddOptions) parse(src, dst string) (srcRef, dstRef store.Ref, err error) {
	if srcRef, err = parseRef(src); err == nil && dst != "" {
		dstRef, err = parseRef(dst)
	}
	switch {
	case err != nil:
	case dstRef.Digest != (v1.Hash{}):
		err = ErrDigestInDestination
	case src == Scratch && dstRef.Name == "":
		err = invalidf("%s has no name to derive the twin's from; name a DST with a tag", Scratch)
	case src == Scratch && o.Unsupported == Keep:
		err = invalidf("%s has nothing to keep for a platform that gets no rtk", Scratch)
	default:
		err = o.complete()
	}
	return srcRef, dstRef, err
}

// complete fills in the default options, and validates them.
func (o *AddOptions) complete() (err error) {
	for _, tag := range o.Tags {
		if !oci.ValidTag(tag) {
			return invalidf("%q is not a valid tag; give a further tag alone, without a repository, such as latest-rtk", tag)
		}
	}
	if o.RTK.Version, err = verify.ParseVersion(o.RTK.Version); err == nil && o.Created.IsZero() {
		o.Created, err = SourceDateEpoch()
	}
	return cmp.Or(err, o.Validate())
}

// selectImages opens the images that ref selects, or the empty base if name is Scratch.
func selectImages(ctx context.Context, client *store.Client, name string, ref store.Ref) (*store.Selection, error) {
	if name != Scratch {
		return client.Select(ctx, ref)
	}
	resolve := func(context.Context) (store.Image, error) { return scratch().Image, nil }
	return &store.Selection{Store: scratch(), Images: []store.Selected{{ID: Scratch, Resolve: resolve}}}, nil
}

func parseRef(s string) (store.Ref, error) {
	ref, err := store.ParseRef(s)
	if err != nil {
		return ref, invalidf("%w", err)
	}
	return ref, nil
}

// connect returns a client for registries. It also sets up rtk's download to use
// that client's connections and the cache.
func connect(opts store.Options, rtk *verify.Options, cacheDir string) (*store.Client, error) {
	client, err := store.NewClient(opts)
	if err != nil {
		return nil, err
	}
	rtk.CacheDir, rtk.Client = cmp.Or(rtk.CacheDir, cacheDir), cmp.Or(rtk.Client, client.HTTP())
	if rtk.Progress == nil {
		rtk.Progress = opts.Progress
	}
	return client, nil
}
