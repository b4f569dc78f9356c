package container

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

// proof checks that a twin is still its base plus what its labels say. It uses
// the cheapest evidence that settles the question for each image:
//
//  1. The base's manifest and config, if they are local or cached.
//  2. The twin alone: with its changes undone, it hashes to the base's digest.
//  3. The base's manifest and config, downloaded.
//
// If none of these can be had, a twin counts as edited only if another tool has
// rewritten its config.
type proof struct {
	comparison
	// original is the base that the twin's labels record, or another twin of that base. If
	// the base's tag now points elsewhere, only its digest is known, and the registry may
	// no longer have it.
	original store.Image
	// mustRead means that original is known to exist, so a failure to read it is an error.
	mustRead bool
	// ignoreOwnSettings ignores edits to the variables and labels that the twin itself
	// set, because patching it again replaces those.
	ignoreOwnSettings bool
}

// findEdit says how the twin under root differs from its base plus what its labels
// record. It returns "" if it finds no difference.
func (p proof) findEdit(ctx context.Context, root *node) (string, error) {
	patched := patchedImages(root)
	for _, n := range patched {
		if finding := n.asTwin().Contradiction(); finding != "" && !p.ignoreOwnSettings {
			return n.locate(root, finding), nil
		}
	}

	base := p.pool.readCached(ctx, p.original)
	unproved := slices.DeleteFunc(slices.Clone(patched), func(n *node) bool { return base.baseOf(n) != nil || n.rebuildsExactly() })
	if p.needsDownload(root, base, unproved) {
		// Download only the bases of the images that could not be checked from the cache or
		// from the twin alone.
		downloaded, err := p.pool.read(ctx, p.original, func(entry *node) bool {
			isNeeded := slices.ContainsFunc(unproved, func(n *node) bool { return n.record.Base == entry.desc.Digest })
			return !isNeeded && p.pool.isUncachedLeaf(entry)
		})
		if err == nil {
			base = downloaded
		} else if p.mustRead || ctx.Err() != nil {
			return "", fmt.Errorf("read the base, to compare the twin with it: %w", err)
		}
	}

	for _, n := range patched {
		finding := ""
		if original := base.baseOf(n); original != nil {
			finding = n.asTwin().Difference(original.asBaseOf(n))
		} else if slices.Contains(unproved, n) && n.asTwin().Rewritten() {
			finding = "another tool has rewritten its config"
		}
		if finding != "" {
			return n.locate(root, finding), nil
		}
	}
	if root.role != roleIndex || base == nil || base.role != roleIndex {
		return "", nil
	}
	return cmp.Or(indexDifference(root, base), p.lostPlatform(ctx, root, base)), nil
}

// contradictsLabels reports whether any twin under root disagrees with its own labels.
func contradictsLabels(root *node) bool {
	return slices.ContainsFunc(patchedImages(root), func(n *node) bool { return n.asTwin().Contradiction() != "" })
}

// needsDownload reports whether to ask a registry for the parts of the base that are not cached.
func (p proof) needsDownload(root, cached *node, unproved []*node) bool {
	if p.original.Source == nil || p.original.Kind != store.Registry {
		return false
	} else if !p.CachedBaseOnly {
		return len(unproved) > 0 || cached == nil && root.role == roleIndex && p.mustRead
	}
	if cached == nil && slices.ContainsFunc(patchedImages(root), (*node).isMislisted) {
		return true
	}
	converted := p.in != nil && p.in.opts.Format == OCI
	return slices.ContainsFunc(unproved, func(n *node) bool {
		return n.asTwin().Rewritten() || n.asTwin().Rebuildable() && !converted
	})
}

// indexDifference finds an entry or an annotation of a twin index that does not come from its base.
func indexDifference(root, base *node) string {
	// A conversion to Docker's media types drops the annotations.
	converted := oci.IsDocker(root.manifest.MediaType) && !oci.IsDocker(base.manifest.MediaType)
	if !converted && !twin.SameAnnotations(root.manifest.Annotations, base.manifest.Annotations) {
		return "the annotations of its index differ from the base's"
	}
	entries := base.all(roleImage, roleArtifact, roleAbsent)
	for _, n := range root.all(roleImage, roleArtifact) {
		isOrigin := func(entry *node) bool {
			return reflect.DeepEqual(n.desc.Platform, entry.desc.Platform) && (n.comesFrom(entry) || n.isConversionOf(entry)) &&
				(converted || twin.SameAnnotations(n.desc.Annotations, entry.desc.Annotations))
		}
		if !slices.ContainsFunc(entries, isOrigin) {
			return fmt.Sprintf("its index has an entry for %s that is not from the base", oci.PlatformName(n.platform))
		}
	}
	return ""
}

