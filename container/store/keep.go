package store

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// Kept is a Wrapper that downloads each blob of a registry once. It holds them
// in nameless temporary files, which readers follow as they grow. Where such a
// file cannot be written, a reader downloads for itself.
type Kept struct {
	Source
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	blobs   map[v1.Hash]*keptBlob
	stopped bool
}

// Keep returns src such that what is read from it is kept. A download goes on
// when its reader stops, until ctx ends. The files go with Close, or else when
// they are collected.
func Keep(ctx context.Context, src Source) *Kept {
	k := &Kept{Source: src, blobs: map[v1.Hash]*keptBlob{}}
	k.ctx, k.cancel = context.WithCancel(ctx)
	return k
}

// Origin implements Wrapper.
func (k *Kept) Origin(v1.Hash) Source { return k.Source }

// Stop keeps no further blob. It is for before the last reading, whose copies
// would only take up room.
func (k *Kept) Stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stopped = true
}

// Close frees the files. Blobs can still be read, each by a new download.
func (k *Kept) Close() {
	k.Stop()
	k.cancel()
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, blob := range k.blobs {
		blob.file.Close()
	}
	clear(k.blobs)
}

// Blob implements Source.
func (k *Kept) Blob(ctx context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
	blob := k.find(desc)
	if blob == nil {
		return k.Source.Blob(ctx, desc)
	} else if _, err := blob.await(ctx, 0); err != nil && !errors.Is(err, errDetached) && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return follow(ctx, io.NopCloser(blob.reader(ctx)), k.Source, desc), nil
}

// find returns the copy of a blob, which it may have to start, or nil.
func (k *Kept) find(desc v1.Descriptor) *keptBlob {
	k.mu.Lock()
	defer k.mu.Unlock()
	if blob := k.blobs[desc.Digest]; blob != nil || k.stopped {
		return blob
	} else if desc.MediaType.IsConfig() || remoteOrigin(k.Source, desc.Digest) == nil {
		return nil
	}
	file, err := oci.Spool()
	if err != nil {
		return nil
	}
	blob := &keptBlob{file: file, changed: make(chan struct{})}
	k.blobs[desc.Digest] = blob
	go k.download(desc, blob)
	return blob
}

func (k *Kept) download(desc v1.Descriptor, blob *keptBlob) {
	err := copyBlob(k.ctx, blob, desc, k.Source.Blob)
	if err == nil {
		blob.update(0, io.EOF)
		return
	} else if k.ctx.Err() != nil {
		err = errDetached
	}
	k.mu.Lock()
	delete(k.blobs, desc.Digest)                         // so that the next reader starts afresh
	k.stopped = k.stopped || errors.Is(err, errDetached) // the disk is full
	k.mu.Unlock()
	blob.update(0, err)
	blob.file.Close()
}

// keptBlob is a file that a download is filling.
type keptBlob struct {
	file *os.File

	mu      sync.Mutex
	size    int64
	end     error         // io.EOF once it is whole
	changed chan struct{} // closed by each update
}

func (b *keptBlob) Write(p []byte) (int, error) {
	if _, err := b.file.Write(p); err != nil {
		return 0, errDetached
	}
	b.update(len(p), nil)
	return len(p), nil
}

func (b *keptBlob) update(written int, end error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size, b.end = b.size+int64(written), end
	close(b.changed)
	b.changed = make(chan struct{})
}

// await returns how many bytes there are beyond offset, as soon as there are any.
func (b *keptBlob) await(ctx context.Context, offset int64) (int64, error) {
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
func (b *keptBlob) reader(ctx context.Context) flight.ReadFunc {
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
