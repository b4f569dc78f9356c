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
)

// maxFolders is how deep artifacts lie: SESSION/TURN.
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

// scan knows our files by their names, since the folder may hold others.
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

// idOf reads TIME-CALL-ID.txt, and returns "" for any other name.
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

// Find takes an artifact's path, file name, SHA-256 or id, or the start of an id.
// It finds nothing outside the store.
func (s Store) Find(name string) (Entry, error) {
	entries, err := s.List()
	if err != nil {
		return Entry{}, err
	}
	path, _ := filepath.Abs(name) // "" matches nothing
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

// Prune removes what is over the age limit, then the oldest until the rest fit
// the size limit. It spares the artifact at the path keep.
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
		if removeErr := os.Remove(e.Path); removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
			err = cmp.Or(err, removeErr)
			continue
		}
		total, removed = total-e.Size, append(removed, e)
		// Remove fails on a folder that is not empty, which ends the climb.
		for dir := filepath.Dir(e.Path); dir != s.Dir && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
	return removed, err
}
