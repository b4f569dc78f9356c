//go:build e2e && bench

package bench

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Images go straight into the first registry's storage. By its API, setting up
// 2,000 repositories and 10 GB would take longer than the benchmark.

type layer struct {
	v1.Descriptor
	diffID v1.Hash
}

// piece is a part of a tar, and the same as a gzip member. Both can be joined.
type piece struct{ plain, gzipped []byte }

func compress(plain []byte) piece {
	var out bytes.Buffer
	zw := gzip.NewWriter(&out)
	kit.Must(zw.Write(plain))
	kit.Must(0, zw.Close())
	return piece{plain, out.Bytes()}
}

func (w *world) store(path string, parts ...[]byte) {
	path = filepath.Join(w.storage, path)
	w.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f := kit.Must(os.Create(path))
	for _, part := range parts {
		kit.Must(f.Write(part))
	}
	w.must(f.Close())
}

func digest(parts [][]byte) (sum v1.Hash, size int64) {
	h := sha256.New()
	for _, part := range parts {
		size += int64(kit.Must(h.Write(part)))
	}
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(h.Sum(nil))}, size
}

func (w *world) blob(mediaType types.MediaType, parts ...[]byte) v1.Descriptor {
	sum, size := digest(parts)
	w.store(fmt.Sprintf("blobs/sha256/%.2s/%[1]s/data", sum.Hex), parts...)
	return v1.Descriptor{MediaType: mediaType, Digest: sum, Size: size}
}

func (w *world) layer(pieces ...piece) layer {
	var plain, gzipped [][]byte
	for _, p := range pieces {
		plain, gzipped = append(plain, p.plain), append(gzipped, p.gzipped)
	}
	diffID, _ := digest(plain)
	return layer{w.blob(types.OCILayer, gzipped...), diffID}
}

// publish tags an image of the layers, and returns its name through the proxy.
// Each tag's image has a config of its own.
func (w *world) publish(repo, tag string, layers ...layer) string {
	config := v1.ConfigFile{OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, Labels: map[string]string{"tag": tag},
	}}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1}
	for _, l := range layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, l.diffID)
		config.History = append(config.History, v1.History{CreatedBy: "bench"})
		manifest.Layers = append(manifest.Layers, l.Descriptor)
	}
	manifest.Config = w.blob(types.OCIConfigJSON, kit.JSON(config))
	link := func(dir string, to v1.Hash) {
		w.store(filepath.Join("repositories", repo, dir, "link"), []byte(to.String()))
	}
	for _, blob := range append(manifest.Layers, manifest.Config) {
		link("_layers/sha256/"+blob.Digest.Hex, blob.Digest)
	}
	top := w.blob(manifest.MediaType, kit.JSON(manifest)).Digest
	link("_manifests/revisions/sha256/"+top.Hex, top)
	link("_manifests/tags/"+tag+"/current", top)
	return w.first + "/" + repo + ":" + tag
}

// debianFiles returns the first so many bytes of Debian's files, under a
// prefix, as a tar without its end.
func (w *world) debianFiles(prefix string, limit int) []byte {
	f := kit.Must(os.Open(rig.Tool(w.T, "debian.tar")))
	defer f.Close()
	var out bytes.Buffer
	tr, tw := tar.NewReader(f), tar.NewWriter(&out)
	for out.Len() < limit {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		w.must(err)
		h.Name, h.Format = prefix+h.Name, tar.FormatUnknown
		if h.Typeflag == tar.TypeLink {
			h.Linkname = prefix + h.Linkname
		}
		w.must(tw.WriteHeader(h))
		kit.Must(io.Copy(tw, tr))
	}
	w.must(tw.Flush())
	return out.Bytes()
}

// debianLayer is Debian's files, or some of them, as one gzip stream.
func (w *world) debianLayer(prefix string, limit int) layer {
	return w.layer(compress(append(w.debianFiles(prefix, limit), kit.Tar()...)))
}

// newLayer holds one file of random bytes, so nothing has seen it before.
func (w *world) newLayer(size int) layer {
	data := make([]byte, size)
	kit.Must(rand.Read(data))
	return w.layer(compress(kit.Tar(kit.Dir("app"), kit.Text("app/"+w.fresh("build"), string(data)))))
}

// applicationLayers returns Debian and ten layers above it, none of which has
// /usr/local/bin. With a new one of 1 MB on top they make about 170 MB.
func (w *world) applicationLayers() []layer {
	layers := []layer{w.debian()}
	for i, kilobytes := range []int{140_000, 68_000, 30_000, 15_000, 8000, 4000, 2000, 1000, 100, 10} {
		layers = append(layers, w.debianLayer(fmt.Sprintf("opt/%d/", i), kilobytes*1000/w.shrink))
	}
	return layers
}

// largeBase returns an image whose one layer holds Debian over and over, to about
// so many gigabytes before compression.
func (w *world) largeBase(gigabytes int) string {
	if w.large[gigabytes] == "" {
		pieces, copied := []piece{compress(w.debianFiles("", math.MaxInt))}, compress(w.debianFiles("copy/", math.MaxInt))
		for len(pieces) < 6*gigabytes/w.shrink {
			pieces = append(pieces, copied)
		}
		w.large[gigabytes] = w.publish(w.fresh("large"), "1", w.layer(append(pieces, compress(kit.Tar()))...))
	}
	return w.large[gigabytes]
}
