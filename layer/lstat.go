package layer

import (
	"context"
	"fmt"
	"path"
)

// Lstat is Stat, except that it does not follow a symlink at the end of p.
func (b *Base) Lstat(ctx context.Context, p string) (string, *Entry, error) {
	dir, name := path.Split(p)
	realDir, parent, err := b.Stat(ctx, dir)
	if err != nil {
		return "", nil, err
	} else if !parent.IsDir() {
		return "", nil, fmt.Errorf("%w %s: %s is a file, not a folder", ErrBadPath, p, realDir)
	}
	p = path.Join(realDir, name)
	e, err := b.lstat(ctx, p, len(b.layers)-1)
	if err == nil && e == nil {
		return "", nil, fmt.Errorf("%s: %w", p, ErrMissing)
	}
	return p, e, err
}
