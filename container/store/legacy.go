package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// legacyFile lists the images of a docker-archive.
const legacyFile = "manifest.json"

// legacyImage is one entry of manifest.json.
type legacyImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (f *archiveFile) legacyEntries(ctx context.Context) ([]entry, error) {
	data, err := f.tar.readJSON(legacyFile)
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
		f.legacyFiles = append(append(f.legacyFiles, image.Config), image.Layers...)
		e := entry{synthesize: func(ctx context.Context) (Image, error) { return f.synthesizeManifest(ctx, image) }}
		if len(image.RepoTags) == 0 {
			config, err := f.tar.read(image.Config, oci.MaxConfigSize)
			if err := cmp.Or(err, context.Cause(ctx)); err != nil {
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

// synthesizeManifest builds a manifest for a legacy image, without changing its config or layers.
func (f *archiveFile) synthesizeManifest(ctx context.Context, image legacyImage) (Image, error) {
	raw, err := f.tar.read(image.Config, oci.MaxConfigSize)
	if err != nil {
		return Image{}, err
	}
	m := v1.Manifest{SchemaVersion: 2, MediaType: types.DockerManifestSchema2, Layers: []v1.Descriptor{}}
	m.Config = oci.Describe(types.DockerConfigJSON, raw)
	config, err := oci.ParseConfig(raw, len(image.Layers))
	if err != nil {
		return Image{}, err
	}
	_, again := f.elsewhere.LoadOrStore(m.Config.Digest, f.tar.open(image.Config))
	if named, ok := digestInName(image.Config); ok && named != m.Config.Digest && !again {
		f.client.warn(fmt.Sprintf("the config %s was edited or damaged after it was saved: its digest is %s; it is used as it is",
			image.Config, m.Config.Digest))
	}

	needsOCI := false
	for i, name := range image.Layers {
		member := legacyLayer{name, config.RootFS.DiffIDs[i]}
		layer, err := f.layers.Do(ctx, member, func() (v1.Descriptor, error) { return f.describeLayer(ctx, member) })
		if err != nil {
			return Image{}, err
		}
		needsOCI = needsOCI || layer.MediaType == types.OCILayerZStd // Docker's manifests have no media type for zstd
		m.Layers = append(m.Layers, layer)
	}
	made := &oci.Manifest{MediaType: m.MediaType, Raw: rawjson.Encode(m)}
	if needsOCI {
		if made, err = made.Retype(); err != nil {
			return Image{}, err
		}
	}
	result := imageInMemory(f, made.MediaType, made.Raw)
	result.LegacyID = m.Config.Digest
	return result, nil
}

// legacyLayer is a layer's file name in the archive, with the diff ID that the config gives for it.
type legacyLayer struct {
	name   string
	diffID v1.Hash
}

// describeLayer returns a layer's descriptor, and makes the layer readable by its
// digest. An uncompressed layer is not read here, because its digest is its diff ID.
func (f *archiveFile) describeLayer(ctx context.Context, layer legacyLayer) (desc v1.Descriptor, err error) {
	r := f.tar.open(layer.name)
	if r == nil {
		return desc, fmt.Errorf("layer %q: %w in the archive", layer.name, ErrNotFound)
	}
	desc = v1.Descriptor{MediaType: types.DockerUncompressedLayer, Digest: layer.diffID}
	switch oci.SniffAt(r) {
	case oci.Plain:
	case oci.Gzip:
		desc.MediaType = types.DockerLayer
		desc.Digest, err = layer.digest(ctx, r)
	case oci.Zstd:
		desc.MediaType = types.OCILayerZStd
		desc.Digest, err = layer.digest(ctx, r)
	default: // xz and bzip2 have no media type, so such a layer is decompressed
		var plain oci.Spooled
		plain, err = oci.FillSpool(func(w io.Writer) error { return layer.unpack(ctx, r, w) })
		r = plain.SectionReader
	}
	if err != nil {
		return desc, err
	}
	desc.Size = r.Size()
	f.elsewhere.Store(desc.Digest, r)
	return desc, nil
}

// digest computes the digest of a compressed layer. If the layer's file name is not
// that digest, the layer is also verified against its diff ID.
func (l legacyLayer) digest(ctx context.Context, r *io.SectionReader) (v1.Hash, error) {
	digest, _, err := v1.SHA256(flight.Reader(ctx, oci.Rewound(r)))
	if named, _ := digestInName(l.name); err != nil || named == digest {
		return digest, err
	}
	return digest, l.unpack(ctx, r, io.Discard)
}

// unpack decompresses the layer into the writer, and checks it against the diff ID.
func (l legacyLayer) unpack(ctx context.Context, r *io.SectionReader, w io.Writer) error {
	var got v1.Hash
	content, err := oci.Decompress(oci.Rewound(r))
	if err == nil {
		defer content.Close()
		got, _, err = v1.SHA256(io.TeeReader(flight.Reader(ctx, content), w))
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("layer %s: %w", l.name, damaged(err))
	case got != l.diffID:
		return fmt.Errorf("layer %s is %w: it does not unpack to %s", l.name, ErrCorrupt, l.diffID)
	}
	return nil
}

// digestInName returns the digest that a file in an archive is named after, if there is one.
func digestInName(name string) (v1.Hash, bool) {
	hex, _, _ := strings.Cut(strings.TrimPrefix(path.Base(name), "sha256:"), ".")
	digest, err := v1.NewHash("sha256:" + hex)
	return digest, err == nil
}
