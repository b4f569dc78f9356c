package store

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/term"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/image/rawjson"
)

// output replaces a file whole or not at all, and writes a stream as it goes.
func (a *archive) output(ctx context.Context, c *contents) error {
	path := a.ref.Location
	stream := func(w io.Writer) error {
		return flight.Await(ctx, func() error { return a.encode(ctx, w, c, a.verifiedFirst) })
	}
	if path == Stdio {
		return stream(a.client.opts.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe or device, not to be renamed over
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		if term.IsTerminal(int(f.Fd())) {
			f.Close()
			return errors.New("it is a terminal; pipe the archive on, or name a file")
		}
		return errors.Join(stream(f), f.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	_, err := oci.Reread(func() (struct{}, error) {
		return struct{}{}, writeAtomically(path, filepath.Dir(path), func(w io.Writer) error { return a.encode(ctx, w, c, a.openPending) })
	})
	return err
}

func (a *archive) openPending(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if from, ok := a.sources.Load(desc.Digest); ok {
		return from.(Source).Blob(ctx, desc)
	}
	return a.pending.Blob(ctx, desc)
}

// verifiedFirst downloads a blob whole before it is used, because a stream
// cannot take back one that was garbled on the way.
func (a *archive) verifiedFirst(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	from, _ := a.sources.Load(desc.Digest)
	if _, remote := from.(*repository); !remote {
		return a.openPending(ctx, desc)
	}
	return oci.Reread(func() (io.ReadCloser, error) {
		spool, err := oci.Spool()
		if err != nil {
			return nil, err
		}
		if err = copyBlob(ctx, spool, desc, a.openPending); err == nil {
			_, err = spool.Seek(0, io.SeekStart)
		}
		if err != nil {
			spool.Close()
		}
		return spool, err
	})
}

func copyBlob(ctx context.Context, w io.Writer, desc v1.Descriptor, open oci.Opener) error {
	r, err := open(ctx, desc)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.CopyBuffer(w, r, make([]byte, min(desc.Size+1, 256<<10)))
	return err
}

// encode writes the indexes last, so that no tool takes a stream that broke
// off for an image.
func (a *archive) encode(ctx context.Context, w io.Writer, c *contents, open oci.Opener) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	compressed, err := oci.Compress(buffered, a.ref.Location)
	if err != nil {
		return err
	}
	tw := tar.NewWriter(compressed)
	header := func(kind byte, name string, mode, size int64) error {
		return tw.WriteHeader(&tar.Header{Typeflag: kind, Name: name, Mode: mode, Size: size, ModTime: time.Unix(0, 0)})
	}
	if err := errors.Join(header(tar.TypeDir, "blobs/", 0o755, 0), header(tar.TypeDir, "blobs/sha256/", 0o755, 0)); err != nil {
		return err
	}
	for _, blob := range c.blobs {
		if err := header(tar.TypeReg, blobPath(blob.Digest), 0o644, blob.Size); err != nil {
			return err
		}
		if err := copyBlob(ctx, tw, blob, open); err != nil {
			return err
		}
	}
	files := [][2]string{{indexFile, string(encodeIndex(c.index))}, {legacyFile, string(rawjson.Encode(c.legacy))}, {markerFile, markerText}}
	if a.ref.Kind == OCIArchive {
		files = append(files, [2]string{ociMarkFile, ""})
	}
	for _, file := range files {
		if err := header(tar.TypeReg, file[0], 0o644, int64(len(file[1]))); err != nil {
			return err
		}
		if _, err := io.WriteString(tw, file[1]); err != nil {
			return err
		}
	}
	for _, finish := range []func() error{tw.Close, compressed.Close, buffered.Flush} {
		if err := finish(); err != nil {
			return err
		}
	}
	return nil
}
