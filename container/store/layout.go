package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// maxIndexSize limits a layout's index.json. It is far above the limit for a manifest,
// because the file grows with the number of tags.
const maxIndexSize = 256 << 20

// layout is a Store in an OCI layout folder. The layout package of
// go-containerregistry is not used, because it rewrites index.json in place without
// a lock, and does not verify blobs.
type layout struct{ catalog }

func openLayout(ref Ref, mustExist bool) (*layout, error) {
	l := &layout{catalog{ref: Ref{Kind: Layout, Location: ref.Location}}}
	index, entries, err := l.readIndex()
	l.open(l.ref, l, snapshot{index, entries}, maskOf(ref.Location, l.path(indexFile), l.path("blobs"), l.path("blobs/sha256")))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return l, err
	case !mustExist:
		return l, l.checkVacant()
	case isDir(ref.Location):
		return nil, fmt.Errorf("not an OCI layout: %s was %w; save the image as oci-dir, or as an archive", indexFile, ErrNotFound)
	}
	return nil, fs.ErrNotExist
}

func (l *layout) path(name string) string { return filepath.Join(l.ref.Location, name) }

func (l *layout) readIndex() ([]byte, []entry, error) {
	if info, err := os.Stat(l.ref.Location); err == nil && !info.IsDir() {
		return nil, nil, errors.New("it is a file, and a layout is a folder; for an archive write oci-archive:FILE")
	}
	data, err := readFile(l.path(indexFile), maxIndexSize)
	if err != nil {
		return nil, nil, err
	}
	data = []byte(text.Decode(data))
	if _, err := os.Stat(l.path(markerFile)); err != nil && !bytes.Contains(data, []byte(`"manifests"`)) {
		return nil, nil, fmt.Errorf("not an OCI layout: it has no %s, and its %s is some other file", markerFile, indexFile)
	}
	entries, err := parseIndex(data, Layout)
	return data, entries, err
}

// checkVacant refuses a folder that holds other files, so that a mistyped path does
// not scatter blobs among them.
func (l *layout) checkVacant() error {
	if !holdsOnlyLayouts(l.ref.Location) {
		return errors.New("the folder holds other files and is not an OCI layout; name a new or empty one")
	}
	return nil
}

// holdsOnlyLayouts reports whether the folder is a layout, is empty, or holds only
// such folders. A mirror of the repositories a/b and a/b/c nests one layout in another.
func holdsOnlyLayouts(folder string) bool {
	files, _ := os.ReadDir(folder)
	// Another process may be creating the layout right now. It writes the marker file first.
	if _, err := os.Stat(filepath.Join(folder, markerFile)); err == nil {
		return true
	}
	return !slices.ContainsFunc(files, func(f fs.DirEntry) bool {
		if strings.HasPrefix(f.Name(), ".") || f.Name() == "lost+found" {
			return false
		}
		return !f.IsDir() || !holdsOnlyLayouts(filepath.Join(folder, f.Name()))
	})
}

func (l *layout) masks(digest v1.Hash) (all, blob mask) {
	return mask(l.mask.Load()), maskOf(l.path(blobPath(digest)))
}

