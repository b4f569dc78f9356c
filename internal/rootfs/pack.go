package rootfs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Pack returns the layer of a plan. The files are compressed into temporary
// files, which are reused for every base that has them at the same real paths.
func (c *Cache) Pack(ctx context.Context, plan *Plan) (*Layer, error) {
	if err := c.init().packing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.packing.Release(1)
	var head bytes.Buffer
	if err := plan.dirs.write(tar.NewWriter(&head)); err != nil {
		return nil, err
	}
	// Files from --copy are compressed separately from the others. They may be large and are
	// the same on every platform, so all platforms can then share the result.
	var local, others []Placed
	for _, f := range plan.Files {
		if f.Source != "" {
			local = append(local, f)
		} else {
			others = append(others, f)
		}
	}
	key := digest.FromBytes(head.Bytes()).String()
	var body []segment
	for _, files := range [][]Placed{local, others} {
		id := identify(files)
		r, err := c.spooled.Do(ctx, id, func() (segment, error) { return spool(ctx, files) })
		if err != nil {
			return nil, err
		}
		key, body = key+id, append(body, r)
	}
	return c.layers.Do(ctx, key, func() (*Layer, error) { return assemble(ctx, head.Bytes(), body, 0) })
}

// identify returns a hash of everything that decides the tar entries of the files.
func identify(files []Placed) string {
	sum := digest.SHA256.Digester()
	for _, f := range files {
		fmt.Fprintf(sum.Hash(), "%q %d %o %d:%d %q %s\n", f.RealPath, f.Type, f.Mode, f.UID, f.GID, f.Link, f.Digest)
	}
	return sum.Digest().String()
}

// spool compresses the tar entries of files into a temporary file.
func spool(ctx context.Context, files []Placed) (segment, error) {
	deflated, err := oci.FillSpool(func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 256<<10)
		zw, _ := flate.NewWriter(buffered, deflateLevel) // the level is valid
		tw, scratch := tar.NewWriter(zw), make([]byte, 128<<10)
		for _, f := range files {
			if err := f.write(ctx, tw, scratch); err != nil {
				return fmt.Errorf("pack %s: %w", f.Path, err)
			}
		}
		return cmp.Or(tw.Flush(), zw.Flush(), buffered.Flush())
	})
	plain := func() io.Reader {
		const lastBlock = "\x01\x00\x00\xff\xff" // an empty final block, which a segment lacks and the decompressor needs
		return flate.NewReader(io.MultiReader(oci.Rewound(deflated.SectionReader), strings.NewReader(lastBlock)))
	}
	return segment{deflated.SectionReader, plain}, err
}

// write writes the item to a tar. It fails if the file's content has changed since its digest
// was computed.
func (p Placed) write(ctx context.Context, tw *tar.Writer, scratch []byte) error {
	h := header(p.Type, p.RealPath, p.Mode)
	h.Uid, h.Gid, h.Size = p.UID, p.GID, p.Size
	if p.Type == tar.TypeSymlink {
		h.Mode, h.Linkname = 0o777, p.Link
		return tw.WriteHeader(h)
	}
	if err := tw.WriteHeader(h); err != nil {
		return err
	}
	content, err := p.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	sum := digest.SHA256.Digester()
	_, err = io.CopyBuffer(io.MultiWriter(tw, sum.Hash()), flight.Reader(ctx, content), scratch)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && sum.Digest() != p.Digest {
		return p.changed()
	}
	return err
}
