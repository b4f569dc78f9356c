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

// Tee returns src such that reading a blob also copies it to the Writer's
// store, out of the same download. Where there is no download to share,
// nothing is copied. The copies run until ctx ends, and wait waits for them.
// One that fails is left to Write, which tries again and reports it.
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

// tapped is a Source whose first download also flows into a pipe.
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

// Write never fails: the copy goes on when the reader has lost interest.
func (t *tapped) Write(p []byte) (int, error) {
	_, _ = t.tap.Write(p)
	return len(p), nil
}

// follower reads what a copy reads. If the copy proves needless or breaks off,
// it goes on with a download of its own.
type follower struct {
	shared   io.ReadCloser
	own      func() (io.ReadCloser, error)
	behind   int64 // how far its own download has to skip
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
