package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// archive is a Store in a tar file. The tarball package of go-containerregistry is
// not used, because it reads neither index.json nor compressed files, and truncates
// its target before writing.
type archive struct {
	catalog
	client  *Client
	file    atomic.Pointer[archiveFile] // nil after a Commit, until the new file is first read
	reading sync.Mutex
	staged  sync.Map // maps the digest of each blob or manifest that awaits Commit to its Source
}

type archiveReader func(context.Context, Ref) (*archiveFile, error)

// openArchive opens an archive. A new one gets the given format, or becomes a
// docker-archive if that is not an archive format.
func (c *Client) openArchive(ctx context.Context, ref Ref, read archiveReader, format Kind) (*archive, error) {
	if isDir(ref.Location) {
		return nil, errors.New("it is a folder; for a layout write oci:DIR")
	}
	f, err := read(ctx, ref)
	if err != nil {
		return nil, err
	}
	if !format.IsArchive() {
		format = DockerArchive
	}
	f.ref.Kind = cmp.Or(f.ref.Kind, format)
	a := &archive{client: c}
	a.file.Store(f)
	a.open(f.ref, a, f.snapshot, f.mask)
	return a, nil
}

// current returns the open archive file. If the fresh argument is true and the file
// has changed on disk, it is opened again. The garbage collector closes the old file
// when its readers are done.
func (a *archive) current(ctx context.Context, fresh bool) (*archiveFile, error) {
	a.reading.Lock()
	defer a.reading.Unlock()
	if f := a.file.Load(); f != nil && (!fresh || f.tar.isStillAt(a.ref.Location)) {
		return f, nil
	}
	f, err := a.client.readTarget(ctx, a.ref)
	a.file.Store(f)
	return f, err
}

func (a *archive) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if from, ok := a.staged.Load(desc.Digest); ok {
		return from.(Source).Blob(ctx, desc)
	}
	f, err := a.current(ctx, false)
	if err != nil {
		return nil, err
	}
	return f.Blob(ctx, desc)
}

// PutBlob only records where the blob can be read. Commit writes the archive in one pass.
func (a *archive) PutBlob(_ context.Context, desc v1.Descriptor, from Source) error {
	all, blob := sourceMasks(from, desc.Digest)
	a.mask.Or(uint32(all | blob))
	if originOf(from, desc.Digest) != Source(a) {
		a.staged.Store(desc.Digest, from)
	}
	return nil
}

func (a *archive) PutManifest(ctx context.Context, desc v1.Descriptor, raw []byte) error {
	return a.PutBlob(ctx, desc, withManifest(Image{Descriptor: desc}, raw).Source)
}

// Commit takes a lock, reads the file again, applies the changes and replaces the
// file. That way, parallel writers do not lose each other's images.
func (a *archive) Commit(ctx context.Context) error {
	return a.commit(ctx, func(apply applier) error {
		if isStream(a.ref.Location) {
			sent := snapshot{encodeIndex(), a.listed.Load().remaining()}
			return apply(sent, func(next *snapshot) error { return a.stream(ctx, next) })
		}
		target, _ := filepath.EvalSymlinks(a.ref.Location)
		path := cmp.Or(target, a.ref.Location)
		unlock, err := lockFile(ctx, path)
		if err != nil {
			return err
		}
		defer unlock()
		old, err := a.current(ctx, true)
		if err != nil {
			return err
		}
		return apply(old.snapshot, func(next *snapshot) error { return a.replace(ctx, path, old, next) })
	})
}

// replace writes a new file with the entries of the snapshot in place of the old one.
func (a *archive) replace(ctx context.Context, path string, old *archiveFile, next *snapshot) error {
	c, err := a.gather(ctx, next)
	if err != nil {
		return err
	}
	err = oci.RetryCorrupt(func() error {
		return writeAtomically(path, filepath.Dir(path), mask(a.mask.Load()), func(w io.Writer) error {
			return a.encode(ctx, w, c, a.Blob)
		})
	})
	if err != nil {
		return err
	} else if old.lost != nil {
		a.client.warn("overwrote " + a.ref.Location + ", although " + text.Line(old.lost))
	}
	// The staged blobs are now read from the new file, so the caller may close their sources.
	a.file.Store(nil)
	for _, blob := range c.blobs {
		a.staged.Delete(blob.Digest)
	}
	return nil
}

func (a *archive) Close() error {
	if f := a.file.Load(); f != nil {
		return f.tar.close()
	}
	return nil
}

// isStream reports whether the location is standard output, a pipe or a device.
func isStream(location string) bool {
	info, err := os.Stat(location)
	return location == Stdio || err == nil && !info.Mode().IsRegular()
}
