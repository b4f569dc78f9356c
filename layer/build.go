package layer

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"path"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/twin"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	// Path is where rtk is found in a patched image. A login shell resets PATH,
	// and this folder survives that.
	Path = "/usr/local/bin/rtk"
)

// Layer is a gzipped tar that holds rtk. The same executable and parent
// folders always give the same bytes.
type Layer struct {
	Digest v1.Hash // of the gzipped bytes
	DiffID v1.Hash // of the tar
	Size   int64
	// RealPath is Path after the base's symlinks.
	RealPath string

	parts [][]byte
}

// Reader returns a new reader of the gzipped bytes.
func (l *Layer) Reader() io.Reader {
	readers := make([]io.Reader, len(l.parts))
	for i, part := range l.parts {
		readers[i] = bytes.NewReader(part)
	}
	return io.MultiReader(readers...)
}

// Build returns the layer that adds bin to the base and changes nothing else.
// The error is ErrBadPath if the base has no place for it.
func (b *Base) Build(ctx context.Context, bin *verify.Binary) (*Layer, error) {
	if bin == nil || bin.Digest() == "" {
		return nil, errors.New("build layer: the binary does not come from package verify")
	}
	// Compression and the scan are the two slow steps, so they run side by side.
	go b.cache.deflate(ctx, bin) //nolint:errcheck // the call below reports it

	dirs := folders{}
	dir, err := dirs.place(ctx, b, path.Dir(Path))
	if err != nil {
		return nil, err
	}
	realPath := path.Join(dir, path.Base(Path))
	if err := b.checkReplaceable(realPath); err != nil {
		return nil, err
	}
	if len(bin.Licences()) > 0 {
		if dir, err = dirs.place(ctx, b, twin.LicenceDir); err != nil {
			return nil, err
		}
	}
	head, err := tarHead(dirs, dir, realPath, bin)
	if err != nil {
		return nil, err
	}
	key := oci.Describe("", head).Digest.Hex + bin.Digest().String()
	return b.cache.layers.Do(ctx, key, func() (*Layer, error) {
		body, err := b.cache.deflate(ctx, bin)
		if err != nil {
			return nil, err
		}
		return assemble(head, body, bin, realPath), nil
	})
}

// tarHead returns the tar up to the first byte of the executable, its last file.
func tarHead(dirs folders, docDir, realPath string, bin *verify.Binary) ([]byte, error) {
	var buf bytes.Buffer
	tw := tar.NewWriter(&buf)
	for _, h := range dirs.sorted() {
		if err := tw.WriteHeader(h); err != nil {
			return nil, err
		}
	}
	licences := bin.Licences()
	for _, name := range slices.Sorted(maps.Keys(licences)) {
		h := header(tar.TypeReg, path.Join(docDir, name), 0o644)
		h.Size = int64(len(licences[name]))
		if err := tw.WriteHeader(h); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(tw, licences[name]); err != nil {
			return nil, err
		}
	}
	h := header(tar.TypeReg, realPath, 0o755)
	h.Size = bin.Reader().Size()
	err := tw.WriteHeader(h)
	return buf.Bytes(), err
}

// assemble joins three runs of deflate blocks into one gzip member, as pigz
// does. The costly one, body, does not depend on the base.
func assemble(head, body []byte, bin *verify.Binary, realPath string) *Layer {
	const block = 512
	size := bin.Reader().Size()
	tail := make([]byte, (block-size%block)%block+2*block) // padding, and the end of the tar

	writeTar := func(w io.Writer) int64 {
		n, _ := io.Copy(w, io.MultiReader(bytes.NewReader(head), bin.Reader(), bytes.NewReader(tail)))
		return n
	}
	diffID, crc := sha256.New(), crc32.NewIEEE()
	var hashing sync.WaitGroup
	hashing.Go(func() { writeTar(diffID) })
	tarSize := writeTar(crc)

	gzipHeader := []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff} // no name, no time, no OS
	trailer := binary.LittleEndian.AppendUint32(nil, crc.Sum32())
	trailer = binary.LittleEndian.AppendUint32(trailer, uint32(tarSize))
	l := &Layer{
		RealPath: realPath,
		parts:    [][]byte{gzipHeader, deflateRun(bytes.NewReader(head), false), body, deflateRun(bytes.NewReader(tail), true), trailer},
	}
	sum := sha256.New()
	l.Size, _ = io.Copy(sum, l.Reader()) // memory cannot fail
	hashing.Wait()
	l.Digest, l.DiffID = oci.Sum(sum), oci.Sum(diffID)
	return l
}
