package store

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// stream writes to standard output, a pipe or a device, as it goes.
func (a *archive) stream(ctx context.Context, next *snapshot) error {
	c, err := a.gather(ctx, next)
	if err != nil {
		return err
	}
	return flight.Await(ctx, func() error {
		if a.ref.Location == Stdio {
			return a.encode(ctx, a.client.opts.Stdout, c, a.verifiedFirst)
		}
		f, err := os.OpenFile(a.ref.Location, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		if text.IsTerminal(f) {
			return errors.New("it is a terminal; pipe the archive on, or name a file")
		}
		return a.encode(ctx, f, c, a.verifiedFirst)
	})
}

// verifiedFirst downloads a blob whole before it is used, because a stream
// cannot take back one that was garbled on the way.
func (a *archive) verifiedFirst(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if from, ok := a.staged.Load(desc.Digest); !ok || remoteOrigin(from.(Source), desc.Digest) == nil {
		return a.Blob(ctx, desc)
	}
	return oci.Reread(func() (io.ReadCloser, error) {
		return oci.FillSpool(func(w io.Writer) error { return copyBlob(ctx, w, desc, a.Blob) })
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

var blobFolders = []string{"blobs/", "blobs/sha256/"}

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
	for _, folder := range blobFolders {
		if err := header(tar.TypeDir, folder, 0o755, 0); err != nil {
			return err
		}
	}
	for _, blob := range c.blobs {
		if err := header(tar.TypeReg, blobPath(blob.Digest), 0o644, blob.Size); err != nil {
			return err
		}
		if err := copyBlob(ctx, tw, blob, open); err != nil {
			return err
		}
	}
	for _, file := range c.files {
		if err := header(tar.TypeReg, file.name, 0o644, int64(len(file.data))); err != nil {
			return err
		}
		if _, err := tw.Write(file.data); err != nil {
			return err
		}
	}
	return cmp.Or(tw.Close(), compressed.Close(), buffered.Flush())
}
