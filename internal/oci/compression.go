package oci

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// Compression is a compression algorithm, spelt as in the suffix of a media type.
type Compression string

// The compressions of layers and archives.
const (
	Plain Compression = ""
	Gzip  Compression = "gzip"
	Zstd  Compression = "zstd"
	XZ    Compression = "xz"
	Bzip2 Compression = "bzip2"
)

const (
	// SniffSize is how many bytes Sniff needs.
	SniffSize = 10
	// maxWindow bounds the memory that a stream may ask its decompressor for.
	maxWindow = 128 << 20
)

// ErrWindow means that a zstd or xz stream needs more memory than the limit.
var ErrWindow = fmt.Errorf("it is compressed with a window over the limit of %d MiB; "+
	"compress it again with a smaller one", maxWindow>>20)

// Sniff detects a stream's compression from its first bytes. The media type cannot be
// trusted for that, because some tools mislabel layers.
func Sniff(head []byte) Compression {
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b, 0x08}):
		return Gzip
	case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		return Zstd
	case len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18": // a skippable frame
		return Zstd
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return XZ
	case len(head) >= SniffSize && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY":
		return Bzip2 // "BZh" alone could start the first name in a tar
	}
	return Plain
}

// SniffAt detects a file's compression. It returns Plain if the file is too short or
// cannot be read.
func SniffAt(r io.ReaderAt) Compression {
	head := make([]byte, SniffSize)
	n, _ := r.ReadAt(head, 0)
	return Sniff(head[:n])
}

// Decompress reads a stream of any Compression. Close leaves r open.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	br := bufio.NewReaderSize(r, 64<<10)
	head, err := br.Peek(SniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch Sniff(head) {
	case Gzip:
		return gzip.NewReader(br)
	case Zstd:
		zr, err := zstd.NewReader(br, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return windowed{zr.IOReadCloser()}, nil
	case XZ:
		xr, err := xz.NewReader(br, maxWindow)
		return windowed{io.NopCloser(xr)}, explainWindow(err)
	case Bzip2:
		return io.NopCloser(bzip2.NewReader(br)), nil
	}
	return io.NopCloser(br), nil
}

// windowed wraps a decompressor, and replaces its errors about the memory limit with ErrWindow.
type windowed struct{ io.ReadCloser }

func (w windowed) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	return n, explainWindow(err)
}

func explainWindow(err error) error {
	for _, tooWide := range []error{zstd.ErrWindowSizeExceeded, zstd.ErrDecoderSizeExceeded, xz.ErrMemlimit} {
		if errors.Is(err, tooWide) {
			return ErrWindow
		}
	}
	return err
}

var (
	writtenExtensions  = []string{".tar", ".tar.gz", ".tgz", ".tar.zst", ".tar.zstd", ".tzst"}
	readOnlyExtensions = []string{".tar.xz", ".txz", ".tar.bz2", ".tbz2", ".tbz"}
)

// IsReadOnlyArchive reports whether a file's extension stands for xz or bzip2, which
// can be read but not written.
func IsReadOnlyArchive(path string) bool {
	return slices.Contains(readOnlyExtensions, strings.ToLower(ArchiveExtension(path)))
}

// ArchiveExtension returns a file's archive extension, such as ".tar.gz", or "" if it has none.
func ArchiveExtension(path string) string {
	for _, ext := range slices.Concat(writtenExtensions, readOnlyExtensions) {
		if n := len(path) - len(ext); n >= 0 && strings.EqualFold(path[n:], ext) {
			return path[n:]
		}
	}
	return ""
}

// Compress returns a writer that compresses as the extension of the path implies: with
// gzip, with zstd or not at all.
func Compress(w io.Writer, path string) (io.WriteCloser, error) {
	switch ext := strings.ToLower(ArchiveExtension(path)); {
	case strings.HasSuffix(ext, "gz"):
		return gzip.NewWriter(w), nil
	case strings.Contains(ext, "zst"):
		return zstd.NewWriter(w)
	}
	return nopCloser{w}, nil
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }
