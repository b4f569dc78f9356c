package serve

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

const (
	// maxUnsavedBytes limits the memory for files that could not be written.
	maxUnsavedBytes = 64 << 20
	// saveInterval is the time between attempts to move those files from memory to the disk.
	saveInterval = time.Minute
)

// content is the data of a file that is to be written to the store, given as its size and a
// way to read it.
type content struct {
	size int64
	open func() (io.ReadCloser, error) // may be called again and again
	// memory estimates how many bytes stay allocated for as long as this value is kept.
	memory int64
}

func bytesContent(data []byte) content {
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	return content{size: int64(len(data)), open: open, memory: int64(len(data)) + 1<<10}
}

// files reads and writes the files of the store. A file that cannot be written, as
// on a full disk, is held in memory and read from there, so that pulls go on.
type files struct {
	tempDir string
	log     *slog.Logger

	mu           sync.Mutex
	unsaved      *simplelru.LRU[string, content] // by path
	unsavedBytes int64
}

func newFiles(tempDir string, log *slog.Logger) *files {
	f := &files{tempDir: tempDir, log: log}
	// The limit is on bytes, which write enforces, and not on the number of files.
	f.unsaved, _ = simplelru.NewLRU(math.MaxInt, func(_ string, c content) { f.unsavedBytes -= c.memory })
	return f
}

// write replaces a file atomically, or else keeps its content in memory.
func (f *files) write(path string, c content) {
	err := f.save(path, c)
	if err != nil {
		f.log.Warn("cannot write to the store; keeping the file in memory", "error", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsaved.Remove(path)
	if err == nil || c.memory > maxUnsavedBytes {
		return
	}
	f.unsaved.Add(path, c)
	for f.unsavedBytes += c.memory; f.unsavedBytes > maxUnsavedBytes; {
		f.unsaved.RemoveOldest()
	}
}

func (f *files) save(path string, c content) error {
	for _, dir := range []string{f.tempDir, filepath.Dir(path)} {
		if err := os.MkdirAll(dir, 0o770); err != nil {
			return err
		}
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(f.tempDir), renameio.WithPermissions(0o660))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // removeLeftovers deletes what remains
	body, err := c.open()
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err := io.Copy(pending, body); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// keepSaving tries regularly to move the files in memory to the disk, until ctx ends.
func (f *files) keepSaving(ctx context.Context) {
	for flight.Sleep(ctx, saveInterval) == nil {
		f.saveUnsaved()
	}
}

// saveUnsaved writes the files that are held in memory, until one of them fails.
func (f *files) saveUnsaved() {
	f.mu.Lock()
	paths := f.unsaved.Keys()
	f.mu.Unlock()
	for _, path := range paths {
		if c, ok := f.inMemory(path); ok && f.save(path, c) != nil {
			return
		}
		f.forget(path)
	}
}

func (f *files) inMemory(path string) (content, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.unsaved.Get(path)
}

func (f *files) forget(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unsaved.Remove(path)
}

func (f *files) open(path string) (io.ReadCloser, error) {
	if c, ok := f.inMemory(path); ok {
		return c.open()
	}
	return os.Open(path)
}

// hasSize reports whether a file exists, and has the given size.
func (f *files) hasSize(path string, size int64) bool {
	if c, ok := f.inMemory(path); ok {
		return c.size == size
	}
	info, err := os.Stat(path)
	return err == nil && info.Size() == size
}

// use marks a file as used just now, and reports whether it exists.
func (f *files) use(path string) bool {
	_, ok := f.inMemory(path)
	return ok || touch(path)
}

func (f *files) remove(path string) {
	f.forget(path)
	_ = os.Remove(path)
}
