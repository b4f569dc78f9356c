package store

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Tee returns a Source that also uploads each blob that is read from it to the
// Writer's store, so that one download serves both. A blob that is local, or that
// can be mounted, is not uploaded. The uploads run until the context ends, and wait
// waits for them. A failed upload is ignored here, because Write retries it.
func (w *Writer) Tee(ctx context.Context, src Source) (shared Source, wait func()) {
	t := &tee{Source: src, ctx: ctx, writer: w}
	if w.Ref().Kind.IsArchive() {
		return src, func() {}
	}
	return t, t.copies.Wait
}

type tee struct {
	Source
	ctx    context.Context
	writer *Writer
	copies sync.WaitGroup
}

// errDetached means that a shared download has stopped early, so its reader must start
// a download of its own.
var errDetached = errors.New("the copy has stopped reading")

func (t *tee) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if from := remoteOrigin(t.Source, desc.Digest); from == nil || t.writer.mountsFrom(from) {
		return t.Source.Blob(ctx, desc)
	}
	pr, pw := io.Pipe()
	t.copies.Go(func() {
		defer pw.CloseWithError(errDetached)
		_ = t.writer.blob(t.ctx, desc, &tapped{Source: t.Source, tap: pw})
	})
	// The digest need not be computed again here. The upload reads through a verifying
	// reader, which withholds the last bytes unless the digest matches.
	return oci.Verified(ctx, desc, newFollower(ctx, pr, t.Source, desc)), nil
}

// tapped is a Source that copies its first download into a pipe as it is read.
type tapped struct {
	Source
	tap    *io.PipeWriter
	opened atomic.Bool
}

func (t *tapped) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	if t.opened.Swap(true) {
		t.tap.CloseWithError(errDetached)
		return t.Source.Blob(ctx, desc)
	}
	r, err := t.Source.Blob(ctx, desc)
	if err != nil {
		return nil, err
	}
	return flight.ReadCloser(io.TeeReader(r, t).Read, r.Close), nil
}

// Write ignores errors, so that the upload continues after the pipe's reader has closed it.
func (t *tapped) Write(p []byte) (int, error) {
	_, _ = t.tap.Write(p)
	return len(p), nil
}

// follower reads a blob from a download that it shares with an upload or a spool
// file. If that download is not needed or breaks off, it starts its own.
type follower struct {
	shared   io.ReadCloser
	own      func() (io.ReadCloser, error)
	digest   v1.Hash
	behind   int64        // the number of bytes read from the shared download, which a new download must skip
	checksum maphash.Hash // of those bytes, with a random seed
	detached atomic.Bool
}

func newFollower(ctx context.Context, shared io.ReadCloser, src Source, desc v1.Descriptor) *follower {
	own := sync.OnceValues(func() (io.ReadCloser, error) { return src.Blob(ctx, desc) })
	return &follower{shared: shared, own: own, digest: desc.Digest}
}

// follow returns a verified reader of a blob that is being saved to a file.
func follow(ctx context.Context, file io.ReadCloser, src Source, desc v1.Descriptor) io.ReadCloser {
	return oci.Verify(ctx, desc, newFollower(ctx, file, src, desc))
}

func (f *follower) Read(p []byte) (int, error) {
	if !f.detached.Load() {
		n, err := f.shared.Read(p)
		f.behind += int64(n)
		_, _ = f.checksum.Write(p[:n]) // it never fails
		if !errors.Is(err, errDetached) {
			return n, err
		}
		f.detached.Store(true)
		if n > 0 {
			return n, nil
		}
	}
	r, err := f.own()
	if err != nil {
		return 0, err
	}
	if f.behind > 0 {
		if err := f.catchUp(r); err != nil {
			return 0, err
		}
	}
	return r.Read(p)
}

// catchUp skips, in the follower's new download, the bytes that it has already read
// from the shared one. Only the new download will be verified against the digest, so
// catchUp also checks that the skipped bytes are the same in both.
func (f *follower) catchUp(own io.Reader) error {
	var skipped maphash.Hash
	skipped.SetSeed(f.checksum.Seed())
	if _, err := io.CopyN(&skipped, own, f.behind); err != nil {
		return err
	} else if skipped.Sum64() != f.checksum.Sum64() {
		return fmt.Errorf("%s is %w: two downloads of it differ", f.digest, ErrCorrupt)
	}
	f.behind = 0
	return nil
}

func (f *follower) Close() error {
	if f.detached.Load() {
		if r, err := f.own(); err == nil {
			r.Close()
		}
	}
	return f.shared.Close()
}
