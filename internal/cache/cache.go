// Package cache keeps, on disk, results that can always be computed again.
//
// An entry is one file: a checksum, then the value. It is renamed into place
// and checked on every read, so processes share a cache without locks, and a
// damaged entry is only a miss.
package cache

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// formatDir is the subfolder for this version of the cache's format. A new format must
// use a new subfolder.
const formatDir = "v1"

// tempPrefix starts the name of an entry that is being written.
const tempPrefix = ".tmp-"

// maxEntryMiB limits what Get reads. No entry is larger than an executable.
const maxEntryMiB = 256

// Dir is a cache folder. The empty Dir holds nothing.
type Dir string

// Kind is a category of cache entries. Each has its own subfolder.
type Kind string

// The kinds of entry.
const (
	Releases  Kind = "rtk"       // verified release archives and binaries
	Layers    Kind = "layers"    // rtk, compressed for a layer
	Scans     Kind = "scans"     // what a base layer holds
	Documents Kind = "documents" // manifests and configs
)

var kinds = []Kind{Releases, Layers, Scans, Documents}

// Get returns the value of key, if it is there and whole.
func (d Dir) Get(kind Kind, key string) ([]byte, bool) {
	if d == "" {
		return nil, false
	}
	path := d.path(kind, key)
	data, err := text.ReadFile(path, maxEntryMiB)
	if err != nil || len(data) < sha256.Size {
		return nil, false
	}
	value, sum := data[sha256.Size:], newChecksum(key)
	sum.Write(value)
	if !bytes.Equal(data[:sha256.Size], sum.Sum(nil)) {
		return nil, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // Prune drops the least recently used
	return value, true
}

// OpenUnchecked is like Get for a value that is too large to hold in memory. It
// does not check the value, so the caller must verify it against a digest.
func (d Dir) OpenUnchecked(kind Kind, key string) (value io.ReadCloser, size int64, ok bool) {
	if d == "" {
		return nil, 0, false
	}
	f, err := os.Open(d.path(kind, key))
	if err != nil {
		return nil, 0, false
	}
	info, err := f.Stat()
	if err == nil {
		_, err = f.Seek(sha256.Size, io.SeekStart)
	}
	if err != nil {
		f.Close()
		return nil, 0, false
	}
	_ = os.Chtimes(f.Name(), time.Time{}, time.Now()) // Prune drops the least recently used
	return f, info.Size() - sha256.Size, true
}

// Put stores value under key. Most callers ignore the error: a cache that
// cannot be written only costs time.
func (d Dir) Put(kind Kind, key string, value []byte) error {
	return d.PutFrom(kind, key, bytes.NewReader(value))
}

// PutFrom is like Put, and reads the value from a stream.
func (d Dir) PutFrom(kind Kind, key string, value io.Reader) error {
	if d == "" {
		return nil
	}
	if err := os.MkdirAll(d.folder(kind), 0o700); err != nil {
		return err
	}
	// The file is not synced to disk, because the checksum reveals an incomplete file after a crash.
	f, err := os.CreateTemp(d.folder(kind), tempPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	sum := newChecksum(key)
	size, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(f, sha256.Size), sum), value)
	if err == nil {
		_, err = f.WriteAt(sum.Sum(nil), 0)
	}
	if err := cmp.Or(err, f.Close()); err != nil {
		return err
	}
	d.noteSize(sha256.Size+size, 0)
	return os.Rename(f.Name(), d.path(kind, key))
}

func (d Dir) folder(kind Kind) string {
	return filepath.Join(string(d), formatDir, string(kind))
}

func (d Dir) path(kind Kind, key string) string {
	name := sha256.Sum256([]byte(key))
	return filepath.Join(d.folder(kind), hex.EncodeToString(name[:]))
}

// newChecksum returns the hasher for an entry's checksum. The key is hashed too, so
// that a file that is stored under the wrong name fails the check.
func newChecksum(key string) hash.Hash {
	h := sha256.New()
	h.Write([]byte(key + "\x00"))
	return h
}

// DefaultMaxSize is what a cache is trimmed to, unless the user says otherwise.
const DefaultMaxSize = 512 << 20

// Default returns rtk-inject's folder in the user's cache, or "" if there is none.
func Default() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "rtk-inject")
}

// Choose sets *dir to the cache folder for a library call: "" if caching is off, and
// otherwise the caller's folder or the default one. Call the returned function
// afterwards. It trims the default folder to its size limit, and leaves a caller's own
// folder alone.
func Choose(dir *string, none bool) (done func()) {
	if none {
		*dir = ""
	} else if *dir == "" {
		*dir = Default()
		began := time.Now()
		return func() { Dir(*dir).Trim(DefaultMaxSize, began) }
	}
	return func() {}
}
