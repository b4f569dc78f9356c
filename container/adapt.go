package container

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

// Images out of archives do not always suit their destination as they are.

func (r *renderer) mustAdapt(root *node) bool {
	return len(root.all(roleAbsent)) > 0 || r.mustRetype() || slices.ContainsFunc(root.all(roleImage), r.mustGzip)
}

// mustRetype holds for a legacy archive, which has no media types to keep, on
// its way to where older podman and skopeo select only OCI types.
func (r *renderer) mustRetype() bool {
	return r.base.LegacyID != (v1.Hash{}) && (r.target == store.Layout || r.target == store.OCIArchive)
}

// mustGzip holds for plain layers in a Docker manifest, which Quay refuses.
func (r *renderer) mustGzip(n *node) bool {
	return r.target == store.Registry && r.base.Kind != store.Registry &&
		n.manifest != nil && oci.IsDocker(n.manifest.MediaType) && slices.ContainsFunc(n.manifest.Layers, isPlain)
}

func isPlain(layer v1.Descriptor) bool {
	return layer.MediaType == types.DockerUncompressedLayer || layer.MediaType == types.OCIUncompressedLayer
}

// adapted returns an image's manifest as the destination needs it, and its type.
func (r *renderer) adapted(ctx context.Context, n *node) (*rawjson.Object, types.MediaType, error) {
	if r.mustRetype() {
		var m v1.Manifest
		err := json.Unmarshal(n.raw, &m)
		oci.Retype(&m)
		return rawjson.Parse(rawjson.Encode(m)), m.MediaType, err
	}
	manifest := rawjson.Parse(n.raw)
	if !r.mustGzip(n) {
		return manifest, n.manifest.MediaType, nil
	}
	var layers []*rawjson.Object
	_ = json.Unmarshal(manifest.Raw(manifest.Field("layers")), &layers) // ParseManifest has read the same
	for i, plain := range n.baseLayers() {
		if !isPlain(plain) {
			continue
		}
		gz, err := r.in.gzipped.Do(ctx, plain.Digest, func() (gzippedLayer, error) { return gzipLayer(ctx, r.base.Source, plain) })
		if err != nil {
			return nil, "", fmt.Errorf("compress layer %s: %w", oci.Short(plain.Digest), err)
		}
		if gz.file != nil {
			r.overlay.Add(gz.desc.Digest, func() io.Reader { return io.NewSectionReader(gz.file, 0, gz.desc.Size) })
			repoint(layers[i], gz.desc)
		}
		layers[i].Set(layers[i].Field("mediaType"), types.DockerLayer)
	}
	manifest.Set(manifest.Field("layers"), layers)
	return manifest, n.manifest.MediaType, nil
}

// gzippedLayer is in a file without a name, which goes when it is collected.
type gzippedLayer struct {
	desc v1.Descriptor
	file *os.File // nil if the layer was gzipped all along
}

// gzipLayer goes by the bytes, as some tools type a layer as plain whatever it is.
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
	if gz.file, err = oci.Spool(); err != nil {
		return gz, err
	}
	sum := sha256.New()
	zw := gzip.NewWriter(io.MultiWriter(gz.file, sum))
	if _, err = io.Copy(zw, flight.Reader(ctx, content)); err == nil {
		err = zw.Close()
	}
	if err == nil {
		gz.desc.Size, err = gz.file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		gz.file.Close()
	}
	gz.desc.Digest = oci.Sum(sum)
	return gz, err
}
