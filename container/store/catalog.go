package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

const (
	indexFile    = "index.json"
	markerFile   = "oci-layout"
	markerText   = `{"imageLayoutVersion":"1.0.0"}`
	maxIndexSize = 256 << 20 // index.json grows with the number of tags

	refNameKey  = "org.opencontainers.image.ref.name"
	fullNameKey = "io.containerd.image.name"
	referrerKey = "io.containerd.manifest.subject"
)

// entry is a top-level image of a layout or an archive.
type entry struct {
	name string // what selects it: a tag, REPOSITORY:TAG, or nothing
	full string // REPOSITORY:TAG, if known
	desc v1.Descriptor
	// legacy makes up the manifest for an entry that has none.
	legacy func(context.Context) (Image, error)
}

func entryOf(desc v1.Descriptor, kind Kind) entry {
	e := entry{name: desc.Annotations[refNameKey], full: desc.Annotations[fullNameKey], desc: desc}
	if repository, _ := oci.SplitName(e.name); e.full == "" && repository != "" {
		e.full = e.name
	}
	if e.full != "" && (kind == DockerArchive || e.name == "") {
		e.name = e.full // in `docker save a:1 b:1` both have the ref.name "1"
	}
	return e
}

// newEntry names an image, and keeps its repository for the tools that load it.
func newEntry(name string, image Image) entry {
	e := entry{name: name, desc: oci.Bare(image.Descriptor)}
	if repository, _ := oci.SplitName(name); repository != "" {
		e.full = name
	} else if repository, _ := oci.SplitName(image.Name); repository != "" && name != "" {
		e.full = repository + ":" + name
	}
	if name == "" {
		return e
	}
	e.desc.Annotations = map[string]string{refNameKey: name}
	if e.full != "" {
		e.desc.Annotations[fullNameKey] = canonicalName(e.full)
	}
	return e
}

// key tells entries apart.
func (e entry) key() string { return cmp.Or(canonicalName(e.name), e.desc.Digest.String()) }

func parseIndex(data []byte) ([]v1.Descriptor, error) {
	var index struct{ Manifests []v1.Descriptor }
	if err := json.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s is %w: %w", indexFile, ErrCorrupt, err)
	}
	if slices.ContainsFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Digest == v1.Hash{} }) {
		return nil, fmt.Errorf("%s is %w: an entry lacks its digest", indexFile, ErrCorrupt)
	}
	return index.Manifests, nil
}

func encodeIndex(manifests []v1.Descriptor) []byte {
	return rawjson.Encode(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: append([]v1.Descriptor{}, manifests...)})
}

// catalog is the part of a Store that layouts and archives share: the names
// that there were when it was opened, and the changes that await Commit.
type catalog struct {
	ref     Ref
	source  Source
	entries []entry
	byKey   map[string][]entry

	mu      sync.Mutex
	added   []entry
	deleted map[v1.Hash]bool
}

func (c *catalog) setEntries(entries []entry) {
	c.entries, c.byKey = entries, map[string][]entry{}
	for _, e := range entries {
		c.byKey[e.key()] = append(c.byKey[e.key()], e)
	}
}

func (c *catalog) Ref() Ref { return c.ref }

func (c *catalog) Names(context.Context) ([]string, error) {
	var names []string
	seen := map[string]bool{}
	for _, e := range c.entries {
		if _, isReferrer := e.desc.Annotations[referrerKey]; !seen[e.key()] && !isReferrer {
			seen[e.key()] = true
			names = append(names, cmp.Or(e.name, e.key()))
		}
	}
	return names, nil
}

func (c *catalog) Resolve(ctx context.Context, name string) (Image, error) {
	matches := c.byKey[canonicalName(name)]
	if digest, err := v1.NewHash(name); err == nil {
		i := slices.IndexFunc(c.entries, func(e entry) bool { return e.desc.Digest == digest })
		matches = c.entries[max(i, 0) : i+1]
	}
	if name == "" {
		matches = c.loneUnnamed()
	}
	if len(matches) == 0 {
		return Image{}, fmt.Errorf("%s: %w in %s", cmp.Or(name, "an unnamed image"), ErrNotFound, c.ref)
	}
	e := matches[0]
	image := Image{Descriptor: e.desc, Source: c.source}
	if e.legacy != nil {
		var err error
		if image, err = e.legacy(ctx); err != nil {
			return Image{}, fmt.Errorf("read %s: %w", c.ref, err)
		}
	} else if len(matches) > 1 && e.desc.Platform != nil {
		image = c.asIndex(matches)
	}
	image.Kind, image.Name = c.ref.Kind, cmp.Or(e.full, e.name)
	return image, nil
}

func (c *catalog) loneUnnamed() []entry {
	if len(c.entries) == 1 && c.entries[0].name == "" {
		return c.entries
	}
	return nil
}

// asIndex serves a name that index.json repeats for each platform.
func (c *catalog) asIndex(entries []entry) Image {
	var children []v1.Descriptor
	for _, e := range entries {
		children = append(children, v1.Descriptor{MediaType: e.desc.MediaType, Digest: e.desc.Digest, Size: e.desc.Size, Platform: e.desc.Platform})
	}
	return madeUp(c.source, types.OCIImageIndex, encodeIndex(children))
}

func madeUp(base Source, mediaType types.MediaType, manifest []byte) Image {
	source := &Overlay{Base: base}
	desc := oci.Describe(mediaType, manifest)
	source.AddBytes(desc.Digest, manifest)
	return Image{Descriptor: desc, Source: source}
}

func (c *catalog) Delete(_ context.Context, digest v1.Hash) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deleted == nil {
		c.deleted = map[v1.Hash]bool{}
	}
	c.deleted[digest] = true
	return nil
}

func (c *catalog) add(name string, image Image) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.added = append(c.added, newEntry(name, image))
}

// changes returns the entries to add, and a test for the old ones that stay.
// The test is nil if nothing has changed.
func (c *catalog) changes() (added []entry, stays func(entry) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.added)+len(c.deleted) == 0 {
		return nil, nil
	}
	replaced := map[string]bool{}
	for _, e := range slices.Backward(c.added) {
		if !replaced[e.key()] {
			added = append(added, e)
		}
		replaced[e.key()] = true
	}
	// Sorted, so that the file does not depend on which goroutine came first.
	slices.SortFunc(added, func(a, b entry) int { return strings.Compare(a.key(), b.key()) })
	// An unnamed image replaces a lone unnamed one, or reruns would pile them up.
	if lone := c.loneUnnamed(); len(lone) == 1 && slices.ContainsFunc(added, func(e entry) bool { return e.name == "" }) {
		replaced[lone[0].key()] = true
	}
	deleted := c.deleted
	c.added, c.deleted = nil, nil
	return added, func(e entry) bool { return !replaced[e.key()] && !deleted[e.desc.Digest] }
}

func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }
