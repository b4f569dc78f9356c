package rootfs

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/verify"
)

// RTKPath is where a twin has rtk. Its folder stays on PATH even when a login shell resets that.
const RTKPath = "/usr/local/bin/rtk"

// Layer is a gzipped tar that holds rtk, or a Plan's items. The same files and
// parent folders always give the same bytes.
type Layer struct {
	Digest v1.Hash // of the gzipped bytes
	DiffID v1.Hash // of the tar
	Size   int64
	// RealPath is where RTKPath leads after the base's symlinks. Only rtk's layer has it.
	RealPath string

	parts []*io.SectionReader
}

// Reader returns a new reader of the gzipped bytes.
func (l *Layer) Reader() io.Reader {
	readers := make([]io.Reader, len(l.parts))
	for i, part := range l.parts {
		readers[i] = oci.Rewound(part)
	}
	return io.MultiReader(readers...)
}

// Build returns a layer that adds the rtk executable and its licence files to the base, and
// changes nothing else. The error is ErrBadPath if something in the base is in the way.
func (b *Base) Build(ctx context.Context, bin *verify.Binary) (*Layer, error) {
	if bin == nil || bin.Digest() == "" {
		return nil, errors.New("build layer: the binary does not come from package verify")
	}
	// Compression and the scan are the two slow steps, so they run side by side.
	go b.cache.deflate(ctx, bin) //nolint:errcheck // this only starts the work; the second call of deflate returns any error

	b.Expect(slices.Collect(maps.Keys(bin.Licences()))...)
	dirs := folders{}
	dir, err := dirs.prepare(ctx, b, path.Dir(RTKPath))
	if err != nil {
		return nil, err
	}
	realPath := path.Join(dir, path.Base(RTKPath))
	if _, err := b.replaceable(ctx, realPath); err != nil {
		return nil, err
	}
	if len(bin.Licences()) > 0 {
		if dir, err = dirs.prepare(ctx, b, twin.LicenceDir); err != nil {
			return nil, err
		}
	}
	for name := range bin.Licences() {
		if _, err := b.replaceable(ctx, path.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	head, err := tarHead(ctx, dirs, dir, realPath, bin)
	if err != nil {
		return nil, err
	}
	key := oci.Describe("", head).Digest.Hex + bin.Digest().String()
	return b.cache.layers.Do(ctx, key, func() (*Layer, error) {
		body, err := b.cache.deflate(ctx, bin)
		if err != nil {
			return nil, err
		}
		executable := segment{section(body), func() io.Reader { return bin.Reader() }}
		l, err := assemble(ctx, head, []segment{executable}, -bin.Reader().Size()&(tarBlock-1))
		if err == nil {
			l.RealPath = realPath
		}
		return l, err
	})
}

// tarHead returns the layer's tar up to the first byte of rtk, which is its last file.
func tarHead(ctx context.Context, dirs folders, docDir, realPath string, bin *verify.Binary) ([]byte, error) {
	var buf bytes.Buffer
	tw := tar.NewWriter(&buf)
	if err := dirs.write(tw); err != nil {
		return nil, err
	}
	licences := bin.Licences()
	for _, name := range slices.Sorted(maps.Keys(licences)) {
		p := path.Join(docDir, name)
		licence := Placed{Item: Document(p, []byte(licences[name])), RealPath: p}
		if err := licence.write(ctx, tw, nil); err != nil {
			return nil, err
		}
	}
	h := header(tar.TypeReg, realPath, 0o755)
	h.Size = bin.Reader().Size()
	err := tw.WriteHeader(h)
	return buf.Bytes(), err
}
