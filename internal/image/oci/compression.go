package oci

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Compression names a stream's compression as media types do.
type Compression string

// The compressions of layers and archives.
const (
	Plain Compression = ""
	Gzip  Compression = "gzip"
	Zstd  Compression = "zstd"
)

// Sniff tells a stream's compression from its first four bytes. Media types
// are no guide: tools mislabel layers.
func Sniff(head []byte) Compression {
	switch {
	case bytes.HasPrefix(head, []byte{0x1f, 0x8b, 0x08}):
		return Gzip
	case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		return Zstd
	case len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18": // a skippable frame
		return Zstd
	}
	return Plain
}

// SniffAt is Sniff for a file. One that is too short, or unreadable, is Plain.
func SniffAt(r io.ReaderAt) Compression {
	head := make([]byte, 4)
	n, _ := r.ReadAt(head, 0)
	return Sniff(head[:n])
}

// Decompress reads a gzip, zstd or plain stream. Close leaves r open.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	br := bufio.NewReaderSize(r, 64<<10)
	head, err := br.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch Sniff(head) {
	case Gzip:
		return gzip.NewReader(br)
	case Zstd:
		zr, err := zstd.NewReader(br, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return nil, err
		}
		return zr.IOReadCloser(), nil
	}
	return io.NopCloser(br), nil
}

// ArchiveExtension returns path's ending if it is that of an archive.
func ArchiveExtension(path string) string {
	for _, ext := range []string{".tar", ".tar.gz", ".tgz", ".tar.zst", ".tar.zstd", ".tzst"} {
		if n := len(path) - len(ext); n >= 0 && strings.EqualFold(path[n:], ext) {
			return path[n:]
		}
	}
	return ""
}

// Compress writes to w with the compression that path's ending asks for.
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
