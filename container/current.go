package container

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Inspect returns the record of each image under twin that is our own output.
// It reads no layer. For anything else, artifacts included, it returns none.
func (in *Injector) Inspect(ctx context.Context, twin store.Image) ([]Record, error) {
	root, err := in.read(ctx, twin, nil)
	if errors.Is(err, ErrNotImage) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var records []Record
	for _, n := range patchedImages(root) {
		records = append(records, Record(*n.record))
	}
	return records, nil
}

// examineTargets returns the twin of base if a target's labels say that it has
// it already. Otherwise it returns what the targets' twins are about to lose.
func (in *Injector) examineTargets(ctx context.Context, job Job, base store.Image, targets []Target) (_ *Result, lost []error) {
	seen := map[v1.Hash]bool{base.Descriptor.Digest: true} // Inject knows its own output, and the base may be none
	for _, target := range targets {
		if target.Before == nil || seen[target.Digest()] {
			continue
		}
		seen[target.Digest()] = true
		l := &loader{in: in, image: *target.Before}
		root, err := l.load(ctx)
		if err != nil {
			continue // whatever keeps it from being read, the way on is to make it anew
		} else if job.Force || !job.expects(target.Digest()) || !in.isCurrent(root, base) {
			lost = append(lost, in.lostSettings(root)...)
			continue
		}
		l.remember()
		patched := patchedImages(root)
		twin := &Result{Image: l.image, Base: base, Platforms: platformsOf(patched), foundAt: reference(job.To.Ref(), target.Name)}
		twin.Image.Name = cmp.Or(base.Name, twin.Image.Name)
		if job.Frugal && base.Kind == store.Registry {
			base.Source = unasked{base.Source}
		}
		twin.warn(in.lacking(ctx, base, patched)...)
		return twin, nil
	}
	return nil, lost
}

// isCurrent reports whether root is whole, and was made from base by our recipe.
// Of the base it needs only the digest.
func (in *Injector) isCurrent(root *node, base store.Image) bool {
	hasOtherBase := func(n *node) bool { return recordedBase(root, Record(*n.record)) != base.ID() }
	return in.hasRecipe(root, base) && len(root.all(roleAbsent)) == 0 && !slices.ContainsFunc(patchedImages(root), hasOtherBase)
}

// lacksSettings reports whether a twin's config has lost a variable or a label
// that we set. A tool that edits a config leaves our record as it was.
func (in *Injector) lacksSettings(n *node) bool {
	settings := n.config.Config
	for key, want := range in.opts.Labels {
		if got, ok := settings.Labels[key]; !ok || got != want {
			return true
		}
	}
	return !slices.Equal(settings.Env, patchEnv(settings.Env, in.opts.Env, map[string][]string{}))
}

// hasRecipe reports whether root is our own output, by the recipe for base.
func (in *Injector) hasRecipe(root *node, base store.Image) bool {
	if slices.ContainsFunc(patchedImages(root), in.lacksSettings) {
		return false
	}
	ofIndex := in.recipe(base, "")
	if root.role == roleImage {
		// It may also be one platform taken out of a twin index.
		return root.record != nil && in.selects(root.platform) && in.checkSelection(root) == nil &&
			(root.record.Recipe == ofIndex || root.record.Recipe == in.recipe(base, root.platform.Architecture))
	}
	if len(patchedImages(root)) == 0 || len(root.all(roleUnselected)) > 0 {
		return false
	}
	return !slices.ContainsFunc(root.all(roleImage), func(n *node) bool {
		if n.record == nil {
			return in.opts.Unsupported != Keep
		}
		return n.record.Recipe != ofIndex
	})
}

var errLeftOut = errors.New("it could get no working rtk when the twin was made")

// lacking returns a notice for each selected platform of the index base that is
// not among patched, as the run that made the twin did. It reads the index, and
// no image that the index describes. If it cannot, it returns none.
func (in *Injector) lacking(ctx context.Context, base store.Image, patched []*node) (notices []error) {
	if !base.Descriptor.MediaType.IsIndex() {
		return nil
	}
	root, err := in.read(ctx, base, func(n *node) bool { return n.desc.MediaType.IsImage() })
	if err != nil {
		return nil
	}
	for _, n := range slices.Concat(root.all(roleImage), root.all(roleAbsent)) {
		_, attests := oci.Attests(n.desc)
		hasTwin := slices.ContainsFunc(patched, func(twin *node) bool { return twin.record.Base == n.desc.Digest })
		isPlatform := n.platform.Architecture != "" && n.platform.Architecture != "unknown"
		if hasTwin || attests || !isPlatform || !in.selects(n.platform) {
			continue
		}
		in.settledByPlatform(n)
		n.unsupported = cmp.Or(n.unsupported, errLeftOut)
		notices = append(notices, in.platformError(n, in.opts.Unsupported))
	}
	return notices
}

// unasked is a Source that is never asked for a manifest, so only cached ones are read.
type unasked struct{ store.Source }

func (unasked) Manifest(context.Context, v1.Descriptor) ([]byte, error) {
	return nil, store.ErrNotFound
}

// Drift is what keeps an image from being the twin that Add would make. The zero
// Drift means that it is current.
type Drift struct {
	// Foreign means that it is no twin at all. Nothing else is set then.
	Foreign bool
	// Base means that it was made from another base.
	Base bool
	// Recipe means that it was made with another rtk, or other options, or has
	// since lost a variable or a label that they set.
	Recipe bool
	// Version is that of its rtk, if that is not the Injector's.
	Version string
	// Incomplete means that its layout or archive lacks one of its images.
	Incomplete bool
}

// String gives the causes in words.
func (d Drift) String() string {
	var causes []string
	if d.Foreign {
		causes = append(causes, "rtk-inject did not make it")
	}
	if d.Base {
		causes = append(causes, "the base has moved")
	}
	if d.Version != "" {
		causes = append(causes, "it has rtk "+d.Version)
	} else if d.Recipe {
		causes = append(causes, "an option or a digest of rtk has changed")
	}
	if d.Incomplete {
		causes = append(causes, "one of its images is missing")
	}
	return strings.Join(causes, "; ")
}

// Compare holds the labels of twin against base and the options. It reads no
// layer and needs no rtk.
func (in *Injector) Compare(ctx context.Context, base, twin store.Image) (Drift, error) {
	root, err := in.read(ctx, twin, nil)
	if errors.Is(err, ErrNotImage) {
		return Drift{Foreign: true}, nil
	} else if err != nil {
		return Drift{}, err
	}
	bases := map[v1.Hash]bool{}
	drift := Drift{Recipe: !in.hasRecipe(root, base), Incomplete: len(root.all(roleAbsent)) > 0}
	for _, n := range patchedImages(root) {
		bases[recordedBase(root, Record(*n.record))] = true
		if n.record.Version != in.rtk.Version() {
			drift.Version = n.record.Version
		}
	}
	// Anyone may put our images into an index of their own.
	if len(bases) != 1 || bases[v1.Hash{}] {
		return Drift{Foreign: true}, nil
	} else if bases[base.ID()] || twin.ID() == base.ID() {
		return drift, nil
	}
	// A base that is itself a twin stands for its own base.
	records, _ := in.Inspect(ctx, base)
	drift.Base = len(records) == 0 || !bases[recordedBase(root, records[0])]
	return drift, nil
}

// recordedBase returns the base of root, by the record of an image under it.
func recordedBase(root *node, record Record) v1.Hash {
	if root.role == roleIndex {
		return record.Index
	}
	return record.Base
}