// writeFile writes a file atomically, withholding the permissions in the layout's mask and in
// the given one. The temporary file is kept out of blobs/, because other tools would fail on one that a
// killed process left there.
func (l *layout) writeFile(name string, content io.Reader, own mask) error {
	all := mask(l.mask.Load())
	if err := os.MkdirAll(filepath.Dir(l.path(name)), all.narrow(0o777)); err != nil {
		return err
	}
	if _, err := os.Stat(l.path(name)); err == nil {
		all = 0 // other images share this existing file, so do not restrict it by the layout's mask
	}
	return writeAtomically(l.path(name), l.ref.Location, all|own, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

func (l *layout) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	return openBlob(ctx, l.ref, blobPath(desc.Digest), desc)
}

// FindByDigest is [Store.Resolve] for a digest. In a layout, it also finds a manifest
// that index.json no longer lists, as after its name was moved to another image.
func FindByDigest(ctx context.Context, s Store, digest v1.Hash) (Image, error) {
	image, notListed := s.Resolve(ctx, digest.String())
	l, isLayout := s.(*layout)
	if !isLayout || !errors.Is(notListed, ErrNotFound) {
		return image, notListed
	}
	info, err := os.Stat(l.path(blobPath(digest)))
	if err != nil {
		return image, notListed
	}
	desc := v1.Descriptor{Digest: digest, Size: info.Size()}
	m, err := oci.ReadManifest(ctx, l.Manifest, desc)
	if err != nil || !m.MediaType.IsImage() && !m.MediaType.IsIndex() {
		return image, notListed // the blob is damaged, or is not a manifest
	}
	desc.MediaType = m.MediaType
	return Image{Descriptor: desc, Source: l, Kind: Layout}, nil
}

// openBlob opens the named file in a folder, and verifies it against the descriptor.
func openBlob(ctx context.Context, folder Ref, name string, desc v1.Descriptor) (io.ReadCloser, error) {
	path := filepath.Join(folder.Location, name)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("blob %s: %w in %s", desc.Digest, ErrNotFound, folder)
	} else if err == nil && (!info.Mode().IsRegular() || info.Size() != desc.Size) {
		return nil, wrongSize(path, info.Size(), desc)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return oci.Verify(ctx, desc, f), nil
}

func wrongSize(file string, size int64, desc v1.Descriptor) error {
	return fmt.Errorf("%s is truncated or %w: it has %d bytes, and should have %d", file, ErrCorrupt, size, desc.Size)
}

func (l *layout) PutBlob(ctx context.Context, desc v1.Descriptor, from Source) error {
	all, own := sourceMasks(from, desc.Digest)
	l.mask.Or(uint32(all))
	if existing, err := l.Blob(ctx, desc); err == nil {
		defer existing.Close()
		// If the source is this same layout, a damaged blob could not be replaced anyway.
		if other, ok := originOf(from, desc.Digest).(*layout); ok && other.ref.SameStore(l.ref) {
			return nil
		} else if _, err := io.Copy(io.Discard, existing); err == nil {
			return nil
		}
	}
	return oci.RetryCorrupt(func() error {
		r, err := from.Blob(ctx, desc)
		if err != nil {
			return err
		}
		defer r.Close()
		return l.put(desc, r, own)
	})
}

// put writes a blob, after the layout's marker file if that is missing.
func (l *layout) put(desc v1.Descriptor, content io.Reader, own mask) error {
	if _, err := os.Stat(l.path(markerFile)); err != nil {
		if err := l.writeFile(markerFile, strings.NewReader(markerText), 0); err != nil {
			return err
		}
	}
	return l.writeFile(blobPath(desc.Digest), content, own)
}

func (l *layout) PutManifest(_ context.Context, desc v1.Descriptor, raw []byte) error {
	return l.put(desc, bytes.NewReader(raw), 0)
}

// Commit reads index.json again under a lock, so that parallel writers lose no tag.
func (l *layout) Commit(ctx context.Context) error {
	return l.commit(ctx, func(apply applier) error {
		lock := flock.New(l.ref.Location, flock.SetFlag(os.O_RDONLY)) // locking the folder itself leaves no lock file behind
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return fmt.Errorf("lock it: %w", err)
		}
		defer lock.Close()

		index, entries, err := l.readIndex()
		if errors.Is(err, fs.ErrNotExist) {
			index = encodeIndex()
		} else if err != nil {
			return err
		}
		return apply(snapshot{index, entries}, func(next *snapshot) error {
			next.index = editIndex(index, next.entries)
			if len(next.index) > maxIndexSize {
				return tooLarge(indexFile, maxIndexSize)
			}
			return l.writeFile(indexFile, bytes.NewReader(next.index), 0)
		})
	})
}

func (*layout) Close() error { return nil }
