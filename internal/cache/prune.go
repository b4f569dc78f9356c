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

// Trim keeps the cache within maxBytes, if anything was added after since. It
// lists the entries only when they may not fit, and then makes a tenth of room.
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

// isEntry tells our files from any that a user keeps in a folder of the same name.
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
			// Another process may have pruned it since.
			if info, err := e.Info(); err == nil && info.Mode().IsRegular() && isEntry(e.Name()) {
				files = append(files, file{info, filepath.Join(d.folder(kind), e.Name())})
			}
		}
	}
	return files, nil
}

// The ledger spares Trim a listing of every entry. It is a row of 32-bit sizes
// in KiB: the cache's at its last listing, then that of each entry put since.
// Processes that race may lose a row, so a long ledger is no longer believed.
const (
	ledgerRow     = 4
	maxLedgerRows = 8192
	// minLedgerEntries is the size from which a listing costs enough to keep one.
	minLedgerEntries = 128
)

func (d Dir) ledgerPath() string { return filepath.Join(string(d), formatDir, "ledger") }

// noteSize appends a row. Without os.O_CREATE among the flags, a missing ledger stays missing.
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
