package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/renameio/v2"

	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

// layout is a Store in an OCI layout folder. go-containerregistry's rewrites
// index.json in place and unlocked, and trusts whatever blob it finds.
type layout struct {
	catalog
	create func() error
}

func openLayout(ref Ref, mustExist bool) (*layout, error) {
	l := &layout{catalog: catalog{ref: Ref{Kind: Layout, Location: ref.Location}}}
	l.source, l.create = l, sync.OnceValue(l.makeFolder)
	data, err := l.readIndex()
	switch {
	case errors.Is(err, fs.ErrNotExist) && !mustExist:
		return l, l.checkVacant()
	case errors.Is(err, fs.ErrNotExist) && isDir(ref.Location):
		return nil, fmt.Errorf("not an OCI layout: it has no %s; save the image as oci-dir, or as an archive", indexFile)
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("no such folder")
	case err != nil:
		return nil, err
	}
	descs, err := parseIndex(data)
	var entries []entry
	for _, desc := range descs {
		entries = append(entries, entryOf(desc, Layout))
	}
	l.setEntries(entries)
	return l, err
}

func (l *layout) path(name string) string { return filepath.Join(l.ref.Location, name) }

func (l *layout) readIndex() ([]byte, error) {
	if info, err := os.Stat(l.ref.Location); err == nil && !info.IsDir() {
		return nil, errors.New("it is a file, and a layout is a folder; for an archive write oci-archive:FILE")
	}
	if info, err := os.Stat(l.path(indexFile)); err == nil && (info.Size() > maxIndexSize || !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("%s is no regular file within the limit of %d MiB", indexFile, maxIndexSize>>20)
	}
	return os.ReadFile(l.path(indexFile))
}

// checkVacant keeps a typing mistake from scattering blobs among other files.
func (l *layout) checkVacant() error {
	files, _ := os.ReadDir(l.ref.Location)
	inUse := slices.ContainsFunc(files, func(f fs.DirEntry) bool { return !strings.HasPrefix(f.Name(), ".") && f.Name() != "lost+found" })
	// Another process may be making the layout right now; the marker comes first.
	if _, err := os.Stat(l.path(markerFile)); inUse && err != nil {
		return errors.New("the folder holds other files and is not an OCI layout; name a new or empty one")
	}
	return nil
}

func (l *layout) makeFolder() error {
	if err := os.MkdirAll(l.ref.Location, 0o777); err != nil {
		return err
	}
	if _, err := os.Stat(l.path(markerFile)); err == nil {
		return nil
	}
	return l.writeFile(markerFile, strings.NewReader(markerText))
}

// writeFile makes a file appear whole. Its temporary stays out of blobs/,
// where other tools would trip over one that a kill has left.
func (l *layout) writeFile(name string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(l.path(name)), 0o777); err != nil {
		return err
	}
	return writeAtomically(l.path(name), l.ref.Location, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

func writeAtomically(path, tempDir string, write func(io.Writer) error) error {
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(tempDir), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // it only removes the temporary
	if err := write(f); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}

func (l *layout) Manifest(ctx context.Context, desc v1.Descriptor) ([]byte, error) {
	return oci.ReadAll(ctx, l.Blob, desc, oci.MaxManifestSize)
}

func (l *layout) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	path := l.path(blobPath(desc.Digest))
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("blob %s: %w in %s", desc.Digest, ErrNotFound, l.ref)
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
		// The layout's own copy could not mend itself, so it need not be read.
		if other, ok := from.(*layout); ok && other.ref.SameStore(l.ref) {
			return nil
		} else if _, err := io.Copy(io.Discard, existing); err == nil {
			return nil
		}
	}
	_, err := oci.Reread(func() (struct{}, error) {
		r, err := from.Blob(ctx, desc)
		if err != nil {
			return struct{}{}, err
		}
		defer r.Close()
		return struct{}{}, l.put(desc, r)
	})
	return err
}

func (l *layout) put(desc v1.Descriptor, content io.Reader) error {
	if err := l.create(); err != nil {
		return err
	}
	return l.writeFile(blobPath(desc.Digest), content)
}

func (l *layout) PutManifest(_ context.Context, desc v1.Descriptor, raw []byte) error {
	return l.put(desc, bytes.NewReader(raw))
}

func (l *layout) Tag(ctx context.Context, name string, image Image) error {
	raw, err := image.Source.Manifest(ctx, image.Descriptor)
	if err == nil {
		err = l.PutManifest(ctx, image.Descriptor, raw)
	}
	if err == nil {
		l.add(name, image)
	}
	return err
}

// Commit reads index.json again under a lock, so that parallel writers lose no tag.
func (l *layout) Commit(ctx context.Context) error {
	added, stays := l.changes()
	if stays == nil {
		return nil
	}
	lock := flock.New(l.ref.Location, flock.SetFlag(os.O_RDONLY)) // the folder itself: no file to leave behind
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", l.ref, err)
	}
	defer lock.Close()

	data, err := l.readIndex()
	if errors.Is(err, fs.ErrNotExist) {
		data, err = encodeIndex(nil), nil
	}
	var descs []v1.Descriptor
	if err == nil {
		descs, err = parseIndex(data)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", l.ref, err)
	}
	index := rawjson.Parse(data)
	rawjson.Edit(index, "manifests", func(manifests *[]json.RawMessage) {
		kept := []json.RawMessage{}
		for i, raw := range *manifests {
			if stays(entryOf(descs[i], Layout)) {
				kept = append(kept, raw)
			}
		}
		for _, e := range added {
			kept = append(kept, rawjson.Encode(e.desc))
		}
		*manifests = kept
	})
	if err := l.writeFile(indexFile, bytes.NewReader(rawjson.Encode(index))); err != nil {
		return fmt.Errorf("write %s: %w", l.ref, err)
	}
	return nil
}

func (*layout) Close() error { return nil }
