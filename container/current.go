package container

import (
	"cmp"
	"context"
	"slices"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// Inspect returns the record of each image under twin that is our own output.
// It reads no layer. For anything else, artifacts included, it returns none.
func (in *Injector) Inspect(ctx context.Context, twin store.Image) ([]Record, error) {
	l := &loader{in: in, image: twin}
	root, err := oci.Walk(ctx, twin.Descriptor, l.visit)
	if err != nil {
		return nil, err
	}
	l.remember()
	var records []Record
	for _, n := range patchedImages(root) {
		records = append(records, Record(*n.record))
	}
	return records, nil
}

// current returns twin as a Result if its labels say that it was made from
// base by our recipe, and nil otherwise. Of the base it needs only the digest;
// unless frugal, it may also fetch an index, to name the platforms left out.
func (in *Injector) current(ctx context.Context, base, twin store.Image, frugal bool) *Result {
	if twin.Descriptor.Digest == base.Descriptor.Digest {
		return nil // Inject knows its own output, and the base may be none
	}
	l := &loader{in: in, image: twin}
	root, err := l.load(ctx)
	// Whatever keeps it from being read, the way on is to make it anew.
	if err != nil || !in.hasRecipe(root, base) || len(root.all(roleAbsent)) > 0 {
		return nil
	}
	patched := patchedImages(root)
	for _, n := range patched {
		if recordedBase(root, Record(*n.record)) != base.ID() {
			return nil
		}
	}
	l.remember()
	twin.Name = cmp.Or(base.Name, twin.Name)
	result := &Result{Image: twin, Base: base, Platforms: platformsOf(patched)}
	if frugal && base.Kind == store.Registry {
		base.Source = unasked{base.Source}
	}
	result.warn(in.lacking(ctx, base, patched)...)
	return result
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
