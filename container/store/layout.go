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

// maxIndexSize is far above a manifest's, as index.json grows with the number of tags.
const maxIndexSize = 256 << 20

// layout is a Store in an OCI layout folder. The layout package of
// go-containerregistry is not used, because it rewrites index.json in place without
// a lock, and does not verify blobs.
type layout struct{ catalog }

func openLayout(ref Ref, mustExist bool) (*layout, error) {
	l := &layout{catalog{ref: Ref{Kind: Layout, Location: ref.Location}}}
	index, entries, err := l.readIndex()
	l.open(l.ref, l, snapshot{index, entries})
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return l, err
	case !mustExist:
		return l, l.checkVacant()
	case isDir(ref.Location):
		return nil, fmt.Errorf("not an OCI layout: it has no %s; save the image as oci-dir, or as an archive", indexFile)
	}
	return nil, errors.New("no such folder")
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
	files, _ := os.ReadDir(l.ref.Location)
	inUse := slices.ContainsFunc(files, func(f fs.DirEntry) bool {
		return !strings.HasPrefix(f.Name(), ".") && f.Name() != "lost+found"
	})
	// Another process may be creating the layout right now. It writes the marker file first.
	if _, err := os.Stat(l.path(markerFile)); inUse && err != nil {
		return errors.New("the folder holds other files and is not an OCI layout; name a new or empty one")
	}
	return nil
}

// writeFile writes a file atomically. The temporary file is kept out of blobs/,
// because other tools would fail on one that a killed process left there.
func (l *layout) writeFile(name string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(l.path(name)), 0o777); err != nil {
		return err
	}
	return writeAtomically(l.path(name), l.ref.Location, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

func (l *layout) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	return openBlob(ctx, l.ref, blobPath(desc.Digest), desc)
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
		return l.put(desc, r)
	})
}

// put writes a blob, after the layout's marker file if that is missing.
func (l *layout) put(desc v1.Descriptor, content io.Reader) error {
	if _, err := os.Stat(l.path(markerFile)); err != nil {
		if err := l.writeFile(markerFile, strings.NewReader(markerText)); err != nil {
			return err
		}
	}
	return l.writeFile(blobPath(desc.Digest), content)
}

func (l *layout) PutManifest(_ context.Context, desc v1.Descriptor, raw []byte) error {
	return l.put(desc, bytes.NewReader(raw))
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
			return l.writeFile(indexFile, bytes.NewReader(next.index))
		})
	})
}

func (*layout) Close() error { return nil }
