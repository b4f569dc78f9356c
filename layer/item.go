package layer

import (
	"archive/tar"
	"bytes"
	"io"
	"path"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/verify"
)

// Item is a file, folder or symlink to place beside rtk. It will be root's, and
// carry no time.
type Item struct {
	Path string // absolute and clean, before the base's symlinks
	Type byte   // tar.TypeReg, tar.TypeDir or tar.TypeSymlink
	Link string

	// The rest is for a regular file.

	Mode   int64
	Size   int64
	Digest digest.Digest // other content from Open fails the build
	Open   func() (io.ReadCloser, error)
	// Source is the local file that Open reads, if any.
	Source string
	// Binary is set for a verified executable.
	Binary *verify.Binary
	// Extends marks content that was made from the base's file at Path. It
	// keeps that file's place, owner and mode.
	Extends bool
}

// Executable returns the item that puts bin in rtk's folder.
func Executable(bin *verify.Binary) Item {
	return Item{
		Path: path.Join(path.Dir(Path), bin.Name()), Type: tar.TypeReg, Mode: 0o755,
		Size: bin.Reader().Size(), Digest: bin.Digest(), Binary: bin,
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bin.Reader()), nil },
	}
}

// Document returns the item for a file that all may read.
func Document(p string, content []byte) Item {
	return Item{
		Path: p, Type: tar.TypeReg, Mode: 0o644, Size: int64(len(content)), Digest: digest.FromBytes(content),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
	}
}
