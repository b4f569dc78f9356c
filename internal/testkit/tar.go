package testkit

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

// File is an entry of a tar.
type File struct {
	tar.Header
	Body []byte
}

// Dir is a 0755 folder of root's.
func Dir(name string) File {
	return File{Header: tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}}
}

// Text is a 0644 file of root's.
func Text(name, body string) File {
	return File{Header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644}, Body: []byte(body)}
}

// Program is a 0755 file of root's.
func Program(name string, body []byte) File { return Text(name, string(body)).With(0o755, 0, 0) }

// Symlink is a symbolic link.
func Symlink(name, target string) File {
	return File{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

// With returns f with another mode and owner.
func (f File) With(mode int64, uid, gid int) File {
	f.Mode, f.Uid, f.Gid = mode, uid, gid
	return f
}

// Tar packs files.
func Tar(files ...File) []byte {
	var buf bytes.Buffer
	tw := tar.NewWriter(&buf)
	for _, f := range files {
		f.Size = int64(len(f.Body))
		check(tw.WriteHeader(&f.Header))
		Must(tw.Write(f.Body))
	}
	check(tw.Close())
	return buf.Bytes()
}

// Untar unpacks a plain, gzip or zstd tar.
func Untar(data []byte) []File {
	var files []File
	for tr := tar.NewReader(bytes.NewReader(Uncompress(data))); ; {
		h, err := tr.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(err)
		files = append(files, File{*h, Must(io.ReadAll(tr))})
	}
}

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var buf bytes.Buffer
	zw := Must(gzip.NewWriterLevel(&buf, gzip.BestSpeed))
	Must(zw.Write(data))
	check(zw.Close())
	return buf.Bytes()
}

// Zstd compresses data.
func Zstd(data []byte) []byte { return zstd.EncodeTo(nil, data) }

// Uncompress undoes Gzip or Zstd, and leaves other data as it is.
func Uncompress(data []byte) []byte {
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return Must(io.ReadAll(Must(gzip.NewReader(bytes.NewReader(data)))))
	case bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")):
		return Must(zstd.DecodeTo(nil, data))
	}
	return data
}
