package layer

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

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
