package layer

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// maxReadSize bounds ReadFile, which is for settings.
const maxReadSize = 1 << 20

// ReadFile returns the content of a regular file of up to 1 MiB. A scan keeps
// only digests, so this reads the file's layer once more.
func (b *Base) ReadFile(ctx context.Context, p string) ([]byte, error) {
	_, e, err := b.Stat(ctx, p)
	if err != nil {
		return nil, err
	} else if e.Type != tar.TypeReg {
		return nil, fmt.Errorf("%w %s: it is not a regular file", ErrBadPath, p)
	}
	for i, x := range slices.Backward(b.indexes) {
		if x == nil || !x.holds(e.Digest) {
			continue
		}
		content, err := b.cache.contents.Do(ctx, e.Digest, func() (content []byte, err error) {
			err = oci.ReadLayer(ctx, b.open, b.layers[i], func(r io.Reader) (err error) {
				content, err = findContent(r, e.Digest)
				return err
			})
			return content, err
		})
		if err != nil || content != nil {
			return content, err
		}
	}
	return nil, fmt.Errorf("%s is over the limit of %d MiB for settings", p, maxReadSize>>20)
}

func (x *index) holds(content digest.Digest) bool {
	for n := range x.Root.all() {
		if n.Entry != nil && n.Entry.Digest == content {
			return true
		}
	}
	return false
}

// findContent returns the small file of a tar that has the digest, or nil.
func findContent(r io.Reader, want digest.Digest) ([]byte, error) {
	for tr := tar.NewReader(r); ; {
		h, err := tr.Next()
		switch {
		case err == io.EOF: // a wrapped EOF is a failed read
			return nil, nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // names are never used on disk
			return nil, err
		case h.Size > maxReadSize:
			continue
		}
		if content, err := io.ReadAll(tr); err != nil || digest.FromBytes(content) == want {
			return content, err
		}
	}
}
