package store

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Spooled is a Source that downloads each blob of a registry only once. It saves
// the blobs in temporary files, which can be read while they are still growing. If
// such a file cannot be written, each reader falls back to its own download.
type Spooled struct {
	Source
	// Limit is the most bytes that the saved blobs of the whole process may take
	// for this Source to save another. Set it before the first read.
	Limit int64

	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	blobs   map[v1.Hash]*spoolFile
	stopped bool
}

// Spool returns a Source that saves the blobs that are read from src. A download
// continues after its reader is closed, until the context ends. The files are freed
// by Close, or else by the garbage collector.
func Spool(ctx context.Context, src Source) *Spooled {
	s := &Spooled{Source: src, Limit: math.MaxInt64, blobs: map[v1.Hash]*spoolFile{}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

func (s *Spooled) origin(v1.Hash) Source { return s.Source }

// Stop stops the saving of further blobs. Call it before the last pass over the
// blobs, when new files would only take up room.
func (s *Spooled) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
}

// Close frees the files. Blobs can still be read, each by a new download.
func (s *Spooled) Close() {
	s.Stop()
	s.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, blob := range s.blobs {
		blob.file.Close()
	}
	clear(s.blobs)
}

// Blob implements Source.
func (s *Spooled) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	blob := s.find(desc)
	if blob == nil {
		return s.Source.Blob(ctx, desc)
	} else if _, err := blob.await(ctx, 0); err != nil && !errors.Is(err, errDetached) && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return follow(ctx, io.NopCloser(blob.reader(ctx)), s.Source, desc), nil
}

// find returns the blob's file, and starts its download if necessary. It returns
// nil for a blob that is not to be saved.
func (s *Spooled) find(desc v1.Descriptor) *spoolFile {
	s.mu.Lock()
	defer s.mu.Unlock()
	if blob := s.blobs[desc.Digest]; blob != nil || s.stopped {
		return blob
	} else if desc.MediaType.IsConfig() || remoteOrigin(s.Source, desc.Digest) == nil {
		return nil
	}
	file := oci.OptionalSpool(desc.Size, s.Limit)
	if file == nil {
		return nil
	}
	blob := &spoolFile{file: file, changed: make(chan struct{})}
	s.blobs[desc.Digest] = blob
	go s.download(desc, blob)
	return blob
}

func (s *Spooled) download(desc v1.Descriptor, blob *spoolFile) {
	err := copyBlob(s.ctx, blob, desc, s.Source.Blob)
	if err == nil {
		blob.update(0, io.EOF)
		return
	} else if s.ctx.Err() != nil {
		err = errDetached
	}
	s.mu.Lock()
	delete(s.blobs, desc.Digest)                         // so that the next reader starts afresh
	s.stopped = s.stopped || errors.Is(err, errDetached) // the disk is full
	s.mu.Unlock()
	blob.update(0, err)
	blob.file.Close()
}

// spoolFile is a file that a download is filling.
type spoolFile struct {
	file *os.File

	mu      sync.Mutex
	size    int64
	end     error         // io.EOF once it is whole
	changed chan struct{} // closed by each update
}

func (b *spoolFile) Write(p []byte) (int, error) {
	if _, err := b.file.Write(p); err != nil {
		return 0, errDetached
	}
	b.update(len(p), nil)
	return len(p), nil
}

func (b *spoolFile) update(written int, end error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size, b.end = b.size+int64(written), end
	close(b.changed)
	b.changed = make(chan struct{})
}

// await waits until the file has bytes beyond the offset, and returns how many it has.
func (b *spoolFile) await(ctx context.Context, offset int64) (int64, error) {
	for {
		b.mu.Lock()
		size, end, changed := b.size, b.end, b.changed
		b.mu.Unlock()
		if end != nil && (size == offset || !errors.Is(end, io.EOF)) {
			return 0, end
		} else if size > offset {
			return size - offset, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// reader follows the file as it grows.
func (b *spoolFile) reader(ctx context.Context) flight.ReadFunc {
	var offset int64
	return func(p []byte) (int, error) {
		ready, err := b.await(ctx, offset)
		if err != nil {
			return 0, err
		}
		n, err := b.file.ReadAt(p[:min(int64(len(p)), ready)], offset)
		if offset += int64(n); err != nil {
			return n, errDetached
		}
		return n, nil
	}
}
