package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
		usage := Usage{Kind: kind, Entries: len(files)}
		for _, f := range files {
			usage.Bytes += f.Size()
		}
		all = append(all, usage)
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

// Trim prunes to maxBytes if anything was added after since, which spares an
// idle run the listing.
func (d Dir) Trim(maxBytes int64, since time.Time) {
	since = since.Add(-2 * time.Second) // file times are coarse
	for _, kind := range kinds {
		if info, err := os.Stat(d.folder(kind)); err == nil && info.ModTime().After(since) {
			_, _, _ = d.Prune(maxBytes, time.Time{})
			return
		}
	}
}

type file struct {
	fs.FileInfo
	path string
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
			if info, err := e.Info(); err == nil && info.Mode().IsRegular() {
				files = append(files, file{info, filepath.Join(d.folder(kind), e.Name())})
			}
		}
	}
	return files, nil
}
