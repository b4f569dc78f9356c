package oci

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// Manifest is a view, for reading only, of an image manifest or an index.
// Edits go through the raw JSON, so that unknown fields survive.
type Manifest struct {
	SchemaVersion int               `json:"schemaVersion"`
	MediaType     types.MediaType   `json:"mediaType"`
	ArtifactType  string            `json:"artifactType"`
	Config        *v1.Descriptor    `json:"config"`
	Layers        []v1.Descriptor   `json:"layers"`
	Manifests     []v1.Descriptor   `json:"manifests"`
	Subject       *v1.Descriptor    `json:"subject"`
	Annotations   map[string]string `json:"annotations"`

	Raw []byte `json:"-"` // the bytes that were parsed
}

// ParseManifest parses an image manifest or an index. The result always has a
// MediaType: the one in the document, or else the declared one, or else one inferred
// from its fields. If the declared type is not a known manifest type, the document is
// not parsed, and only MediaType and Raw are set.
func ParseManifest(declared types.MediaType, raw []byte) (*Manifest, error) {
	generic := slices.Contains([]types.MediaType{"", "application/json", "application/octet-stream", "text/plain"}, declared)
	if !generic && !declared.IsImage() && !declared.IsIndex() {
		return &Manifest{MediaType: declared, Raw: raw}, nil
	}
	m := Manifest{Raw: raw}
	if err := json.Unmarshal(raw, &m); err != nil {
		return nil, fmt.Errorf("malformed manifest: %w", err)
	}
	switch {
	case m.MediaType != "":
	case !generic:
		m.MediaType = declared
	case m.SchemaVersion == 1:
		m.MediaType = types.DockerManifestSchema1
	case m.Config != nil:
		m.MediaType = types.OCIManifestSchema1
	default:
		m.MediaType = types.OCIImageIndex
	}
	switch {
	case len(m.Manifests) > MaxManifests:
		return nil, fmt.Errorf("an index has %d entries, over the limit of %d", len(m.Manifests), MaxManifests)
	case len(m.Layers) > MaxLayers:
		return nil, fmt.Errorf("an image has %d layers, over the limit of %d", len(m.Layers), MaxLayers)
	case m.MediaType.IsImage() && m.Config == nil:
		return nil, fmt.Errorf("malformed manifest: it has the type %s but no config", m.MediaType)
	}
	for _, d := range slices.Concat(m.Manifests, m.Blobs()) {
		if d.Digest == (v1.Hash{}) || d.Size < 0 {
			return nil, fmt.Errorf("malformed manifest: an entry of type %q lacks a digest or a size", d.MediaType)
		}
	}
	return &m, nil
}

// DocumentReader reads a manifest or a config.
type DocumentReader = func(context.Context, v1.Descriptor) ([]byte, error)

// ReadManifest reads and parses the manifest at desc.
func ReadManifest(ctx context.Context, read DocumentReader, desc v1.Descriptor) (*Manifest, error) {
	raw, err := read(ctx, desc)
	if err != nil {
		return nil, err
	}
	return ParseManifest(desc.MediaType, raw)
}

// Blobs returns the config and the layers.
func (m *Manifest) Blobs() []v1.Descriptor {
	if m.Config == nil {
		return nil
	}
	return append([]v1.Descriptor{*m.Config}, m.Layers...)
}

// StoredBlobs returns the config and the layers, except for foreign layers, which are
// downloaded from their own URLs and never copied.
func (m *Manifest) StoredBlobs() []v1.Descriptor {
	return slices.DeleteFunc(m.Blobs(), func(d v1.Descriptor) bool { return len(d.URLs) > 0 && !d.MediaType.IsDistributable() })
}

