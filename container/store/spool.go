package store

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"weak"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Spooled is a Source that downloads each blob only once. It saves
// the blobs in temporary files, which can be read while they are still growing, and
// which it shares with every other Spooled of the same [Client] and repository. If such a
// file cannot be written, each reader falls back to its own download.
type Spooled struct {
	Source
	// Limit stops this Source from saving a blob if all the saved blobs of the process
	// would then take more than this many bytes. Set it before the first read.
	Limit int64

	ctx context.Context

	mu      sync.Mutex
	blobs   map[v1.Hash]*spoolFile
	stopped bool
	closed  bool
}

// Spool returns a Source that saves the blobs that are read from src. A download
// continues after its reader is closed. The files are freed by Close, or else by
// the garbage collector.
func Spool(ctx context.Context, src Source) *Spooled {
	return &Spooled{Source: src, Limit: math.MaxInt64, ctx: ctx, blobs: map[v1.Hash]*spoolFile{}}
}

func (s *Spooled) origin(v1.Hash) Source { return s.Source }

// Stop stops the saving of further blobs. Call it before the last pass over the
// blobs, when new files would only take up room.
func (s *Spooled) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
}

// Close ends the downloads and frees the files that no other Spooled uses. Blobs
// can still be read, each by a new download.
func (s *Spooled) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, blob := range s.blobs {
		blob.release()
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
	if s.closed || desc.MediaType.IsConfig() {
		return nil
	} else if blob := s.blobs[desc.Digest]; blob != nil {
		if err := blob.failure(); err == nil || errors.Is(err, errDetached) {
			return blob // if the disk was full, a second attempt to save the blob would fail too
		}
		blob.release()
		delete(s.blobs, desc.Digest)
	}

	shelf, key := new(spoolShelf), spoolKey{digest: desc.Digest, size: desc.Size}
	if from := remoteOrigin(s.Source, desc.Digest); from != nil {
		shelf, key.repository = &from.spooled, from.ref.Location
	}
	shelf.mu.Lock()
	defer shelf.mu.Unlock()
	blob := shelf.files[key].Value()
	if blob == nil || blob.failure() != nil {
		if blob = s.start(desc, shelf.canHold(key)); blob == nil {
			return nil
		} else if shelf.files == nil {
			shelf.files = map[spoolKey]weak.Pointer[spoolFile]{}
		}
		blob.shelf, blob.key, shelf.files[key] = shelf, key, weak.Make(blob)
		shelf.hold(blob)
	}
	blob.users++
	s.blobs[desc.Digest] = blob
	return blob
}

// start begins to download a blob into a new temporary file. It returns nil if there
// is no room, or if Stop or Limit forbids saving. Those two do not apply to a blob
// that [Client.Hold] wants kept.
func (s *Spooled) start(desc v1.Descriptor, isHeld bool) *spoolFile {
	limit := s.Limit
	if isHeld {
		limit = math.MaxInt64
	} else if s.stopped {
		return nil
	}
	file := oci.OptionalSpool(desc.Size, limit)
	if file == nil {
		return nil
	}
	// Another Spooled may need the download after this one's context has ended.
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.ctx))
	blob := &spoolFile{file: file, cancel: cancel, changed: make(chan struct{})}
	go func() {
		defer cancel()
		err := copyBlob(ctx, blob, desc, s.Source.Blob)
		if err == nil {
			blob.update(0, io.EOF)
			return
		} else if ctx.Err() != nil {
			err = errDetached
		}
		blob.update(0, err)
		file.Close()
	}()
	return blob
}

// spoolShelf is the table of temporary files that the Spooled values of one Client
// share. Its pointers are weak, so that the garbage collector can free a file that is
// never released.
type spoolShelf struct {
	mu    sync.Mutex
	files map[spoolKey]weak.Pointer[spoolFile]

	holds     map[string]*hold // by repository
	heldFiles int
	heldBytes int64
}

// spoolKey identifies a saved blob. It includes the repository, so that a failed
// download from one repository does not affect readers of the same blob from another.
type spoolKey struct {
	repository string
	digest     v1.Hash
	size       int64
}

// spoolFile is a file that a download is filling.
type spoolFile struct {
	file   *os.File
	cancel context.CancelFunc // ends the download
	shelf  *spoolShelf
	key    spoolKey
	users  int // the reference count, protected by shelf.mu

	mu      sync.Mutex
	size    int64
	end     error         // io.EOF once it is whole
	changed chan struct{} // closed by each update
}

// release frees the file once its last user has called it.
func (b *spoolFile) release() {
	b.shelf.mu.Lock()
	defer b.shelf.mu.Unlock()
	b.releaseLocked()
}

func (b *spoolFile) releaseLocked() {
	if b.users--; b.users > 0 {
		return
	} else if b.shelf.files[b.key].Value() == b {
		delete(b.shelf.files, b.key)
	}
	b.cancel()
	b.file.Close()
}

// failure returns the error that ended the download, if there is one.
func (b *spoolFile) failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(b.end, io.EOF) {
		return nil
	}
	return b.end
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
