package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// Inject returns the twin of base, which is an image or an index, and writes
// nothing. If base is itself a twin, what was added to it is replaced, and if that
// would change nothing, base is the result.
func (in *Injector) Inject(ctx context.Context, base store.Image) (*Result, error) {
	_, downloads := newDownloads(ctx, base.Source)
	defer downloads.close()
	return in.withBaseName(ctx, base).inject(ctx, base, scanSource{Source: downloads.spare, downloads: downloads}, base.Kind, false)
}

// inject makes a twin in a form that the destination's kind of store accepts. If the
// base is already the wanted twin, it is returned unchanged, unless the force argument
// is true.
func (in *Injector) inject(
	ctx context.Context, base store.Image, scanned scanSource, target store.Kind, force bool,
) (*Result, error) {
	if in.opts.RecordBaseName && in.baseName(base) == "" {
		return nil, ErrNoBaseName
	}
	in.startFetch(context.WithoutCancel(ctx))
	l := &loader{pool: in.pool, image: base, skip: in.needsNoReading}
	root, err := l.load(ctx)
	if err != nil {
		return nil, err
	}
	r := &renderer{in: in, base: base, target: target, overlay: &store.Overlay{Base: base.Source}, documents: &l.fetched}
	r.warn(in.forgetEditedTwin(ctx, base, root)...)
	// A source that is already the wanted twin can be returned unchanged, unless it is
	// defective or must be converted for the destination. A twin that is only converted
	// keeps its config.
	mayPassThrough := !force && knownDefect(root) == "" && !contradictsLabels(root) && (base.Kind == store.Registry || !r.mustAdapt(root))
	if mayPassThrough && in.hasRecipe(root, base) && !in.looksBroken(ctx, root) {
		l.remember()
		return r.result(root.desc, root), nil
	}

	if in.opts.Format == OCI || r.mustRetype() {
		if err := retype(root); err != nil {
			return nil, err
		}
	}
	r.warn(in.lostSettings(root)...)
	if err := in.settle(root); err != nil {
		return nil, err
	}
	images := root.all(roleImage)
	// Download and verify every executable first. Scanning a layer may also upload it, and
	// nothing should be uploaded if a checksum is wrong.
	err = in.forSupported(ctx, images, in.obtainExecutables)
	if err == nil {
		scanned.downloads.expect(in.rereadLimit(images))
		err = in.forSupported(ctx, images, func(ctx context.Context, n *node) error {
			if slices.ContainsFunc(n.executables(), isDynamic) {
				return in.buildLayers(ctx, n, scanned.withoutUploads()) // upload nothing yet, because a missing library may rule the platform out
			}
			return in.buildLayers(ctx, n, scanned)
		})
	}
	if err != nil {
		return nil, err
	}
	if mayPassThrough && in.upgradeChangesNothing(root) {
		l.remember()
		return r.result(root.desc, root), nil
	}
	r.in = in.forRecipe(root)
	result, err := r.render(ctx, root)
	if err == nil {
		l.remember()
	}
	return result, err
}

// CanPatch predicts from a base's manifests and configs whether Prepare would fail,
// for example with ErrNotImage or ErrUnsupported. It reads no layer and needs no rtk.
func (in *Injector) CanPatch(ctx context.Context, base store.Image) error {
	root, err := in.pool.read(ctx, base, in.needsNoReading)
	if err != nil {
		return err
	}
	return in.settle(root)
}

// settle does the checks that need only manifests and configs. It marks the images
// whose platform is unselected or unsupported, and computes the environment of the
// others. It fails if a required platform cannot get rtk, or if none can.
func (in *Injector) settle(root *node) error {
	for _, n := range root.all(roleImage) {
		if in.settledByPlatform(n) {
			continue
		}
		var err error
		if n.env, _, err = in.environment(n); err != nil {
			return fmt.Errorf("%s: %w", n.platform, err)
		}
	}
	return cmp.Or(in.checkSelection(root), in.checkSupported(root.all(roleImage)))
}

// needsNoReading reports whether an entry of an index need not be downloaded,
// because it will be left out or passed through unchanged.
func (in *Injector) needsNoReading(n *node) bool {
	keptIsConverted := in.keepingPlatforms().opts.Unsupported == Keep && in.opts.Format == OCI
	return in.settledByPlatform(n) && (n.role == roleUnselected || !keptIsConverted)
}

// settledByPlatform reports whether an image gets no rtk because of its platform
// alone. If so, it marks the node as unselected or as unsupported.
func (in *Injector) settledByPlatform(n *node) bool {
	p := n.platform
	switch {
	case n.config == nil && (!n.desc.MediaType.IsImage() || p.Architecture == "" || p.Architecture == "unknown"):
		return false // the entry may be an artifact or an index, so it must be read
	case !in.selects(p):
		n.role = roleUnselected
	case p.OS == "" || p.OS == "linux" && p.Architecture == "":
		n.unsupported = errors.New("it states no platform: its config needs both os and architecture")
	case p.OS != "linux":
		n.unsupported = errors.New("rtk is added only to Linux images")
	case len(in.rtk.Digests(p.Architecture)) == 0:
		_, n.unsupported = in.rtk.Binary(context.Background(), p.Architecture) // there is no build, so this only returns the error that says so
	default:
		n.unsupported = cmp.Or(n.unsupported, in.extras.CheckArch(p.Architecture))
		return n.unsupported != nil
	}
	return true
}

// forSupported runs a step in parallel for each image that can still get rtk, and
// marks those that turn out to be unsupported. It fails if a required platform is
// among them, or if no image is left.
func (in *Injector) forSupported(ctx context.Context, images []*node, step func(context.Context, *node) error) error {
	const parallel = 4 // limits memory, because each scan has its own buffers
	err := flight.Each(ctx, images, parallel, func(ctx context.Context, n *node) error {
		if n.unsupported != nil {
			return nil
		}
		err := step(ctx, n)
		_, isRefusal := errors.AsType[*CheckError](err)
		if !isRefusal && (errors.Is(err, verify.ErrNoBuild) || errors.Is(err, layer.ErrCannotRun)) {
			n.unsupported = err
		} else if err != nil {
			return fmt.Errorf("%s: %w", n.platform, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return in.checkSupported(images)
}

// platformsOf lists the platforms of images, each once.
func platformsOf(images []*node) []v1.Platform {
	var platforms []v1.Platform
	for _, n := range images {
		if !slices.ContainsFunc(platforms, n.platform.Equals) {
			platforms = append(platforms, n.platform)
		}
	}
	return platforms
}