// CheckImage returns ErrNotImage unless m is one runnable image.
func (m *Manifest) CheckImage() error {
	switch {
	case m.MediaType.IsSchema1():
		return fmt.Errorf("%w of today's formats: Docker schema 1 is obsolete; "+
			"convert it with `skopeo copy --format v2s2`", ErrNotImage)
	case !m.MediaType.IsImage():
		return fmt.Errorf("%w: its type is %s", ErrNotImage, m.MediaType)
	case !m.Config.MediaType.IsConfig():
		return fmt.Errorf("%w: it is an artifact of type %s", ErrNotImage, m.Config.MediaType)
	}
	for _, l := range m.Layers {
		// Signatures and attestations may use an image's config type, so only the types of
		// their layers tell them from images.
		t := string(l.MediaType)
		isLayer := strings.HasPrefix(t, "application/vnd.oci.image.layer.") ||
			strings.HasPrefix(t, "application/vnd.docker.image.rootfs.")
		if !isLayer || strings.HasSuffix(t, "+encrypted") {
			return fmt.Errorf("%w: it has a layer of type %s", ErrNotImage, t)
		}
	}
	return nil
}

// CheckLayers fails for an image whose layers are not ordinary tar files, such as a
// Nydus or OverlayBD image. Those need a special containerd snapshotter, which would
// not show the files of an added layer.
func (m *Manifest) CheckLayers() error {
	for _, l := range m.Layers {
		switch {
		case !strings.Contains(string(l.MediaType), ".tar"):
			return fmt.Errorf("it has a layer of type %s, which is no tar", l.MediaType)
		case l.Annotations["containerd.io/snapshot/nydus-bootstrap"] != "":
			return errors.New("its layers are in the Nydus format")
		case l.Annotations["containerd.io/snapshot/overlaybd/blob-digest"] != "":
			return errors.New("its layers are in the OverlayBD format")
		}
	}
	return nil
}

// IsDocker reports whether a manifest type is Docker's rather than OCI's.
func IsDocker(t types.MediaType) bool {
	return t == types.DockerManifestSchema2 || t == types.DockerManifestList
}

// Attests reports whether an index entry is a BuildKit attestation, and returns the
// digest of the image that it describes.
func Attests(entry v1.Descriptor) (subject string, ok bool) {
	_, ok = entry.Annotations["vnd.docker.reference.type"]
	return entry.Annotations["vnd.docker.reference.digest"], ok
}

var ociTypes = map[types.MediaType]types.MediaType{
	types.DockerManifestList:                            types.OCIImageIndex,
	types.DockerManifestSchema2:                         types.OCIManifestSchema1,
	types.DockerConfigJSON:                              types.OCIConfigJSON,
	types.DockerLayer:                                   types.OCILayer,
	types.DockerUncompressedLayer:                       types.OCIUncompressedLayer,
	types.DockerForeignLayer:                            types.OCIRestrictedLayer,
	"application/vnd.docker.image.rootfs.diff.tar.zstd": types.OCILayerZStd,
}

// WithDockerTypes undoes [Manifest.Retype] on the text of a manifest.
func WithDockerTypes(raw []byte) []byte {
	for docker, oci := range ociTypes {
		raw = bytes.ReplaceAll(raw, []byte(`"`+oci+`"`), []byte(`"`+docker+`"`))
	}
	return raw
}

// Retype returns m with OCI's media types in place of Docker's: its own, and
// those of its config and layers. If it has none of them, that is m itself.
func (m *Manifest) Retype() (*Manifest, error) {
	changed := IsDocker(m.MediaType)
	retype := func(o *rawjson.Object) {
		var was types.MediaType
		_ = json.Unmarshal(o.Raw(o.Field("mediaType")), &was) // a manifest may state none
		if to, isDocker := ociTypes[was]; isDocker {
			o.Set(o.Field("mediaType"), to)
			changed = true
		}
	}
	manifest := rawjson.Parse(m.Raw)
	retype(manifest)
	if !m.MediaType.IsIndex() {
		rawjson.Edit(manifest, "config", retype)
		rawjson.Edit(manifest, "layers", func(layers *[]*rawjson.Object) {
			for _, layer := range *layers {
				retype(layer)
			}
		})
	}
	if !changed {
		return m, nil
	}
	return ParseManifest(cmp.Or(ociTypes[m.MediaType], m.MediaType), rawjson.Encode(manifest))
}
