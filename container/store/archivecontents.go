package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// ociMarkFile tells our oci-archives from our docker-archives. Both have
// index.json and manifest.json, so that every tool loads either.
const ociMarkFile = ".oci-archive"

// createArchive keeps the images of an existing file, as a layout would.
func (c *Client) createArchive(ctx context.Context, ref Ref, like Kind) (*archive, error) {
	var unreadable error
	info, err := os.Stat(ref.Location)
	switch {
	case ref.Location == Stdio:
	case err != nil && !isDir(filepath.Dir(ref.Location)):
		return nil, fmt.Errorf("the folder %s does not exist", filepath.Dir(ref.Location))
	case err == nil && info.IsDir():
		return nil, errors.New("it is a folder; for a layout write oci:DIR")
	case err == nil && info.Mode().IsRegular() && info.Size() > 0:
		a, err := c.readArchive(ctx, ref)
		if err == nil || ctx.Err() != nil {
			return a, err
		}
		if ref.Kind == Detect && oci.ArchiveExtension(ref.Location) == "" {
			return nil, errors.New("the file exists, and is no image archive; remove it, or name another")
		}
		unreadable = fmt.Errorf("%s exists, and is %w or no image archive: %w", ref.Location, ErrCorrupt, err)
	}
	if ref.Kind == Detect {
		if ref.Kind = like; !like.IsArchive() {
			ref.Kind = DockerArchive
		}
	}
	a := c.newArchive(ref)
	a.unreadable = unreadable
	return a, nil
}

// PutBlob only notes where the blob is: Commit writes the archive in one pass.
func (a *archive) PutBlob(_ context.Context, desc v1.Descriptor, from Source) error {
	a.sources.Store(desc.Digest, from)
	return nil
}

func (a *archive) PutManifest(_ context.Context, desc v1.Descriptor, raw []byte) error {
	a.pending.AddBytes(desc.Digest, raw)
	return nil
}

func (a *archive) Tag(ctx context.Context, name string, image Image) error {
	raw, err := image.Source.Manifest(ctx, image.Descriptor)
	if err != nil {
		return err
	}
	a.pending.AddBytes(image.Descriptor.Digest, raw)
	a.add(name, image)
	return nil
}

func (a *archive) Commit(ctx context.Context) error {
	added, stays := a.changes()
	if stays == nil {
		return nil
	}
	contents, err := a.gather(ctx, added, stays)
	if err == nil {
		err = a.output(ctx, contents)
	}
	if err == nil && a.unreadable != nil {
		a.client.registries.Transport.Log().Warn("replaced " + a.ref.Location + ", which was not a readable image archive")
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", describePath(a.ref.Location, "standard output"), err)
	}
	return nil
}

// contents is what an archive is to hold.
type contents struct {
	index  []v1.Descriptor
	legacy []legacyImage
	blobs  []v1.Descriptor
	seen   map[v1.Hash]bool
}

func (a *archive) gather(ctx context.Context, added []entry, stays func(entry) bool) (*contents, error) {
	var entries []entry
	for _, e := range a.entries {
		if !stays(e) {
			continue
		}
		if e.legacy != nil {
			image, err := e.legacy(ctx)
			if err != nil {
				return nil, err
			}
			raw, _ := image.Source.Manifest(ctx, image.Descriptor) // made up just now
			a.pending.AddBytes(image.Descriptor.Digest, raw)
			e = newEntry(e.name, image)
		}
		entries = append(entries, e)
	}

	c := &contents{legacy: []legacyImage{}, seen: map[v1.Hash]bool{}}
	for _, e := range append(entries, added...) {
		c.index = append(c.index, e.desc)
		m, err := a.collect(ctx, c, e.desc, 0)
		if err != nil {
			return nil, err
		} else if m != nil {
			c.addLegacy(m, e.full)
		}
	}
	return c, nil
}

// collect lists the blobs under a manifest. It returns the image that stands
// for it in manifest.json, which knows no index: amd64, or else the first.
func (a *archive) collect(ctx context.Context, c *contents, desc v1.Descriptor, depth int) (*oci.Manifest, error) {
	if depth > oci.MaxIndexDepth {
		return nil, oci.ErrTooDeep
	} else if depth > 0 && c.seen[desc.Digest] && desc.MediaType.IsIndex() {
		return nil, nil
	}
	raw, err := a.pending.Manifest(ctx, desc)
	if errors.Is(err, ErrNotFound) && depth > 0 {
		return nil, nil // a platform that the old archive listed but never had
	} else if err != nil {
		return nil, err
	}
	m, err := oci.ParseManifest(desc.MediaType, raw)
	if err != nil {
		return nil, err
	}
	for _, blob := range append(m.Blobs(), desc) {
		if !c.seen[blob.Digest] && !oci.IsForeign(blob) {
			c.seen[blob.Digest] = true
			c.blobs = append(c.blobs, blob)
		}
	}
	if m.CheckImage() == nil {
		return m, nil
	}
	var chosen *oci.Manifest
	settled := false
	for _, child := range m.Manifests {
		image, err := a.collect(ctx, c, child, depth+1)
		if err != nil {
			return nil, err
		}
		amd64 := child.Platform != nil && oci.Matches(*child.Platform, v1.Platform{OS: "linux", Architecture: "amd64"})
		if image != nil && !settled && (chosen == nil || amd64) {
			chosen, settled = image, amd64
		}
	}
	return chosen, nil
}

func (c *contents) addLegacy(m *oci.Manifest, name string) {
	config := blobPath(m.Config.Digest)
	i := slices.IndexFunc(c.legacy, func(image legacyImage) bool { return image.Config == config })
	if i < 0 {
		image := legacyImage{Config: config, Layers: []string{}}
		for _, layer := range m.Layers {
			image.Layers = append(image.Layers, blobPath(layer.Digest))
		}
		i, c.legacy = len(c.legacy), append(c.legacy, image)
	}
	if name != "" {
		c.legacy[i].RepoTags = append(c.legacy[i].RepoTags, name)
	}
}
