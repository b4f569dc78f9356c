package rootfs

import (
	"archive/tar"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
)

// Inspect returns what a scan learns from the content of the regular file that p leads to: the
// ELF headers of a program, or the users or groups in a passwd or group file.
func (b *Base) Inspect(ctx context.Context, p string) (Content, error) {
	e, err := b.read(ctx, p, withContent, func(e *Entry) bool { return e.Inspected })
	if err != nil {
		return Content{}, err
	}
	return e.Content, nil
}

// Digest returns the digest of the regular file that p leads to.
func (b *Base) Digest(ctx context.Context, p string) (digest.Digest, error) {
	e, err := b.read(ctx, p, withContent, func(e *Entry) bool { return e.Digest != "" })
	if err != nil {
		return "", err
	}
	return e.Digest, nil
}

// Holds reports whether p leads to a regular file with the content of item. A file
// of another size is not hashed, unless item.Size is 0, which stands for an unknown size.
func (b *Base) Holds(ctx context.Context, p string, item Item) (bool, error) {
	_, e, err := b.Stat(ctx, p)
	if err != nil || e.Type != tar.TypeReg || e.Digest == "" && item.Size != 0 && e.Size != item.Size {
		return false, err
	}
	got, err := b.Digest(ctx, p)
	return got == item.Digest, err
}

// ReadFile returns the bytes of a regular file of up to 1 MiB. Unless
// [Base.ExpectSettings] announced the file, its layer is read again.
func (b *Base) ReadFile(ctx context.Context, p string) ([]byte, error) {
	e, err := b.read(ctx, p, withBytes, func(e *Entry) bool {
		return e.data != nil || e.Size > maxSettingsSize || e.number > 0 && e.Size == 0
	})
	switch {
	case err != nil:
		return nil, err
	case e.Size > maxSettingsSize:
		return nil, fmt.Errorf("%s is over the limit of %d MiB for settings", p, maxSettingsSize>>20)
	}
	return append([]byte{}, e.data...), nil
}

// read returns the entry of the regular file at p, with enough of its content to satisfy the
// isEnough function. If the scan did not keep that much, the file's layer is read again.
func (b *Base) read(ctx context.Context, p string, need depth, isEnough func(*Entry) bool) (*Entry, error) {
	// This can take more than one round. An entry from a cached index does not know its
	// position in the layer, so the first round rebuilds the index and the second reads the
	// file.
	for range 3 {
		realPath, e, err := b.Stat(ctx, p)
		switch {
		case err != nil:
			return nil, err
		case e.Type != tar.TypeReg:
			return nil, fmt.Errorf("%w %s: it is not a regular file", ErrBadPath, p)
		case isEnough(e):
			return e, nil
		case need == withBytes:
			b.ExpectSettings(realPath)
		}
		b.Expect(realPath)
		if listed, err := b.readAgain(ctx, e, need); err != nil {
			return nil, err
		} else if listed != nil && isEnough(listed) {
			return listed, nil
		}
	}
	return nil, fmt.Errorf("%s was not found in its layer", p)
}

// readAgain makes sure that the listing of an entry's layer has as much of that file's content
// as is needed, and downloads the layer again if it does not. It then rebuilds the layer's
// index. It returns the entry as the listing has it, or nil if the given entry came from a
// cached index and so has no known position.
func (b *Base) readAgain(ctx context.Context, e *Entry, need depth) (listed *Entry, err error) {
	holders := slices.DeleteFunc(slices.Clone(b.layers), func(l *baseLayer) bool { return l.scan != e.from })
	for _, l := range holders { // an image may have the same layer twice
		l.index = nil
	}
	b.flat = nil
	err = b.update(ctx, holders[:1], func(ctx context.Context, l *baseLayer) error {
		required := map[int]depth{}
		hasListing := b.recallListing(l)
		if hasListing {
			maps.Copy(required, l.scan.listing.Depths)
		}
		if !hasListing || e.number > 0 && required[e.number] < need {
			required[e.number] = need
			if err := b.relist(ctx, l, required); err != nil {
				return err
			}
		}
		if err := b.reindex(ctx, l, l.scan.index.watched()); err != nil || e.number == 0 {
			return err
		}
		return l.scan.listing.each(ctx, func(_ string, other *Entry) error {
			if other.number == e.number {
				listed = new(*other)
			}
			return nil
		})
	})
	return listed, err
}

// Glob returns the sorted paths that match a pattern. Only the pattern's last
// name may hold wildcards.
func (b *Base) Glob(ctx context.Context, pattern string) ([]string, error) {
	dir, name := path.Split(pattern)
	realDir, _, err := b.Stat(ctx, dir)
	if LeadsNowhere(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	b.ExpectSettings(path.Join(realDir, name))
	candidates, err := b.namesIn(ctx, realDir, name)
	if err != nil {
		return nil, err
	}
	for _, candidate := range candidates {
		b.Expect(dir + candidate)
	}
	var found []string
	for _, candidate := range candidates { // a higher layer may have removed it
		if _, _, err := b.Stat(ctx, dir+candidate); err == nil {
			found = append(found, dir+candidate)
		} else if !LeadsNowhere(err) {
			return nil, err
		}
	}
	return found, nil
}

// namesIn returns, sorted, the names that match pattern and that some layer may
// have in the folder realDir.
func (b *Base) namesIn(ctx context.Context, realDir, pattern string) ([]string, error) {
	matches := map[string]bool{}
	note := func(name string) error {
		if ok, _ := path.Match(pattern, name); ok && !strings.HasPrefix(name, whiteoutPrefix) {
			matches[name] = true
		}
		if len(matches) > maxMatches {
			return fmt.Errorf("%s has over %d files named %s, which is the limit", realDir, maxMatches, pattern)
		}
		return nil
	}
	parts := components(realDir)
	indexes, err := b.layerIndexes(ctx, parts)
	if err != nil {
		return nil, err
	}
	for i, x := range indexes {
		if !x.covers(parts) {
			return nil, ErrNotCached
		}
		folder := x.nodeAt(parts)
		if folder == nil {
			continue
		}
		for name := range folder.Children {
			if err := note(name); err != nil {
				return nil, err
			}
		}
		if len(folder.Others) == 0 && !folder.Crowded {
			continue
		}
		listed, err := b.listings(ctx, b.layers[i:i+1])
		if err != nil {
			return nil, err
		}
		err = listed[0].listing.each(ctx, func(name string, _ *Entry) error {
			// A file that the layer wrote through a symlink is listed under another folder, so it
			// is recognized by the hash of its name.
			dir, name := path.Split(path.Clean("/" + name))
			if path.Clean(dir) == realDir || slices.Contains(folder.Others, shortHash(hashName(name))) {
				return note(name)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(matches)), nil
}
