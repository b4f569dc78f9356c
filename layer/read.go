package layer

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci"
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

// maxMatches bounds Glob, which is for settings.
const maxMatches = 1000

// Glob returns, sorted, the paths that match a pattern whose last name alone
// may hold wildcards. A scan lists no folder, so each layer that has the folder
// is read once more.
func (b *Base) Glob(ctx context.Context, pattern string) ([]string, error) {
	dir, name := path.Split(pattern)
	realDir, _, err := b.Stat(ctx, dir)
	if LeadsNowhere(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	note := func(h *tar.Header, _ io.Reader) error {
		p := path.Clean("/" + h.Name)
		base := path.Base(p)
		if matches, _ := path.Match(name, base); matches && path.Dir(p) == realDir && !strings.HasPrefix(base, whiteoutPrefix) {
			names[base] = true
		}
		if len(names) > maxMatches {
			return fmt.Errorf("%s has over %d files named %s, which is the limit", realDir, maxMatches, name)
		}
		return nil
	}
	for i, desc := range b.layers {
		if _, _, err = b.slice(i, i+1).Stat(ctx, realDir); err == nil {
			err = oci.ReadEntries(ctx, b.open, desc, note)
		}
		if err != nil && !LeadsNowhere(err) {
			return nil, err
		}
	}
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		paths = append(paths, dir+name)
	}
	b.Expect(paths...)
	var found []string
	for _, p := range paths { // a higher layer may have removed it
		if _, _, err := b.Stat(ctx, p); err == nil {
			found = append(found, p)
		} else if !LeadsNowhere(err) {
			return nil, err
		}
	}
	return found, nil
}
