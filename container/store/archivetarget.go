package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// readTarget reads the archive at a destination, which need not exist. Writing
// replaces the whole file, so it is an error if anything in it would be lost,
// unless the Client has the option Overwrite.
func (c *Client) readTarget(ctx context.Context, ref Ref) (*archiveFile, error) {
	empty := &archiveFile{client: c, ref: ref, snapshot: snapshot{index: encodeIndex()}}
	info, err := os.Stat(ref.Location)
	switch {
	case oci.IsReadOnlyArchive(ref.Location):
		return nil, errors.New("xz and bzip2 can only be read; name an archive that ends in .tar, .tar.gz or .tar.zst")
	case isStream(ref.Location), err == nil && info.Size() == 0:
		return empty, nil
	case errors.Is(err, fs.ErrNotExist) && isDir(filepath.Dir(ref.Location)):
		return empty, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the folder %s does not exist", filepath.Dir(ref.Location))
	}

	f, err := c.readArchive(ctx, ref)
	if err == nil {
		if err = f.adoptLegacy(ctx); err != nil {
			_ = f.tar.close()
		}
	}
	_, isSystemError := errors.AsType[syscall.Errno](err) // such as a full TMPDIR, which says nothing about the file
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case isSystemError:
		return nil, err
	case errors.Is(err, ErrCorrupt), errors.Is(err, errNoImage): // these errors advise saving the image again, which is wrong for a destination
		f, empty.lost = empty, errors.New("it is not an image archive, or is damaged")
	case err != nil:
		f, empty.lost = empty, fmt.Errorf("it cannot be read as an image archive: %w", err)
	default:
		if others := f.otherFiles(); len(others) > 0 {
			f.lost = fmt.Errorf("it holds files that are not part of an image: %s", text.List(others))
		}
	}
	if f.lost != nil && !c.opts.Overwrite {
		_ = f.tar.close()
		return nil, fmt.Errorf("%w, because %w", ErrOccupied, f.lost)
	}
	return f, nil
}

// adoptLegacy adds to the archive's entries the images and names that are listed in
// manifest.json but not in index.json, so that rewriting the archive does not lose
// them.
func (f *archiveFile) adoptLegacy(ctx context.Context) error {
	known := map[string]bool{}
	for _, e := range f.entries {
		known[e.key()], known[canonicalName(e.full)] = true, true
	}
	others := slices.DeleteFunc(slices.Clone(f.legacy), func(e entry) bool { return known[e.key()] })
	if len(others) == 0 {
		return nil
	}
	indexed := newContents()
	for _, e := range f.entries {
		if _, err := indexed.collect(ctx, f, e.desc); err != nil {
			return err
		}
	}
	// An unnamed legacy image is identified by its config's digest.
	f.entries = append(f.entries, slices.DeleteFunc(others, func(e entry) bool { return indexed.seen[e.desc.Digest] })...)
	return nil
}

var (
	// formatFile matches the files that describe an archive, which are written anew.
	formatFile = text.Pattern(`^/(index\.json|manifest\.json|oci-layout|repositories|\.oci-archive)$`)
	// contentFile matches the names that Docker, Podman and crane give to blobs, and to
	// the metadata of legacy layers.
	contentFile = text.Pattern(`^/(blobs/[^/]+/|sha256:)?[0-9a-f]{64,}(\.[a-z.]+|/(VERSION|json|layer\.tar))?$`)
)

// otherFiles lists the archive's files that belong to none of its images, and that
// rewriting it would therefore drop.
func (f *archiveFile) otherFiles() (names []string) {
	inUse := map[int64]bool{} // by offset, because manifest.json may name a file through a link
	for _, name := range f.legacyFiles {
		if r := f.tar.open(name); r != nil {
			_, offset, _ := r.Outer()
			inUse[offset] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.tar.members)) {
		m := f.tar.members[name]
		isImagePart := inUse[m.offset] || len(f.entries) > 0 && contentFile().MatchString(name)
		if m.link == "" && !isImagePart && !formatFile().MatchString(name) {
			names = append(names, name[1:])
		}
	}
	return names
}
