package layer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

const tarBlock = 512

// run is a stretch of a tar, and the same as deflate blocks that end on a byte
// boundary. Runs are the costly part of a layer, and are shared between bases.
type run struct {
	deflated *io.SectionReader
	plain    func() io.Reader
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// assemble joins head, the runs, some padding and the end of the tar into one
// gzip member, as pigz does.
func assemble(ctx context.Context, head []byte, body []run, padding int64) (*Layer, error) {
	tail := make([]byte, padding+2*tarBlock)
	gzipHeader := []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff} // no name, no time, no OS
	l := &Layer{parts: []*io.SectionReader{section(gzipHeader), section(deflateRun(bytes.NewReader(head), false))}}
	plain := []io.Reader{bytes.NewReader(head)}
	for _, r := range body {
		l.parts, plain = append(l.parts, r.deflated), append(plain, r.plain())
	}
	l.parts, plain = append(l.parts, section(deflateRun(bytes.NewReader(tail), true))), append(plain, bytes.NewReader(tail))

	sum, diffID, crc := sha256.New(), sha256.New(), crc32.NewIEEE()
	var tarSize int64
	var g errgroup.Group
	g.Go(func() (err error) {
		tarSize, err = io.Copy(io.MultiWriter(diffID, crc), flight.Reader(ctx, io.MultiReader(plain...)))
		return err
	})
	g.Go(func() (err error) {
		l.Size, err = io.Copy(sum, flight.Reader(ctx, l.Reader()))
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	trailer := binary.LittleEndian.AppendUint32(nil, crc.Sum32())
	trailer = binary.LittleEndian.AppendUint32(trailer, uint32(tarSize))
	sum.Write(trailer)
	l.parts, l.Size = append(l.parts, section(trailer)), l.Size+int64(len(trailer))
	l.Digest, l.DiffID = oci.Sum(sum), oci.Sum(diffID)
	return l, nil
}
