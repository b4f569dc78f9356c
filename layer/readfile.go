package layer

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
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
		content, err := b.cache.contents.Do(ctx, e.Digest, func() ([]byte, error) { return b.findContent(ctx, i, e.Digest) })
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

// findContent returns the small file of layer i that has the digest, or nil.
func (b *Base) findContent(ctx context.Context, i int, want digest.Digest) (found []byte, err error) {
	err = oci.ReadEntries(ctx, b.open, b.layers[i], func(h *tar.Header, r io.Reader) error {
		if h.Size > maxReadSize {
			return nil
		}
		content, err := io.ReadAll(r)
		if err == nil && digest.FromBytes(content) == want {
			found, err = content, fs.SkipAll
		}
		return err
	})
	return found, err
}
