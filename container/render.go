package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/twin"
)

// renderer generates a twin's manifests and configs, once every layer is built.
type renderer struct {
	in        *Injector
	base      store.Image
	target    store.Kind     // the kind of store that the twin will be written to
	overlay   *store.Overlay // the base's content, plus what is generated
	documents *sync.Map      // the loader's documents, which will be cached

	index    v1.Hash // the digest of the base index, for the labels
	recipe   string
	ownIndex bool // the source is itself a twin index
	// changed has the digests of the base's manifests that are replaced or dropped.
	// An attestation of one of them no longer applies.
	changed map[string]bool
	notices []error
}

// render returns the twin of the tree under root.
func (r *renderer) render(ctx context.Context, root *node) (*Result, error) {
	r.changed = map[string]bool{}
	patched := patchedImages(root)
	if len(patched) < len(root.all(roleImage)) {
		r.in = r.in.keepingPlatforms()
	}
	if root.role == roleIndex {
		r.index, r.recipe = r.base.ID(), r.in.recipe(r.base, "")
		if first := patched[0].record; first != nil && first.Index != (v1.Hash{}) {
			r.ownIndex = !slices.ContainsFunc(patched, func(n *node) bool { return n.record == nil || n.record.Index != first.Index })
		}
		if r.ownIndex {
			r.index = patched[0].record.Index
		}
	} else {
		if r.recipe = r.in.recipe(r.base, root.platform.Architecture); root.record != nil {
			r.index = root.record.Index
		}
		root.desc.Digest = r.base.ID()
	}
	for _, n := range slices.Concat(root.all(roleImage), root.all(roleUnselected, roleAbsent, roleIndex)) {
		r.changed[n.desc.Digest.String()] = n.unsupported == nil || r.in.opts.Unsupported != Keep || n.converted
	}
	desc, err := r.node(ctx, root)
	if err != nil {
		return nil, err
	}
	return r.result(*desc, root), nil
}

func (r *renderer) result(desc v1.Descriptor, root *node) *Result {
	result := &Result{
		Image: store.Image{Descriptor: oci.Bare(desc), Source: r.overlay, Kind: r.base.Kind, Name: r.base.Name},
		Base:  r.base, Platforms: platformsOf(patchedImages(root)),
	}
	result.warn(r.notices...)
	return result
}

// patchedImages returns the images in a tree that are twins already, or for which a
// layer with rtk has been built.
func patchedImages(root *node) []*node {
	return slices.DeleteFunc(root.all(roleImage), func(n *node) bool {
		return n.unsupported != nil || n.layer == nil && n.record == nil
	})
}

func (r *renderer) warn(notices ...error) { r.notices = append(r.notices, notices...) }

// node returns the descriptor that takes a node's place in the twin. That is a new
// manifest, or the node's own if it passes through, or nil if it is dropped.
func (r *renderer) node(ctx context.Context, n *node) (*v1.Descriptor, error) {
	switch n.role {
	case roleIndex:
		return r.indexManifest(ctx, n)
	case roleImage:
		if n.unsupported == nil {
			return r.imageManifest(ctx, n)
		}
		r.warn(r.in.platformError(n, r.in.opts.Unsupported))
		if r.in.opts.Unsupported == Keep && n.converted {
			desc := r.add(n.manifest.MediaType, n.manifest.Raw)
			desc.Annotations = map[string]string{twin.BaseDigestKey: n.desc.Digest.String()}
			return &desc, nil
		} else if r.in.opts.Unsupported == Keep {
			return &n.desc, nil
		}
	case roleArtifact:
		subject, _ := oci.Attests(n.desc)
		if n.manifest != nil && n.manifest.Subject != nil {
			subject = n.manifest.Subject.Digest.String()
		}
		if !r.changed[subject] {
			return &n.desc, nil
		}
		r.warn(errors.New("dropped the base's attestations, which do not describe the new image; attest and sign the printed digest"))
	case roleAbsent:
		if _, attests := oci.Attests(n.desc); !attests && r.in.selects(n.platform) {
			r.warn(fmt.Errorf("dropped %s: the index lists it, but its content is not there", n.platform))
		}
	}
	return nil, nil
}

