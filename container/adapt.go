package container

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
)

// retype converts the loaded manifests under root from Docker's media types to
// OCI's. The nodes keep their descriptors, so that those still identify the base.
func retype(root *node) (err error) {
	for _, n := range root.all(roleIndex, roleImage) {
		was := n.manifest
		if was == nil {
			continue
		} else if n.manifest, err = was.Retype(); err != nil {
			return err
		}
		n.converted = n.manifest != was
	}
	return nil
}

// mustAdapt reports whether an image from a layout or an archive has to be changed
// before its destination can accept it.
func (r *renderer) mustAdapt(root *node) bool {
	return len(root.all(roleAbsent)) > 0 || r.mustRetype() || slices.ContainsFunc(root.all(roleImage), r.mustGzip)
}

// mustRetype reports whether an image is going from a legacy docker-archive to an OCI
// layout or archive, and so must be given OCI media types. The legacy format states no
// media types, and older podman and skopeo cannot select an image with Docker's types
// from a layout.
func (r *renderer) mustRetype() bool {
	return r.base.LegacyID != (v1.Hash{}) && (r.target == store.Layout || r.target == store.OCIArchive)
}

// mustGzip reports whether a local image has uncompressed layers in a Docker
// manifest, and is going to a registry. Quay refuses such a manifest.
func (r *renderer) mustGzip(n *node) bool {
	return r.target == store.Registry && r.base.Kind != store.Registry &&
		n.manifest != nil && oci.IsDocker(n.manifest.MediaType) && slices.ContainsFunc(n.manifest.Layers, isPlain)
}

func isPlain(layer v1.Descriptor) bool {
	return layer.MediaType == types.DockerUncompressedLayer || layer.MediaType == types.OCIUncompressedLayer
}

// adapted returns an image's manifest for editing, with its layers compressed if
// the destination requires that.
func (r *renderer) adapted(ctx context.Context, n *node) (*rawjson.Object, error) {
	manifest := rawjson.Parse(n.manifest.Raw)
	if !r.mustGzip(n) {
		return manifest, nil
	}
	var layers []*rawjson.Object
	_ = json.Unmarshal(manifest.Raw(manifest.Field("layers")), &layers) // this JSON was parsed without error when it was loaded
	for i, plain := range n.baseLayers() {
		if !isPlain(plain) {
			continue
		}
		gz, err := r.in.pool.gzipped.Do(ctx, plain.Digest, func() (gzippedLayer, error) { return gzipLayer(ctx, r.base.Source, plain) })
		if err != nil {
			return nil, fmt.Errorf("compress layer %s: %w", oci.Short(plain.Digest), err)
		}
		if gz.content != nil {
			r.overlay.Add(gz.desc.Digest, func() io.Reader { return oci.Rewound(gz.content) })
			repoint(layers[i], gz.desc)
		}
		layers[i].Set(layers[i].Field("mediaType"), types.DockerLayer)
	}
	manifest.Set(manifest.Field("layers"), layers)
	return manifest, nil
}

type gzippedLayer struct {
	desc    v1.Descriptor
	content *io.SectionReader // nil if the layer was already compressed with gzip
}

// gzipLayer compresses a layer into a temporary file. It first looks at the layer's
// bytes, because some tools declare a layer uncompressed when it is not.
func gzipLayer(ctx context.Context, src store.Source, plain v1.Descriptor) (gz gzippedLayer, err error) {
	r, err := src.Blob(ctx, plain)
	if err != nil {
		return gz, err
	}
	defer r.Close()
	blob := bufio.NewReader(r)
	head, err := blob.Peek(oci.SniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return gz, err
	} else if oci.Sniff(head) == oci.Gzip {
		return gzippedLayer{desc: plain}, nil
	}
	content, err := oci.Decompress(blob)
	if err != nil {
		return gz, err
	}
	defer content.Close()
	sum := sha256.New()
	spooled, err := oci.FillSpool(func(w io.Writer) error {
		zw := gzip.NewWriter(io.MultiWriter(w, sum))
		_, err := io.Copy(zw, flight.Reader(ctx, content))
		return cmp.Or(err, zw.Close())
	})
	if err != nil {
		return gz, err
	}
	return gzippedLayer{v1.Descriptor{Digest: oci.Sum(sum), Size: spooled.Size()}, spooled.SectionReader}, nil
}
