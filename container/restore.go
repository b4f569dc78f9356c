package container

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

// restorer gets the base of one twin back, for [Remove].
type restorer struct {
	pool      *Pool
	stores    []store.Store // where the base may still be
	target    store.Kind    // the kind of the destination
	keepEdits bool          // accept a twin that was edited, and keep the edits

	rebuilt *store.Overlay // the manifests and configs that were rebuilt, over the twin's layers
	adapter *renderer      // converts what the destination would not take from an archive
	edited  bool
	damaged bool // a store has the base's manifest, but not all of its parts
	exact   bool // the result is the recorded base
	notices []error
}

// restore returns the base of the twin whose manifests are under root.
func (r *restorer) restore(ctx context.Context, image store.Image, root *node) (store.Image, error) {
	recorded := recordedBase(root)
	base, baseTree, err := r.find(ctx, recorded, true)
	if err != nil {
		return base, err
	}
	edit, err := proof{comparison: comparison{pool: r.pool}, original: base, mustRead: baseTree != nil}.findEdit(ctx, root)
	switch r.edited = edit != ""; {
	case err != nil:
		return base, err
	case r.edited && !r.keepEdits:
		return base, fmt.Errorf("%w (%s), so its base would lack that change", ErrEdited, edit)
	case r.edited:
		r.notices = append(r.notices, fmt.Errorf("%w (%s), and the result keeps that change", ErrEdited, edit))
	case baseTree != nil && base.LegacyID == (v1.Hash{}): // a legacy image may need converting
		r.exact = true
		return base, nil
	}

	r.rebuilt = &store.Overlay{Base: image.Source}
	r.adapter = &renderer{in: &Injector{pool: r.pool}, base: image, target: r.target, overlay: r.rebuilt}
	if r.adapter.mustRetype() {
		if err := retype(root); err != nil {
			return base, err
		}
	}
	var desc v1.Descriptor
	if root.role == roleIndex {
		desc, r.exact, err = r.index(ctx, root, recorded)
	} else {
		desc, r.exact, err = r.image(ctx, root)
	}
	if !r.exact && !r.edited {
		r.notices = slices.Insert(r.notices, 0, inexactNotice(root, recorded))
	}
	return store.Image{Descriptor: desc, Source: r.rebuilt, Kind: image.Kind}, err
}

// inexactNotice says why the result of a rebuild does not have the base's digest.
func inexactNotice(root *node, recorded v1.Hash) error {
	if recorded == (v1.Hash{}) {
		return errors.New("the index was assembled from several twins, so it has no base of its own; rtk was taken out of each image")
	}
	lost := "The result has the base's layers and settings, but its JSON may be laid out differently, and lacks any annotation that named the base's own base."
	if root.role == roleIndex {
		var platforms []string
		for _, platform := range platformsOf(root.all(roleImage)) {
			platforms = append(platforms, oci.PlatformName(platform))
		}
		lost = "The result has " + text.List(platforms) + ". It lacks any platform that was left out of the twin, and the base's attestations."
	}
	return fmt.Errorf("could not restore the base exactly, because neither repository has the whole base. "+
		"%s Its digest is not %s, so the base's signatures do not cover it", lost, recorded)
}

// find looks for an image or index by its digest, with all of its manifests and
// configs, and with its layers too if those are needed. The tree is nil if no store has it.
func (r *restorer) find(ctx context.Context, digest v1.Hash, needsLayers bool) (store.Image, *node, error) {
	for _, s := range r.stores {
		if digest == (v1.Hash{}) {
			break
		}
		image, err := store.FindByDigest(ctx, s, digest)
		if err == nil {
			var tree *node
			if tree, err = r.readWhole(ctx, image, needsLayers); err == nil {
				return image, tree, nil
			}
			r.damaged = true
		}
		if !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrCorrupt) && !registry.LeaveToWrite(err, true) {
			return store.Image{}, nil, fmt.Errorf("look for the base: %w", err)
		}
	}
	return store.Image{}, nil, nil
}

