package rootfs

import (
	"archive/tar"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// folders collects the folder entries of a new layer, by real path.
type folders map[string]*tar.Header

// prepare resolves a folder's path through the base's symlinks, and returns its real path. It
// adds the folder entries that the new layer needs in order to hold a file there.
func (f folders) prepare(ctx context.Context, b *Base, dir string) (string, error) {
	steps, err := b.Walk(ctx, dir)
	if err != nil {
		return "", err
	}
	last := steps[len(steps)-1]
	if last.Entry != nil && !last.Entry.IsDir() {
		return "", fmt.Errorf("%w %s: %s is a file, not a folder", ErrBadPath, dir, last.Path)
	}
	visited := map[string]*Entry{}
	for _, s := range steps {
		if strings.HasPrefix(path.Base(s.Path), whiteoutPrefix) { // an entry of that name is a whiteout
			return "", fmt.Errorf("%w %s: no layer can hold %s", ErrBadPath, dir, s.Path)
		}
		visited[s.Path] = s.Entry
	}
	for _, s := range steps {
		// A folder that a link merely passes through must exist too.
		if s.Entry == nil || s.Path == last.Path {
			f.add(s.Path, visited)
		}
	}
	return last.Path, nil
}

// add makes tar headers for a folder and its parents. If the visited map has the base's entry
// for one of them, the header copies its owner, mode and time.
func (f folders) add(dir string, visited map[string]*Entry) {
	p, disputed := "", false
	for _, name := range components(dir) {
		p += "/" + name
		e := visited[p]
		// Where the base writes into a lower layer's symlink without listing a folder,
		// some runtimes see a folder and others the link. An entry would make it a
		// folder in all of them, so the new layer leaves it unlisted too.
		disputed = disputed || e != nil && e.coversLink
		if !disputed || e != nil && !e.Implied {
			f[p] = folderHeader(p, e)
		}
	}
}

// sorted returns the entries, parents first.
func (f folders) sorted() (headers []*tar.Header) {
	for _, p := range slices.Sorted(maps.Keys(f)) {
		headers = append(headers, f[p])
	}
	return headers
}

func (f folders) write(tw *tar.Writer) error {
	for _, h := range f.sorted() {
		if err := tw.WriteHeader(h); err != nil {
			return err
		}
	}
	return nil
}

// folderHeader returns the tar header for a folder. It copies the metadata of the base's entry
// e or, if the base has none, uses mode 0755 and the owner root.
func folderHeader(p string, e *Entry) *tar.Header {
	h := header(tar.TypeDir, p+"/", 0o755)
	if e == nil || e.Implied {
		return h
	}
	h.Mode, h.ModTime = e.Mode, e.ModTime
	h.Uid, h.Gid, h.Uname, h.Gname = e.UID, e.GID, e.User, e.Group
	h.PAXRecords = map[string]string{}
	for name, value := range e.Xattrs {
		// The attributes of overlayfs describe one layer, and not the folder. Repeating
		// an opaque mark would hide everything that the base has in it.
		if !strings.Contains(name, ".overlay.") && !strings.Contains(name, ".fuseoverlayfs.") {
			h.PAXRecords[xattrPrefix+name] = string(value)
		}
	}
	return h
}

// header returns a tar header that does not depend on the clock or the machine.
func header(kind byte, p string, mode int64) *tar.Header {
	return &tar.Header{Typeflag: kind, Name: strings.TrimPrefix(p, "/"), Mode: mode, ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
}

// replaceable returns the entry that a file at realPath would replace, or nil. It
// refuses a folder, whose contents would vanish.
func (b *Base) replaceable(ctx context.Context, realPath string) (*Entry, error) {
	old, err := b.lookUp(ctx, realPath)
	if old != nil && old.IsDir() {
		return nil, fmt.Errorf("%w %s: it is a folder, which %s would replace; move or remove it in the base",
			ErrBadPath, realPath, path.Base(realPath))
	}
	return old, err
}
