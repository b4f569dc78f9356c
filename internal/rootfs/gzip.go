package rootfs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/flate"
	"golang.org/x/sync/errgroup"

	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

const tarBlock = 512

// segment is a stretch of a tar archive, available both plain and compressed. Its deflate
// blocks end on a byte boundary, so segments can be concatenated. That lets many layers share
// a segment that was compressed only once.
type segment struct {
	deflated *io.SectionReader
	plain    func() io.Reader
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// assemble builds a gzipped layer from pieces of a tar: the uncompressed head, the already
// compressed segments, and the padding and end marker. Like pigz, it joins their deflate
// blocks into one gzip member.
func assemble(ctx context.Context, head []byte, body []segment, padding int64) (*Layer, error) {
	tail := make([]byte, padding+2*tarBlock)
	gzipHeader := []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff} // no name, no time, no OS
	l := &Layer{parts: []*io.SectionReader{section(gzipHeader), section(deflateSegment(bytes.NewReader(head), false))}}
	plain := []io.Reader{bytes.NewReader(head)}
	for _, r := range body {
		l.parts, plain = append(l.parts, r.deflated), append(plain, r.plain())
	}
	l.parts, plain = append(l.parts, section(deflateSegment(bytes.NewReader(tail), true))), append(plain, bytes.NewReader(tail))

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

// These constants and the compressor's version in go.mod decide the layer's bytes.
// The standard library's compressor is not used, because its output changes between Go releases.
const (
	deflateFormat = "1" // raise it when the bytes change
	deflateLevel  = 5
	deflateChunk  = 1 << 20
)

// Compress compresses an executable in advance. That is the slow part of
// [Base.Build], and it is the same for every base.
func (c *Cache) Compress(ctx context.Context, bin *verify.Binary) error {
	_, err := c.deflate(ctx, bin)
	return err
}

// deflate compresses the executable in parallel, in chunks of a fixed size, and caches the result.
func (c *Cache) deflate(ctx context.Context, bin *verify.Binary) ([]byte, error) {
	return c.deflated.Do(ctx, bin.Digest(), func() ([]byte, error) {
		key := deflateFormat + "/" + bin.Digest().String()
		if body, ok := cache.Dir(c.Dir).Get(cache.Layers, key); ok {
			return body, nil
		}
		r := bin.Reader()
		segments := make([][]byte, (r.Size()+deflateChunk-1)/deflateChunk)
		var g errgroup.Group
		g.SetLimit(min(4, max(1, runtime.GOMAXPROCS(0)-1))) // one thread stays free for the network
		for i := range segments {
			g.Go(func() error {
				if ctx.Err() == nil {
					segments[i] = deflateSegment(io.NewSectionReader(r, int64(i)*deflateChunk, deflateChunk), false)
				}
				return context.Cause(ctx)
			})
		}
		if err := g.Wait(); err != nil {
			return nil, err
		}
		body := bytes.Join(segments, nil)
		_ = cache.Dir(c.Dir).Put(cache.Layers, key, body)
		return body, nil
	})
}

// deflateSegment compresses data that is in memory into deflate blocks. They end on a byte
// boundary, so that more can be appended, unless this is the last segment of the stream.
func deflateSegment(r io.Reader, last bool) []byte {
	d := deflaters.Get().(*deflater)
	defer deflaters.Put(d)
	d.out.Reset()
	zw := d.writer
	zw.Reset(&d.out)
	_, _ = io.Copy(zw, r) // both sides are in memory, so it cannot fail
	if last {
		_ = zw.Close()
	} else {
		_ = zw.Flush()
	}
	return bytes.Clone(d.out.Bytes())
}

// deflater is a compressor with its output buffer. Deflaters are pooled, because allocating
// one for each segment would add a third to the peak memory.
type deflater struct {
	writer *flate.Writer
	out    bytes.Buffer
}

var deflaters = sync.Pool{New: func() any {
	writer, _ := flate.NewWriter(nil, deflateLevel) // the level is valid
	return &deflater{writer: writer}
}}
