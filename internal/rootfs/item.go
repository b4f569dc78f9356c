package rootfs

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/verify"
)

// Item is a file, folder or symlink to place beside rtk. It will belong to root,
// and its time will be the Unix epoch.
type Item struct {
	Path string // absolute and clean, before the base's symlinks
	Type byte   // tar.TypeReg, tar.TypeDir or tar.TypeSymlink
	Link string
	// Withheld is for a folder that the base lacks. It has the permission bits to clear from
	// the default mode, 0755.
	Withheld int64

	// The remaining fields are for a regular file.

	Mode   int64
	Size   int64
	Digest digest.Digest // the build fails if Open gives other content
	Open   func() (io.ReadCloser, error)
	// Source is the local file that Open reads, if any.
	Source string
	// Binary is set for a verified executable.
	Binary *verify.Binary
	// Extends means that the item is an edited version of the file that the base has at Path.
	// It is then written to that file's real path, with that file's owner and mode.
	Extends bool
}

// Linux's limits on a path, in bytes.
const (
	maxFileName = 255
	maxFilePath = 4095
)

// CheckName returns an error for a path that Linux cannot create, because no
// runtime could unpack a layer that holds it.
func CheckName(p string) error {
	if len(p) > maxFilePath {
		return fmt.Errorf("the path %.100s... is longer than Linux's limit of %d bytes", p, maxFilePath)
	}
	for name := range strings.SplitSeq(p, "/") {
		if len(name) > maxFileName {
			return fmt.Errorf("the name %.100s... is longer than Linux's limit of %d bytes", name, maxFileName)
		}
	}
	return nil
}

// Executable returns the item that puts bin in rtk's folder.
func Executable(bin *verify.Binary) Item {
	return Item{
		Path: path.Join(path.Dir(RTKPath), bin.Name()), Type: tar.TypeReg, Mode: 0o755,
		Size: bin.Reader().Size(), Digest: bin.Digest(), Binary: bin,
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bin.Reader()), nil },
	}
}

// Document returns the item for a file that every user may read.
func Document(p string, content []byte) Item {
	return Item{
		Path: p, Type: tar.TypeReg, Mode: 0o644, Size: int64(len(content)), Digest: digest.FromBytes(content),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
	}
}

// ReadAll returns the content of a small regular file.
func (i Item) ReadAll() ([]byte, error) {
	r, err := i.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	content, err := io.ReadAll(io.LimitReader(r, i.Size+1))
	if err == nil && digest.FromBytes(content) != i.Digest {
		return nil, i.changed()
	}
	return content, err
}

func (i Item) changed() error {
	return fmt.Errorf("%s has changed since it was first read; start again", i.Source)
}
