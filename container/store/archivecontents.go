package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

// ociMarkFile tells our oci-archives from our docker-archives. Both have
// index.json and manifest.json, so that every tool loads either.
const ociMarkFile = ".oci-archive"

// contents is what an archive is to hold.
type contents struct {
	blobs []v1.Descriptor
	files []textFile

	seen     map[v1.Hash]bool
	legacy   []*legacyImage
	byConfig map[v1.Hash]*legacyImage
}

func newContents() *contents {
	return &contents{seen: map[v1.Hash]bool{}, legacy: []*legacyImage{}, byConfig: map[v1.Hash]*legacyImage{}}
}

type textFile struct {
	name string
	data []byte
}

// gather lists all that an archive of s needs, and gives each entry of s a manifest.
func (a *archive) gather(ctx context.Context, s *snapshot) (*contents, error) {
	c := newContents()
	for i, e := range s.entries {
		if e.makeUp != nil {
			image, err := e.makeUp(ctx)
			if err != nil {
				return nil, err
			}
			a.staged.Store(image.Descriptor.Digest, image.Source)
			e = newEntry(e.name, image)
			s.entries[i] = e
		}
		m, err := c.collect(ctx, a, e.desc)
		if err != nil {
			return nil, err
		} else if m != nil {
			c.addLegacy(m, e.full)
		}
	}
	s.index = editIndex(s.index, s.entries)
	c.files = []textFile{{indexFile, s.index}, {legacyFile, rawjson.Encode(c.legacy)}, {markerFile, []byte(markerText)}}
	if a.ref.Kind == OCIArchive {
		c.files = append(c.files, textFile{name: ociMarkFile})
	}
	return c, c.checkLimits()
}

// checkLimits refuses an archive that would not be read again.
func (c *contents) checkLimits() error {
	for _, file := range c.files {
		if len(file.data) > oci.MaxManifestSize {
			return tooLarge(file.name, oci.MaxManifestSize)
		}
	}
	if members := len(blobFolders) + len(c.blobs) + len(c.files); members > oci.MaxArchiveMembers {
		return fmt.Errorf("it would have %d members, over the limit of %d", members, oci.MaxArchiveMembers)
	}
	return nil
}

// collect lists the blobs under root. It returns the image that stands for root
// in manifest.json, which knows no index: amd64, or else the first.
func (c *contents) collect(ctx context.Context, src Source, root v1.Descriptor) (*oci.Manifest, error) {
	return oci.Walk(ctx, root, func(ctx context.Context, at oci.Step[*oci.Manifest]) (*oci.Manifest, error) {
		m, err := oci.ReadManifest(ctx, src.Manifest, at.Desc)
		if errors.Is(err, ErrNotFound) && at.Depth > 0 {
			return nil, nil // a platform that the old archive listed but never had
		} else if err != nil {
			return nil, err
		}
		for _, blob := range append(m.StoredBlobs(), at.Desc) {
			if !c.seen[blob.Digest] {
				c.seen[blob.Digest] = true
				c.blobs = append(c.blobs, blob)
			}
		}
		if m.CheckImage() == nil {
			return m, nil
		}
		images, err := at.Descend(ctx, m.Manifests, 1)
		for i, image := range images {
			if p := m.Manifests[i].Platform; image != nil && p != nil && oci.Matches(*p, linuxAMD64) {
				return image, err
			}
		}
		return cmp.Or(images...), err
	})
}

var linuxAMD64 = v1.Platform{OS: "linux", Architecture: "amd64"}

func (c *contents) addLegacy(m *oci.Manifest, name string) {
	image := c.byConfig[m.Config.Digest]
	if image == nil {
		image = &legacyImage{Config: blobPath(m.Config.Digest), Layers: []string{}}
		for _, layer := range m.Layers {
			image.Layers = append(image.Layers, blobPath(layer.Digest))
		}
		c.byConfig[m.Config.Digest], c.legacy = image, append(c.legacy, image)
	}
	if name != "" {
		image.RepoTags = append(image.RepoTags, name)
	}
}
