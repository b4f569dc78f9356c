package container

import (
	"context"
	"errors"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

// role is what an entry of an index is to us.
type role int

const (
	roleImage role = iota
	roleIndex
	roleArtifact   // anything else; it passes through
	roleUnselected // an image of a platform that was not asked for
	roleAbsent     // listed, but not in the layout or archive
)

// node is a manifest, with what is learnt and decided about it on the way.
type node struct {
	desc      v1.Descriptor
	role      role
	manifest  *oci.Manifest
	children  []*node
	converted bool // manifest has been given OCI types

	platform v1.Platform
	config   *oci.Config
	record   *twin.Record // set if the image is our own output

	unsupported error            // why no rtk runs on it
	binary      *verify.Binary   // rtk
	tools       []*verify.Binary // the executables among the extras
	layer       *layer.Layer     // rtk's
	extras      *layer.Layer     // nil if none were asked for
	notices     []error
}

// all returns the nodes under n that have one of the roles, in order.
func (n *node) all(roles ...role) (found []*node) {
	if slices.Contains(roles, n.role) {
		found = append(found, n)
	}
	for _, child := range n.children {
		found = append(found, child.all(roles...)...)
	}
	return found
}

// baseLayers leaves out our own layers, which are about to be replaced.
func (n *node) baseLayers() []v1.Descriptor {
	if n.record != nil {
		return n.manifest.Layers[:len(n.manifest.Layers)-n.record.Layers()]
	}
	return n.manifest.Layers
}

func (n *node) executables() []*verify.Binary { return append([]*verify.Binary{n.binary}, n.tools...) }

// newLayers returns the layers that were built for n, lowest first.
func (n *node) newLayers() []*layer.Layer {
	if n.extras == nil {
		return []*layer.Layer{n.layer}
	}
	return []*layer.Layer{n.layer, n.extras}
}

// loader reads the manifests and configs of one image or index, side by side.
type loader struct {
	in    *Injector
	image store.Image
	// skip, if set, may settle a child from its descriptor, to spare its download.
	skip func(*node) bool

	fetched sync.Map // v1.Hash to []byte: what remember is to cache
}

// read loads a tree, and caches what was fetched for it.
func (in *Injector) read(ctx context.Context, image store.Image, skip func(*node) bool) (*node, error) {
	l := &loader{in: in, image: image, skip: skip}
	root, err := l.load(ctx)
	if err == nil {
		l.remember()
	}
	return root, err
}

// load returns the tree of an image or an index, and fails for an artifact.
func (l *loader) load(ctx context.Context) (*node, error) {
	root, err := oci.Walk(ctx, l.image.Descriptor, l.visit)
	if err == nil && root.role == roleArtifact {
		err = root.manifest.CheckImage()
	}
	return root, err
}

func (l *loader) visit(ctx context.Context, at oci.Step[*node]) (*node, error) {
	n := &node{desc: at.Desc}
	if at.Depth == 0 {
		return n, l.read(ctx, n, at)
	}
	if n.desc.Platform != nil {
		n.platform = oci.Normalize(*n.desc.Platform)
	}
	_, attests := oci.Attests(n.desc)
	// Layouts and archives are read in full, to see what they really hold.
	isLocal := l.image.Kind != store.Registry
	var err error
	if isLocal || !attests && (l.skip == nil || !l.skip(n)) {
		err = l.read(ctx, n, at)
	}
	if isLocal && errors.Is(err, store.ErrNotFound) {
		n.role, err = roleAbsent, nil
	} else if attests {
		n.role = roleArtifact
	}
	return n, err
}

// read fills in n from its manifest, and from its config or its children.
func (l *loader) read(ctx context.Context, n *node, at oci.Step[*node]) (err error) {
	if n.manifest, err = oci.ReadManifest(ctx, l.cached(l.image.Source.Manifest), n.desc); err != nil {
		return err
	}
	if n.manifest.MediaType.IsIndex() {
		n.role = roleIndex
		n.children, err = at.Descend(ctx, n.manifest.Manifests, 16)
		return err
	} else if n.manifest.CheckImage() != nil {
		n.role = roleArtifact
		return nil
	}

	if n.config, err = n.manifest.ReadConfig(ctx, l.cached(oci.ConfigReader(l.image.Source.Blob))); err != nil {
		return err
	}
	if config := rawjson.Parse(n.config.Raw); config.Repeats("config") || config.Repeats("rootfs") || config.Repeats("history") {
		return errors.New("malformed image config: it has config, rootfs or history twice, so runtimes would read it differently")
	}
	// Runtimes choose by the index, and cross-built configs often get it wrong.
	if n.platform.Architecture == "" {
		n.platform = n.config.Platform
	}
	n.unsupported = n.manifest.CheckLayers()
	n.record, err = twin.Read(n.config)
	return err
}

// cached keeps a registry's manifests and configs by digest, so that a rerun
// asks only where the tags point.
func (l *loader) cached(read oci.DocumentReader) oci.DocumentReader {
	if l.image.Kind != store.Registry {
		return read
	}
	return func(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
		return l.in.documents.Do(ctx, desc.Digest, func() ([]byte, error) {
			if data, ok := l.in.cache().Get(cache.Documents, desc.Digest.String()); ok {
				return data, nil
			}
			data, err := read(ctx, desc)
			if err == nil {
				l.fetched.Store(desc.Digest, data)
			}
			return data, err
		})
	}
}

// remember caches what was fetched. It comes last, so that a run that a
// checksum stops has written nothing at all.
func (l *loader) remember() {
	for digest, data := range l.fetched.Range {
		_ = l.in.cache().Put(cache.Documents, digest.(v1.Hash).String(), data.([]byte))
	}
}

func (in *Injector) cache() cache.Dir { return cache.Dir(in.opts.CacheDir) }
