package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Usage is the size of one kind of entry.
type Usage struct {
	Kind    Kind  `json:"kind"`
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

// Usage measures each kind of entry.
func (d Dir) Usage() ([]Usage, error) {
	var all []Usage
	for _, kind := range kinds {
		files, err := d.list(kind)
		if err != nil {
			return nil, err
		}
		all = append(all, Usage{Kind: kind, Entries: len(files), Bytes: totalSize(files)})
	}
	return all, nil
}

// Prune removes the entries last used before cutoff, then the least recently
// used until at most maxBytes remain. It touches no other file in the folder.
func (d Dir) Prune(maxBytes int64, cutoff time.Time) (entries int, freed int64, err error) {
	files, err := d.list(kinds...)
	if err != nil {
		return 0, 0, err
	}
	slices.SortFunc(files, func(a, b file) int { return b.ModTime().Compare(a.ModTime()) })
	var seen int64
	for _, f := range files {
		seen += f.Size()
		if seen <= maxBytes && !f.ModTime().Before(cutoff) {
			continue
		}
		if err := os.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return entries, freed, err
		}
		entries++
		freed += f.Size()
	}
	return entries, freed, nil
}

// Trim prunes the cache to nine tenths of maxBytes if it has grown beyond maxBytes. It
// does nothing unless an entry was added after the given time, and it avoids listing
// the entries if the recorded sizes show that they fit.
func (d Dir) Trim(maxBytes int64, since time.Time) {
	since = since.Add(-2 * time.Second) // file times are coarse
	added := slices.ContainsFunc(kinds, func(kind Kind) bool {
		info, err := os.Stat(d.folder(kind))
		return err == nil && info.ModTime().After(since)
	})
	if d == "" || !added || d.knownToFit(maxBytes) {
		return
	}
	files, err := d.list(kinds...)
	if err != nil {
		return
	}
	size := totalSize(files)
	if size > maxBytes {
		_, freed, _ := d.Prune(maxBytes-maxBytes/10, time.Time{})
		size -= freed
	}
	if len(files) < minLedgerEntries {
		_ = os.Remove(d.ledgerPath())
		return
	}
	d.noteSize(size, os.O_CREATE|os.O_TRUNC)
}

type file struct {
	fs.FileInfo
	path string
}

func totalSize(files []file) (size int64) {
	for _, f := range files {
		size += f.Size()
	}
	return size
}

// isEntry reports whether a file name is that of a cache entry, finished or not. Any
// other file belongs to the user, and is never pruned.
func isEntry(name string) bool {
	return len(name) == 2*sha256.Size && strings.Trim(name, "0123456789abcdef") == "" || strings.HasPrefix(name, tempPrefix)
}

func (d Dir) list(kinds ...Kind) ([]file, error) {
	if d == "" {
		return nil, nil
	}
	var files []file
	for _, kind := range kinds {
		entries, err := os.ReadDir(d.folder(kind))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, e := range entries {
			// Skip a file that another process has removed since the folder was read.
			if info, err := e.Info(); err == nil && info.Mode().IsRegular() && isEntry(e.Name()) {
				files = append(files, file{info, filepath.Join(d.folder(kind), e.Name())})
			}
		}
	}
	return files, nil
}

// The ledger is a file that lets Trim estimate the cache's size without listing every
// entry. It is a sequence of 32-bit sizes in KiB: first the cache's total when it was
// last listed, then the size of each entry added since. Concurrent processes may lose
// a record, so a ledger with more than maxLedgerRows records is ignored.
const (
	ledgerRow     = 4
	maxLedgerRows = 8192
	// minLedgerEntries is the number of entries from which a ledger is kept. A smaller
	// cache is cheap to list.
	minLedgerEntries = 128
)

func (d Dir) ledgerPath() string { return filepath.Join(string(d), formatDir, "ledger") }

// noteSize appends a size to the ledger. It creates a missing ledger only if the flags
// include os.O_CREATE.
func (d Dir) noteSize(size int64, flags int) {
	f, err := os.OpenFile(d.ledgerPath(), os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err != nil {
		return
	}
	defer f.Close()
	_, _ = f.Write(binary.BigEndian.AppendUint32(nil, uint32(min(size>>10+1, math.MaxUint32))))
}

// knownToFit reports whether the ledger shows a cache of at most maxBytes.
func (d Dir) knownToFit(maxBytes int64) bool {
	rows, err := os.ReadFile(d.ledgerPath())
	if err != nil || len(rows) == 0 || len(rows)%ledgerRow != 0 {
		return false
	}
	var kib int64
	for i := 0; i < len(rows); i += ledgerRow {
		kib += int64(binary.BigEndian.Uint32(rows[i:]))
	}
	return len(rows) <= maxLedgerRows*ledgerRow && kib<<10 <= maxBytes
}
