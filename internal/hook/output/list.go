package output

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

// maxFolders is how deep saved outputs are nested in the store. Each is in a folder
// SESSION/TURN.
const maxFolders = 2

// An Entry is an artifact on disk.
type Entry struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Size int64     `json:"bytes"`
	Path string    `json:"path"`
}

func (e Entry) isDraft() bool { return filepath.Ext(e.Path) == unfinished }

// List returns the artifacts, the oldest first.
func (s Store) List() ([]Entry, error) {
	entries, err := s.scan()
	return slices.DeleteFunc(entries, Entry.isDraft), err
}

// scan lists the artifacts, finished or not. It recognises them by their file names,
// because the folder may hold other files.
func (s Store) scan() (entries []Entry, err error) {
	if s.Dir == "" {
		return nil, errors.New("there is no folder for artifacts: set HOME")
	}
	err = fs.WalkDir(os.DirFS(s.Dir), ".", func(path string, file fs.DirEntry, err error) error {
		switch {
		case err != nil && path == "." && !errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s: %w", s.Dir, err)
		case err != nil:
		case file.IsDir() && strings.Count(path, "/") >= maxFolders:
			return fs.SkipDir
		case file.Type().IsRegular() && idOf(file.Name()) != "":
			if info, err := file.Info(); err == nil {
				entries = append(entries, Entry{idOf(file.Name()), info.ModTime().UTC(), info.Size(), filepath.Join(s.Dir, path)})
			}
		}
		return nil
	})
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return entries, err
}

// idOf returns the ID of a file named TIME-CALL-ID.txt, and "" for any other name.
func idOf(name string) string {
	ext := filepath.Ext(name)
	stamp, _, _ := strings.Cut(name, "-")
	id := strings.TrimSuffix(name[strings.LastIndex(name, "-")+1:], ext)
	if _, err := time.Parse(timeLayout, stamp); err != nil || ext != finished && ext != unfinished ||
		len(id) != idLength || strings.Trim(id, "0123456789abcdef") != "" {
		return ""
	}
	return id
}

// Find looks up an artifact by its path, file name, SHA-256 or id, or by the start
// of its id. It finds nothing outside the store.
func (s Store) Find(name string) (Entry, error) {
	entries, err := s.List()
	if err != nil {
		return Entry{}, err
	}
	path, _ := filepath.Abs(name) // If this fails, the path is empty and matches no artifact.
	id := strings.ToLower(strings.TrimPrefix(name, "sha256:"))
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return e.Path != path && !strings.HasSuffix(e.Path, "/"+name) && !strings.HasPrefix(e.ID, cmp.Or(id[:min(len(id), idLength)], "-"))
	})
	if len(entries) == 0 {
		return Entry{}, fmt.Errorf("no artifact %q in %s; it may have been pruned, see `rtk-hook artifacts list`", name, s.Dir)
	}
	newest := entries[len(entries)-1]
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.ID != newest.ID }) {
		return Entry{}, fmt.Errorf("%q starts the ids of several artifacts; give more digits", name)
	}
	return newest, nil
}

// Prune removes the artifacts that are over the age limit, and then the oldest ones
// until the rest fit the size limit. It spares the artifact at the path keep.
func (s Store) Prune(keep string) (removed []Entry, err error) {
	entries, err := s.scan()
	var total int64
	for _, e := range entries {
		total += e.Size
	}
	for _, e := range entries {
		age := time.Since(e.Time)
		mayBeInUse := e.isDraft() && age < 24*time.Hour
		if e.Path == keep || mayBeInUse || age < s.MaxAge && total <= s.MaxSize {
			continue
		}
		if removeErr := s.remove(e); removeErr != nil {
			err = cmp.Or(err, removeErr)
			continue
		}
		total, removed = total-e.Size, append(removed, e)
	}
	return removed, err
}

// Purge removes every saved output, even one that is still being written, and the files
// that count each turn's output. It returns the saved outputs that it removed.
func Purge(getenv func(string) string) (removed []Entry, err error) {
	openRecords(getenv).removeOlderThan(0)
	store := Open(getenv, settings.Settings{})
	entries, err := store.scan()
	for _, e := range entries {
		if removeErr := store.remove(e); removeErr != nil {
			err = cmp.Or(err, removeErr)
		} else {
			removed = append(removed, e)
		}
	}
	return removed, err
}

// remove deletes an artifact, and the folders that this leaves empty.
func (s Store) remove(e Entry) error {
	if err := os.Remove(e.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Remove fails on a folder that is not empty, which ends the loop.
	for dir := filepath.Dir(e.Path); dir != s.Dir && os.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}