// imageManifest generates the config and the manifest of one image's twin.
func (r *renderer) imageManifest(ctx context.Context, n *node) (*v1.Descriptor, error) {
	r.warn(n.notices...)
	r.warn(r.in.unexpanded(n)...)
	record := twin.Record{
		Version: n.binary.Version(), Binary: n.binary.Digest(), Base: n.desc.Digest, Index: r.index, Recipe: r.recipe, Variant: r.in.opts.Variant,
	}
	if n.record != nil {
		record.Base = n.record.Base
	}
	manifest, err := r.adapted(ctx, n)
	if err != nil {
		return nil, err
	}
	config := r.add("", r.in.patchConfig(n, record))
	rawjson.Edit(manifest, "config", func(desc *rawjson.Object) { repoint(desc, config) })

	layerType := types.OCILayer
	if oci.IsDocker(n.manifest.MediaType) {
		layerType = types.DockerLayer
	} else {
		r.annotate(manifest, record.Base.String())
	}
	rawjson.Edit(manifest, "layers", func(layers *[]json.RawMessage) {
		*layers = (*layers)[:len(n.baseLayers())]
		for _, l := range n.newLayers() {
			r.overlay.Add(l.Digest, l.Reader)
			*layers = append(*layers, rawjson.Encode(v1.Descriptor{MediaType: layerType, Digest: l.Digest, Size: l.Size}))
		}
	})
	desc := r.add(n.manifest.MediaType, rawjson.Encode(manifest))
	desc.Annotations = map[string]string{twin.BaseDigestKey: record.Base.String()}
	return &desc, nil
}

// indexManifest generates an index whose entries point at the twins of its images.
// It returns nil if no entry is left.
func (r *renderer) indexManifest(ctx context.Context, n *node) (*v1.Descriptor, error) {
	index := rawjson.Parse(n.manifest.Raw)
	var entries, kept []*rawjson.Object
	_ = json.Unmarshal(index.Raw(index.Field("manifests")), &entries) // this JSON was parsed without error when it was loaded
	for i, child := range n.children {
		desc, err := r.node(ctx, child)
		if err != nil {
			return nil, err
		} else if desc == nil {
			continue
		}
		if desc != &child.desc {
			repoint(entries[i], *desc)
			if child.converted {
				entries[i].Set(entries[i].Field("mediaType"), desc.MediaType)
			}
			// Docker's official images also name their base in the index entry, so update it there too.
			if a := child.desc.Annotations; a[twin.BaseDigestKey]+a[twin.BaseNameKey] != "" {
				r.annotate(entries[i], desc.Annotations[twin.BaseDigestKey])
			}
		}
		kept = append(kept, entries[i])
	}
	if len(kept) == 0 {
		return nil, nil // only a nested index can become empty
	}
	index.Set(index.Field("manifests"), kept)

	base := n.desc.Digest.String()
	if recorded := n.manifest.Annotations[twin.BaseDigestKey]; r.ownIndex && recorded != "" {
		base = recorded
	} else if isScratch(r.index.String()) {
		base = r.index.String()
	}
	if !oci.IsDocker(n.manifest.MediaType) { // Docker's media types define no annotations, and GCR refuses them
		r.annotate(index, base)
	}
	desc := r.add(n.manifest.MediaType, rawjson.Encode(index))
	desc.Annotations = map[string]string{twin.BaseDigestKey: base}
	return &desc, nil
}

// add stores a generated manifest or config, and returns its descriptor.
func (r *renderer) add(mediaType types.MediaType, data []byte) v1.Descriptor {
	desc := r.overlay.Put(mediaType, data)
	if r.target == store.Registry {
		r.documents.Store(desc.Digest, &document{data: data}) // so that the next run need not download it
	}
	return desc
}

// annotate sets the annotations that name the twin's base. They replace any in
// which the base named the image that it was built from.
func (r *renderer) annotate(o *rawjson.Object, baseDigest string) {
	if isScratch(baseDigest) {
		return
	}
	rawjson.Edit(o, "annotations", func(annotations *rawjson.Object) {
		annotations.Delete(twin.BaseDigestKey, twin.BaseNameKey)
		annotations.Set(twin.BaseDigestKey, baseDigest)
		if name := r.in.baseName(r.base); name != "" {
			annotations.Set(twin.BaseNameKey, name)
		}
	})
}

// repoint changes a raw descriptor to refer to other content, and keeps its other members.
func repoint(desc *rawjson.Object, to v1.Descriptor) {
	desc.Set(desc.Field("digest"), to.Digest)
	desc.Set(desc.Field("size"), to.Size)
	desc.Delete(desc.Field("data"), desc.Field("urls")) // inline data and URLs would still refer to the old content
}