// lostPlatform finds a platform of the base that the twin lacks, although the
// Injector would have given it rtk or kept it.
func (p proof) lostPlatform(ctx context.Context, root, base *node) string {
	if p.in == nil {
		return ""
	}
	hasTools := len(p.in.opts.Extras.Hooks) > 0 || p.in.opts.Extras.ToolsFile != ""
	for _, entry := range p.in.missingFrom(root.all(roleImage, roleArtifact, roleAbsent), base) {
		// Only a scan of the layers could tell whether a dynamically linked executable runs there.
		wouldRun := !p.in.settledByPlatform(entry) && p.in.rtk.KnownStatic(ctx, entry.platform.Architecture) && !hasTools
		if wouldRun || p.in.keepingPlatforms().opts.Unsupported != Drop {
			return "its index lacks the base's " + entry.platform.String()
		}
	}
	return ""
}

// missingFrom returns the entries of a base index that the options select, but whose
// platform is missing from the given images.
func (in *Injector) missingFrom(images []*node, base *node) []*node {
	return slices.DeleteFunc(base.all(roleImage), func(entry *node) bool {
		_, attests := oci.Attests(entry.desc)
		isPlatform := entry.platform.Architecture != "" && entry.platform.Architecture != "unknown"
		isThere := slices.ContainsFunc(images, func(n *node) bool { return n.platform.Equals(entry.platform) })
		return isThere || attests || !isPlatform || !in.selects(entry.platform)
	})
}

// baseOf searches the tree of a base for the image that a twin was made from. It
// returns nil if that image was not loaded, or if the tree itself is nil.
func (n *node) baseOf(made *node) *node {
	if n == nil {
		return nil
	}
	for _, image := range n.all(roleImage) {
		if image.config != nil && made.comesFrom(image) {
			return image
		}
	}
	return nil
}

// comesFrom reports whether n is the given entry of a base, a twin of it, or
// another twin of that entry's own base.
func (n *node) comesFrom(entry *node) bool {
	switch {
	case n.record == nil || n.record.Base == entry.desc.Digest:
		return n.record != nil || n.desc.Digest == entry.desc.Digest
	case entry.record != nil:
		return n.record.Base == entry.record.Base
	}
	// An image from a legacy archive has no manifest, and is known by its config.
	return entry.manifest != nil && entry.manifest.Config != nil && n.record.Base == entry.manifest.Config.Digest
}

// isConversionOf reports whether n may be an entry that was kept without rtk and
// given OCI's media types. If the entry was not downloaded, only its type is checked.
func (n *node) isConversionOf(entry *node) bool {
	if n.record != nil || n.config == nil || oci.IsDocker(n.manifest.MediaType) {
		return false
	} else if entry.config == nil {
		return oci.IsDocker(entry.desc.MediaType)
	}
	return n.manifest.Config.Digest == entry.manifest.Config.Digest
}

// isMislisted reports whether an index lists an image under another architecture than its config states.
func (n *node) isMislisted() bool {
	stated := oci.Normalize(v1.Platform{Architecture: n.config.Architecture})
	return n.desc.Platform != nil && oci.Normalize(*n.desc.Platform).Architecture != stated.Architecture
}

func (n *node) asTwin() twin.Image {
	return twin.Image{Manifest: n.manifest, Config: n.config, Record: n.record}
}

// asBaseOf prepares this image for comparison with a twin that was made from it. If
// this image is a twin too and both record the same base, its Record is kept, so that
// the comparison undoes the changes of both. Otherwise it is compared as it is.
func (n *node) asBaseOf(made *node) twin.Image {
	base := n.asTwin()
	if base.Record != nil && base.Record.Base != made.record.Base {
		base.Record = nil
	}
	return base
}

func (n *node) rebuildsExactly() bool {
	_, _, exact := twin.Rebuild(n.manifest, n.config, n.record)
	return exact
}

// locate prefixes the description of an edit with the image's platform, if the image
// is part of an index.
func (n *node) locate(root *node, finding string) string {
	if n == root {
		return finding
	}
	return "on " + oci.PlatformName(n.platform) + ", " + finding
}

// forgetEditedTwin checks a source that is itself a twin. If it was edited, its
// labels no longer lead back to a base, so they are ignored and it is patched like
// any other image. The result is then a notice that says so.
func (in *Injector) forgetEditedTwin(ctx context.Context, source store.Image, root *node) (notices []error) {
	recorded := recordedBase(root)
	if recorded == (v1.Hash{}) {
		return nil
	}
	// The base that the labels name is often still in the same repository.
	original := store.Image{Descriptor: v1.Descriptor{Digest: recorded}, Source: source.Source, Kind: source.Kind}
	p := proof{comparison: comparison{pool: in.pool}, original: original, ignoreOwnSettings: true}
	finding, _ := p.findEdit(ctx, root) // it fails only if the context has ended
	if finding == "" {
		return nil
	}
	for _, n := range root.all(roleImage) {
		n.record = nil
	}
	return []error{fmt.Errorf("the source is a twin that was edited (%s), so it is now the base, and rtk is added on top of it", finding)}
}
