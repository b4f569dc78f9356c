// Package cache keeps, on disk, results that can always be computed again.
//
// An entry is one file: a checksum, then the value. It is renamed into place
// and checked on every read, so processes share a cache without locks, and a
// damaged entry is only a miss.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"time"
)

// formatDir versions the layout. Another format takes another folder.
const formatDir = "v1"

// tempPrefix starts the name of an entry that is being written.
const tempPrefix = ".tmp-"

// Dir is a cache folder. The empty Dir holds nothing.
type Dir string

// Kind groups entries.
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
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size {
		return nil, false
	}
	value := data[sha256.Size:]
	if !bytes.Equal(data[:sha256.Size], checksum(key, value)) {
		return nil, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // Prune drops the least recently used
	return value, true
}

// Put stores value under key. Most callers ignore the error: a cache that
// cannot be written only costs time.
func (d Dir) Put(kind Kind, key string, value []byte) error {
	if d == "" {
		return nil
	}
	if err := os.MkdirAll(d.folder(kind), 0o700); err != nil {
		return err
	}
	// No fsync, as renameio would: the checksum catches a torn file.
	f, err := os.CreateTemp(d.folder(kind), tempPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	for _, part := range [][]byte{checksum(key, value), value} {
		if _, err := f.Write(part); err != nil {
			return err
		}
	}
	if err := f.Close(); err != nil {
		return err
	}
	d.noteSize(int64(sha256.Size+len(value)), 0)
	return os.Rename(f.Name(), d.path(kind, key))
}

func (d Dir) folder(kind Kind) string {
	return filepath.Join(string(d), formatDir, string(kind))
}

func (d Dir) path(kind Kind, key string) string {
	name := sha256.Sum256([]byte(key))
	return filepath.Join(d.folder(kind), hex.EncodeToString(name[:]))
}

// checksum covers the key too, so a file under the wrong name is a miss.
func checksum(key string, value []byte) []byte {
	h := sha256.New()
	h.Write([]byte(key + "\x00"))
	h.Write(value)
	return h.Sum(nil)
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

// Choose settles a library call's cache: none, the caller's folder, or else the
// default. Call done afterwards: it trims the default, which nobody else looks after.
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
