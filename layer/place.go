package layer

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

// place resolves dir in the base, adds the folders that a file in it needs,
// and returns its real path.
func (f folders) place(ctx context.Context, b *Base, dir string) (string, error) {
	steps, err := b.walk(ctx, dir)
	if err != nil {
		return "", err
	}
	last := steps[len(steps)-1]
	if last.entry != nil && !last.entry.IsDir() {
		return "", fmt.Errorf("%w %s: %s is a file, not a folder", ErrBadPath, dir, last.path)
	}
	visited := map[string]*Entry{}
	for _, s := range steps {
		if strings.HasPrefix(path.Base(s.path), whiteoutPrefix) { // our entry for it would delete something
			return "", fmt.Errorf("%w %s: no layer can hold %s", ErrBadPath, dir, s.path)
		}
		visited[s.path] = s.entry
	}
	for _, s := range steps {
		// A folder that a link merely passes through must exist too.
		if s.entry == nil || s.path == last.path {
			f.add(s.path, visited)
		}
	}
	return last.path, nil
}

// add lists dir and its parents.
func (f folders) add(dir string, visited map[string]*Entry) {
	p, disputed := "", false
	for _, name := range components(dir) {
		p += "/" + name
		e := visited[p]
		// Where unpackers disagree on whether this is a folder or a link, an
		// entry would settle it one way and change the image for the others.
		// Leaving it out, as the base did, is right for all.
		disputed = disputed || e != nil && e.overLink
		if !disputed || e != nil && !e.Implied {
			f[p] = folderHeader(p, e)
		}
	}
}

// write puts parents first.
func (f folders) write(tw *tar.Writer) error {
	for _, p := range slices.Sorted(maps.Keys(f)) {
		if err := tw.WriteHeader(f[p]); err != nil {
			return err
		}
	}
	return nil
}

func folderHeader(p string, e *Entry) *tar.Header {
	h := header(tar.TypeDir, p+"/", 0o755)
	if e == nil || e.Implied {
		return h
	}
	h.Mode, h.ModTime = e.Mode, e.ModTime
	h.Uid, h.Gid, h.Uname, h.Gname = e.UID, e.GID, e.User, e.Group
	h.PAXRecords = map[string]string{}
	for name, value := range e.Xattrs {
		// Overlay's own marks describe one layer, not the folder. Repeated, an
		// opaque mark would hide all that the base has there.
		if !strings.Contains(name, ".overlay.") && !strings.Contains(name, ".fuseoverlayfs.") {
			h.PAXRecords[xattrPrefix+name] = string(value)
		}
	}
	return h
}

// header owes nothing to the clock or the machine.
func header(kind byte, p string, mode int64) *tar.Header {
	return &tar.Header{Typeflag: kind, Name: strings.TrimPrefix(p, "/"), Mode: mode, ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
}

// checkReplaceable refuses to put a file over a folder, whose contents would
// vanish. It looks only in the layers that the parents made us read.
func (b *Base) checkReplaceable(p string) error {
	parts := components(p)
	for _, x := range slices.Backward(b.indexes) {
		if x == nil || !x.watched.covers(parts) {
			break
		}
		if e, hides := x.find(parts, false); e != nil && e.IsDir() {
			return fmt.Errorf("%w %s: it is a folder, which %s would replace", ErrBadPath, p, path.Base(p))
		} else if e != nil || hides {
			break
		}
	}
	return nil
}
