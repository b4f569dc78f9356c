package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// ErrEdited means that [Remove] refused a twin, because another tool had changed it.
var ErrEdited = errors.New("the twin was edited after it was made")

// RemoveOptions configure [Remove].
type RemoveOptions struct {
	// Store says how registries are reached, and with which logins.
	Store store.Options
	// DryRun writes nothing, and NoClobber never moves a name away from another image.
	DryRun, NoClobber bool
	// Force replaces another image at a name that Remove chose. It also accepts a
	// twin that was edited, whose edits then stay in the result.
	Force bool
}

// Removed describes the image that [Remove] wrote.
type Removed struct {
	// Reference is the image's full name in its store, and Digest is its digest.
	Reference string
	Digest    v1.Hash
	Status    Status
	// Base is the digest that the twin records for its base. It is zero for an index
	// that someone else has assembled from twins.
	Base v1.Hash
	// Exact reports whether the image is that base, byte for byte.
	Exact bool
	// Notices say what could not be restored.
	Notices []error
}

// Remove writes the base of the twin src to dst, as `rtk-inject remove` does. It
// copies the base if either store still has it, and otherwise rebuilds it from the
// twin. It needs no rtk, and leaves the twin in place.
//
// If dst has no tag, the image gets its base's: the twin's tag without the suffix
// that [Add] gave it. Another image under that tag is kept, with [ErrExists].
func Remove(ctx context.Context, src, dst string, opts RemoveOptions) (*Removed, error) {
	srcRef, srcErr := parseRef(src)
	dstRef, dstErr := parseRef(dst)
	if err := cmp.Or(srcErr, dstErr); err != nil {
		return nil, err
	} else if dstRef.Digest != (v1.Hash{}) {
		return nil, invalidf("DST cannot have a digest, because the twin decides it")
	}
	if opts.DryRun {
		ctx = registry.ReadOnly(ctx)
	}
	opts.Store.Overwrite = opts.Force && !opts.NoClobber
	client, err := store.NewClient(opts.Store)
	if err != nil {
		return nil, err
	}
	from, err := client.Select(ctx, srcRef)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := client.Destination(ctx, dstRef, from.Ref().Kind)
	if err != nil {
		return nil, err
	}
	defer to.Close()

	// The pool has no cache, so the result depends only on what the stores hold.
	r := &restorer{pool: NewPool(PoolOptions{Client: client}), stores: []store.Store{from.Store, to}, target: to.Ref().Kind, keepEdits: opts.Force}
	image, root, err := r.selectTwin(ctx, from)
	if err != nil {
		return nil, err
	}
	name, isDerived, err := restoredName(image, describeTree(root), to.Ref(), dstRef.Name)
	if err != nil {
		return nil, err
	}

	job := Job{To: store.NewWriter(to), DryRun: opts.DryRun, NoClobber: opts.NoClobber || isDerived && !opts.Force}
	err = job.LookUp(ctx, func(ctx context.Context) (store.Image, error) { return r.restore(ctx, image, root) }, name)
	if err != nil {
		return nil, err
	}
	job.Force = r.damaged // upload the missing parts even if the name already points at the base
	result, err := job.Copy(ctx)
	if err == nil {
		err = job.Commit(ctx)
	}
	if err != nil {
		return nil, err
	}
	result.warn(r.notices...)
	if repository, _ := oci.SplitName(name); repository == "" && to.Ref().Kind == store.DockerArchive {
		result.warn(errNoRepository)
	}
	return &Removed{
		Reference: reference(to.Ref(), name), Digest: job.Base.Descriptor.Digest, Status: result.Status,
		Base: recordedBase(root), Exact: r.exact, Notices: result.Notices,
	}, nil
}

// selectTwin returns the one twin among the selected images, with its manifests.
// A layout or an archive often holds the base beside it.
func (r *restorer) selectTwin(ctx context.Context, from *store.Selection) (twin store.Image, tree *node, err error) {
	notTwin := "it is not a twin, because rtk-inject did not add rtk to it"
	for _, selected := range from.Images {
		image, err := selected.Resolve(ctx)
		if err != nil {
			return twin, nil, err
		}
		root, err := r.pool.read(ctx, image, nil)
		if errors.Is(err, ErrNotImage) && len(from.Images) > 1 {
			continue
		} else if err != nil {
			return twin, nil, err
		}
		switch found := describeTree(root); {
		case found == nil:
		case found.Extended:
			notTwin = "it is not a twin but was built on one, so rtk lies under its own layers; build it again on the base"
		case tree == nil:
			twin, tree = image, root
		case image.ID() != twin.ID():
			return twin, nil, from.Ambiguous("one twin is needed")
		}
	}
	switch {
	case tree == nil:
		return twin, nil, fmt.Errorf("%s: %s", from.Ref(), notTwin)
	case slices.ContainsFunc(patchedImages(tree), func(n *node) bool { return isScratch(n.record.Base.String()) }):
		return twin, nil, fmt.Errorf("%s was made from %s, so there is no base to give back", from.Ref(), Scratch)
	}
	return twin, tree, nil
}

// restoredName returns the name under which Remove writes the restored base. If the
// caller's destination has no tag, the tag is the twin's without its rtk suffix, and
// isDerived is true.
func restoredName(twin store.Image, labels *Description, dst store.Ref, given string) (name string, isDerived bool, err error) {
	givenRepository, givenTag := oci.SplitName(given)
	if dst.Kind == store.DockerArchive && givenRepository == "" {
		givenRepository, givenTag = givenTag, "" // in that format, a single word is a repository
	}
	if givenTag != "" {
		return given, false, nil
	}
	repository, tag := oci.SplitName(labels.withoutSuffix(twin.Name))
	switch {
	case tag == "" && (dst.Kind == store.Registry || givenRepository != ""):
		return "", false, invalidf("TWIN has no tag to name its base by; give DST a tag")
	case dst.Kind == store.DockerArchive:
		return qualify(tag, cmp.Or(givenRepository, repository)), true, nil
	}
	return tag, true, nil
}
