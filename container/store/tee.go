package store

import (
	"context"
	"errors"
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
	return follow(ctx, pr, t.Source, desc), nil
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
	behind   int64 // bytes already read from the shared download, which its own must skip
	detached atomic.Bool
}

func follow(ctx context.Context, shared io.ReadCloser, src Source, desc v1.Descriptor) io.ReadCloser {
	own := sync.OnceValues(func() (io.ReadCloser, error) { return src.Blob(ctx, desc) })
	return oci.Verify(ctx, desc, &follower{shared: shared, own: own})
}

func (f *follower) Read(p []byte) (int, error) {
	if !f.detached.Load() {
		n, err := f.shared.Read(p)
		f.behind += int64(n)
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
	if _, err := io.CopyN(io.Discard, r, f.behind); err != nil {
		return 0, err
	}
	f.behind = 0
	return r.Read(p)
}

func (f *follower) Close() error {
	if f.detached.Load() {
		if r, err := f.own(); err == nil {
			r.Close()
		}
	}
	return f.shared.Close()
}
