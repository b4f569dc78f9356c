package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

// legacyFile lists the images of a docker-archive.
const legacyFile = "manifest.json"

type legacyImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (f *archiveFile) legacyEntries() ([]entry, error) {
	data, err := f.tar.read(legacyFile, oci.MaxManifestSize)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var images []legacyImage
	if err := json.Unmarshal(data, &images); err != nil {
		return nil, fmt.Errorf("%s is %w: %w", legacyFile, ErrCorrupt, err)
	} else if len(images) > oci.MaxManifests {
		return nil, fmt.Errorf("%s lists %d images, over the limit of %d", legacyFile, len(images), oci.MaxManifests)
	}
	var entries []entry
	for _, image := range images {
		e := entry{legacy: func(ctx context.Context) (Image, error) { return f.makeUpManifest(ctx, image) }}
		if len(image.RepoTags) == 0 {
			config, err := f.tar.read(image.Config, oci.MaxConfigSize)
			if err != nil {
				return nil, err
			}
			e.desc = oci.Describe("", config)
			entries = append(entries, e)
		}
		for _, name := range image.RepoTags {
			e.name, e.full = name, name
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// makeUpManifest describes a legacy image's members as they are.
func (f *archiveFile) makeUpManifest(ctx context.Context, image legacyImage) (Image, error) {
	raw, err := f.tar.read(image.Config, oci.MaxConfigSize)
	if err != nil {
		return Image{}, err
	}
	m := v1.Manifest{SchemaVersion: 2, MediaType: types.DockerManifestSchema2, Config: oci.Describe(types.DockerConfigJSON, raw), Layers: []v1.Descriptor{}}
	if named, ok := digestInName(image.Config); ok && named != m.Config.Digest {
		return Image{}, fmt.Errorf("%s is %w: its content has the digest %s", image.Config, ErrCorrupt, m.Config.Digest)
	}
	config, err := oci.ParseConfig(raw, len(image.Layers))
	if err != nil {
		return Image{}, err
	}
	f.elsewhere.Store(m.Config.Digest, image.Config)

	needsOCI := false
	for i, name := range image.Layers {
		layer, err := f.describeLayer(ctx, name, config.RootFS.DiffIDs[i])
		if err != nil {
			return Image{}, err
		}
		needsOCI = needsOCI || layer.MediaType == types.OCILayerZStd // Docker has no type for it
		f.elsewhere.Store(layer.Digest, name)
		m.Layers = append(m.Layers, layer)
	}
	if needsOCI {
		oci.Retype(&m)
	}
	result := madeUp(f, m.MediaType, rawjson.Encode(m))
	result.LegacyID = m.Config.Digest
	return result, nil
}

// describeLayer reads no plain layer: its digest is its diff ID, and is
// checked when the layer is used.
func (f *archiveFile) describeLayer(ctx context.Context, name string, diffID v1.Hash) (v1.Descriptor, error) {
	r := f.tar.open(name)
	if r == nil {
		return v1.Descriptor{}, fmt.Errorf("layer %q: %w in the archive", name, ErrNotFound)
	}
	desc := v1.Descriptor{MediaType: types.DockerUncompressedLayer, Digest: diffID, Size: r.Size()}
	switch oci.SniffAt(r) {
	case oci.Plain:
		return desc, nil
	case oci.Gzip:
		desc.MediaType = types.DockerLayer
	case oci.Zstd:
		desc.MediaType = types.OCILayerZStd
	}
	var err error
	if desc.Digest, _, err = v1.SHA256(oci.Interruptible(ctx, r)); err != nil {
		return desc, err
	}
	if named, _ := digestInName(name); named == desc.Digest {
		return desc, nil
	}
	// Nothing vouches for these bytes but the diff ID.
	var got v1.Hash
	content, err := oci.Decompress(io.NewSectionReader(r, 0, r.Size()))
	if err == nil {
		defer content.Close()
		got, _, err = v1.SHA256(oci.Interruptible(ctx, content))
	}
	if got != diffID && ctx.Err() == nil {
		err = fmt.Errorf("layer %s is %w: it does not unpack to %s", name, ErrCorrupt, diffID)
	}
	return desc, err
}

func digestInName(name string) (v1.Hash, bool) {
	hex, _, _ := strings.Cut(strings.TrimPrefix(path.Base(name), "sha256:"), ".")
	digest, err := v1.NewHash("sha256:" + hex)
	return digest, err == nil
}
