package container

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/extras"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/verify"
)

// role says how an entry of an index is treated when a twin is made.
type role int

const (
	roleImage role = iota
	roleIndex
	roleArtifact   // anything else, such as an attestation
	roleUnselected // an image of a platform that was not asked for
	roleAbsent     // listed, but not in the layout or archive
)

// node is one manifest of an image or an index. Each step of making a twin stores
// its results here, for the steps that follow.
type node struct {
	desc      v1.Descriptor
	role      role
	manifest  *oci.Manifest
	children  []*node
	converted bool // its manifest was converted to OCI's media types

	platform v1.Platform
	config   *oci.Config
	record   *twin.Record // nil unless the image is a twin
	env      []string     // the environment that its twin will have

	unsupported  error            // why the image gets no rtk; nil if it can
	binary       *verify.Binary   // rtk
	tools        []*verify.Binary // the executables among the extras
	layer        *rootfs.Layer    // the layer with rtk
	extras       *rootfs.Layer    // the layer of extras; nil if none were asked for
	destinations []string         // the paths of the extras, before symlinks are resolved
	upgraded     *extras.Set      // the extras, including those carried over; set only when a twin is upgraded
	notices      []error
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

// baseLayers returns an image's layers. If it is a twin, those that we added are left out.
func (n *node) baseLayers() []v1.Descriptor {
	return n.manifest.Layers[:len(n.manifest.Layers)-n.record.AddedLayerCount()]
}

func (n *node) executables() []*verify.Binary { return append([]*verify.Binary{n.binary}, n.tools...) }

// newLayers returns the layers that were built for n, lowest first.
func (n *node) newLayers() []*rootfs.Layer {
	if n.extras == nil {
		return []*rootfs.Layer{n.layer}
	}
	return []*rootfs.Layer{n.layer, n.extras}
}

// document is a manifest or a config that is kept in memory.
type document struct {
	data   []byte
	onDisk atomic.Bool // the cache on disk has it too
}

// loader reads the manifests and configs of one image or index.
type loader struct {
	pool  *Pool
	image store.Image
	// skip, if set, is called for each entry of an index in a registry before the entry is
	// downloaded. It returns true to prevent the download, and may then mark the node as
	// unselected or unsupported.
	skip func(*node) bool

	fetched sync.Map // maps digests to each *document that loader.remember will write to the disk cache
}

// read loads the tree of an image, and caches the documents that it fetched.
func (p *Pool) read(ctx context.Context, image store.Image, skip func(*node) bool) (*node, error) {
	l := &loader{pool: p, image: image, skip: skip}
	root, err := l.load(ctx)
	if err == nil {
		l.remember()
	}
	return root, err
}

// readCached returns as much of an image's tree as is local or cached, or nil.
func (p *Pool) readCached(ctx context.Context, image store.Image) *node {
	if image.Source == nil || image.Kind == store.Registry && !p.hasDocument(image.Descriptor.Digest) {
		return nil
	}
	root, _ := p.read(ctx, image, p.isUncachedLeaf)
	return root
}

// isUncachedLeaf reports whether an entry of an index would have to be downloaded,
// and is not itself an index.
func (p *Pool) isUncachedLeaf(entry *node) bool {
	return !entry.desc.MediaType.IsIndex() && !p.hasDocument(entry.desc.Digest)
}

// hasDocument reports whether a manifest or a config is cached, in memory or on disk.
func (p *Pool) hasDocument(digest v1.Hash) bool {
	if p.documents.Has(digest) {
		return true
	}
	_, found := p.cache().Get(cache.Documents, digest.String())
	return found
}

// load returns the tree of an image or an index. It fails for an artifact.
func (l *loader) load(ctx context.Context) (*node, error) {
	src := l.image.Source
	// Layouts and archives are read in full, to see which entries they really hold.
	reader := oci.TreeReader{Manifest: src.Manifest, Config: oci.ConfigReader(src.Blob), AllowAbsent: true}
	if l.image.Kind == store.Registry {
		reader = oci.TreeReader{Manifest: l.cached(reader.Manifest), Config: l.cached(reader.Config)}
		reader.Skip = func(entry *oci.Node) bool {
			_, attests := oci.Attests(entry.Desc)
			return attests || l.skip != nil && l.skip(&node{desc: entry.Desc, platform: entry.Platform})
		}
	}
	tree, err := reader.Read(ctx, l.image.Descriptor)
	if err != nil {
		return nil, err
	}
	return l.newNode(tree, true)
}

// newNode gives each manifest of a tree its role, and reads the labels of twins.
func (l *loader) newNode(from *oci.Node, isRoot bool) (n *node, err error) {
	n = &node{desc: from.Desc, platform: from.Platform, manifest: from.Manifest, config: from.Config}
	_, attests := oci.Attests(n.desc)
	switch {
	case from.Kind == oci.Absent:
		n.role = roleAbsent
	case from.Kind == oci.Artifact || attests && !isRoot:
		n.role = roleArtifact
	case from.Kind == oci.Skipped:
		l.skip(n) // the first call marked a temporary node, so mark this one too
	case from.Kind == oci.Index:
		n.role, n.children = roleIndex, make([]*node, len(from.Children))
		for i, child := range from.Children {
			if n.children[i], err = l.newNode(child, false); err != nil {
				return nil, err
			}
		}
	case slices.ContainsFunc([]string{"config", "rootfs", "history"}, rawjson.Parse(n.config.Raw).Repeats):
		return nil, errors.New("malformed image config: it has config, rootfs or history twice, so runtimes would read it differently")
	default:
		n.unsupported = n.manifest.CheckLayers()
		n.record, err = twin.Read(n.config)
	}
	return n, err
}

// cached returns a reader that asks the registry only for what is not cached. Manifests and configs are kept
// by digest, so a second run only has to ask where the tags point.
func (l *loader) cached(read oci.DocumentReader) oci.DocumentReader {
	return func(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
		doc, err := l.pool.documents.Do(ctx, desc.Digest, func() (doc *document, err error) {
			data, found := l.pool.cache().Get(cache.Documents, desc.Digest.String())
			if !found {
				data, err = read(ctx, desc)
			}
			doc = &document{data: data}
			doc.onDisk.Store(found)
			return doc, err
		})
		if err != nil {
			return nil, err
		}
		l.fetched.Store(desc.Digest, doc)
		return doc.data, nil
	}
}

// remember writes the fetched documents to the cache on disk. Callers do this
// last, so that a run that fails on rtk's checksum has written nothing at all.
func (l *loader) remember() {
	for digest, value := range l.fetched.Range {
		if doc := value.(*document); !doc.onDisk.Swap(true) {
			_ = l.pool.cache().Put(cache.Documents, digest.(v1.Hash).String(), doc.data)
		}
	}
}
