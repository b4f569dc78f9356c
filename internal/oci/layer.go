package oci

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// ReadLayer decompresses a layer and passes the tar stream to the callback. It then
// checks the whole blob against its digest.
func ReadLayer(ctx context.Context, open Opener, desc v1.Descriptor, read func(tar io.Reader) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read layer %s: %w", Short(desc.Digest), err)
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	blob, err := open(ctx, desc)
	if err != nil {
		return err
	}
	defer blob.Close()
	verified := bufio.NewReaderSize(readAhead(ctx, Verify(ctx, desc, blob), desc.Size), 64<<10)
	window := windowCost(verified)
	if windowMemory.Acquire(ctx, window) != nil {
		return context.Cause(ctx)
	}
	defer windowMemory.Release(window)
	content, err := Decompress(verified)
	if err == nil {
		err = readTar(ctx, content, desc.Size, read)
		content.Close()
	}
	// Read the rest of the blob, because the digest is checked only at its end. A wrong
	// digest takes precedence over a parse error, which it probably caused.
	if _, blobErr := io.Copy(io.Discard, verified); blobErr != nil {
		return blobErr
	}
	return err
}

// largeLayer is the compressed size from which decompression gets a goroutine of its own.
const largeLayer = 16 << 20

// readTar passes a layer's decompressed content to the read function. A large layer is
// decompressed ahead, so that this slowest step does not wait while the tar is parsed.
func readTar(ctx context.Context, content io.Reader, layerSize int64, read func(io.Reader) error) error {
	if layerSize >= largeLayer {
		aheadCtx, stop := context.WithCancel(ctx)
		ahead := readAhead(aheadCtx, content, layerSize)
		defer func() {
			stop()
			_, _ = io.Copy(io.Discard, ahead) // this returns once the goroutine has stopped reading
		}()
		content = ahead
	}
	return read(flight.Reader(ctx, content))
}

// windowBudget bounds the memory of the decompressors that ReadLayer runs in
// parallel. A layer that needs more than this is read alone.
const windowBudget = 32 << 20

var windowMemory = semaphore.NewWeighted(windowBudget)

// windowCost returns how much of windowBudget it takes to decompress r.
func windowCost(r *bufio.Reader) int64 {
	head, _ := r.Peek(zstd.HeaderMaxSize) // if this read fails, the next one returns the same error
	var frame zstd.Header
	switch kind := Sniff(head); {
	case kind == Zstd && frame.Decode(head) == nil && !frame.Skippable:
		if frame.SingleSegment {
			return int64(min(frame.FrameContentSize, windowBudget))
		}
		return int64(min(frame.WindowSize, windowBudget))
	case kind == Zstd || kind == XZ:
		return windowBudget
	}
	return 0
}

// readAhead reads its input in a goroutine, so that producing the bytes and consuming
// them run in parallel. The input's approximate size only limits the buffers.
func readAhead(ctx context.Context, r io.Reader, total int64) flight.ReadFunc {
	const buffers = 6
	size := int(min(max(total+1, 1), 128<<10))
	full := make(chan []byte, buffers-2)
	var err error // to be read only after full is closed
	go func() {
		defer close(full)
		var ring [buffers][]byte // one being filled, one being read, the rest queued
		for i := 0; err == nil; i = (i + 1) % buffers {
			if ring[i] == nil {
				ring[i] = make([]byte, size)
			}
			filled := 0
			for filled < size && err == nil {
				var n int
				n, err = r.Read(ring[i][filled:])
				filled += n
			}
			select {
			case full <- ring[i][:filled]:
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
	}()
	var current []byte
	return func(p []byte) (int, error) {
		for len(current) == 0 {
			var open bool
			if current, open = <-full; !open {
				return 0, err
			}
		}
		n := copy(p, current)
		current = current[n:]
		return n, nil
	}
}

// maxSparseSize bounds the work on a sparse file, which can claim any size.
const maxSparseSize = 1 << 30

// EntryFunc is given an entry of a tar. It may return fs.SkipAll to end the reading.
type EntryFunc func(h *tar.Header, content io.Reader) error

// EachEntry visits the entries of a tar, except global headers, which runtimes
// ignore. A name may lead anywhere, and must not be used on disk as it is.
func EachEntry(ctx context.Context, r io.Reader, visit EntryFunc) error {
	tr := tar.NewReader(r)
	content := flight.Reader(ctx, tr) // reading a sparse file's holes never touches r, so check the context here
	for range MaxLayerEntries {
		h, err := tr.Next()
		if err == io.EOF { // only a bare io.EOF ends the tar; a wrapped one is a read error
			return nil
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		} else if h.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err := visit(h, content); errors.Is(err, fs.SkipAll) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("it has over %d entries, which is the limit", MaxLayerEntries)
}

// ReadEntries visits the entries of a layer, and verifies it as ReadLayer does.
func ReadEntries(ctx context.Context, open Opener, desc v1.Descriptor, visit EntryFunc) error {
	return ReadLayer(ctx, open, desc, func(r io.Reader) error { return EachEntry(ctx, r, visit) })
}

// HashedSize returns how many bytes of a tar entry to hash. A sparse file can claim
// any size, so only its first GiB is hashed. A larger one then matches no expected
// digest.
func HashedSize(h *tar.Header) int64 {
	sparse := h.Typeflag == tar.TypeGNUSparse
	for key := range h.PAXRecords {
		sparse = sparse || strings.HasPrefix(key, "GNU.sparse.")
	}
	if sparse {
		return min(h.Size, maxSparseSize)
	}
	return h.Size
}