// readWhole reads an image's manifests and configs, and returns store.ErrNotFound if
// a part is missing. A garbage collection may take the layers and leave the manifest.
func (r *restorer) readWhole(ctx context.Context, image store.Image, needsLayers bool) (*node, error) {
	tree, err := r.pool.read(ctx, image, nil)
	switch {
	case err != nil:
		return nil, err
	case len(tree.all(roleAbsent)) > 0:
		return nil, store.ErrNotFound
	case !needsLayers:
		return tree, nil
	}
	var blobs []v1.Descriptor
	for _, n := range tree.all(roleImage, roleArtifact) {
		if n.manifest != nil {
			blobs = append(blobs, n.manifest.StoredBlobs()...)
		}
	}
	const parallel = 16
	return tree, flight.Each(ctx, blobs, parallel, func(ctx context.Context, blob v1.Descriptor) error {
		return store.CheckBlob(ctx, image.Source, blob)
	})
}

// image rebuilds the base of one platform's twin.
func (r *restorer) image(ctx context.Context, n *node) (desc v1.Descriptor, exact bool, err error) {
	manifest, config, exact := twin.Rebuild(n.manifest, n.config, n.record)
	if !exact && !r.edited {
		// The base index may be gone while the store still has this platform's manifest, so
		// look for that by its digest.
		_, base, err := r.find(ctx, n.record.Base, false)
		if err != nil {
			return desc, false, err
		}
		sameLayer := func(a, b v1.Descriptor) bool { return a.Digest == b.Digest }
		if base != nil && base.role == roleImage && slices.EqualFunc(base.manifest.Layers, n.baseLayers(), sameLayer) &&
			n.asTwin().Difference(base.asTwin()) == "" {
			manifest, config, exact = base.manifest.Raw, base.config.Raw, true
		}
	}
	if oci.Describe("", manifest).Digest != n.record.Base && r.adapter.mustGzip(n) {
		compressed, err := r.adapter.adapted(ctx, n)
		if err != nil {
			return desc, false, err
		}
		adapted := *n.manifest
		adapted.Raw = rawjson.Encode(compressed)
		manifest, config, exact = twin.Rebuild(&adapted, n.config, n.record)
	}
	if withheld := n.record.Withheld(); !exact && len(withheld) > 0 {
		r.notices = append(r.notices, fmt.Errorf("could not restore %s, which the result leaves unset: "+
			"a twin does not store the values of the variables that it overrides", text.List(withheld)))
	}
	r.rebuilt.Put("", config)
	desc, err = r.put(n, manifest)
	return desc, exact, err
}

// index rebuilds the base's index from the twin's index, and reports whether the
// result has the wanted digest.
func (r *restorer) index(ctx context.Context, n *node, want v1.Hash) (desc v1.Descriptor, exact bool, err error) {
	entries := make([]*v1.Descriptor, len(n.children))
	for i, child := range n.children {
		entry := child.desc
		switch {
		case child.role == roleIndex:
			recorded, _ := v1.NewHash(child.manifest.Annotations[twin.BaseDigestKey]) // zero for a Docker manifest list, which has no annotations
			entry, _, err = r.index(ctx, child, recorded)
		case child.record != nil:
			entry, _, err = r.image(ctx, child)
		case child.role == roleAbsent:
			r.notices = append(r.notices, fmt.Errorf("dropped %s: the index lists it, but its content is not there", child.platform))
			continue
		case attestsTwin(child, n):
			continue
		}
		if err != nil {
			return desc, false, err
		}
		entries[i] = &entry
	}
	raw, exact := twin.RebuildIndex(n.manifest, entries, want)
	desc, err = r.put(n, raw)
	return desc, exact, err
}

// attestsTwin reports whether an entry of an index is an attestation of one of its
// twins, which does not hold for that twin's base.
func attestsTwin(entry, index *node) bool {
	subject, _ := oci.Attests(entry.desc)
	if entry.manifest != nil && entry.manifest.Subject != nil {
		subject = entry.manifest.Subject.Digest.String()
	}
	return slices.ContainsFunc(patchedImages(index), func(n *node) bool { return n.desc.Digest.String() == subject })
}

// put adds a rebuilt manifest to the restored image's content, and returns its descriptor.
func (r *restorer) put(n *node, raw []byte) (v1.Descriptor, error) {
	manifest, err := oci.ParseManifest(n.manifest.MediaType, raw)
	if err != nil {
		return v1.Descriptor{}, err
	}
	return r.rebuilt.Put(manifest.MediaType, raw), nil
}
