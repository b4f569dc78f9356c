package agent

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
)

func homeDir(getenv func(string) string, variable, inHome string) string {
	if dir := getenv(variable); dir != "" || getenv("HOME") == "" {
		return dir
	}
	return filepath.Join(getenv("HOME"), inHome)
}

// projectDirs lists the folder of that name in dir and in each of its parents.
func projectDirs(dir, name string) []string {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil
	}
	dirs := []string{filepath.Join(dir, name)}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		dirs = append(dirs, filepath.Join(dir, name))
	}
	return dirs
}

// within lists the paths of the names in each of dirs.
func within(dirs []string, names ...string) (paths []string) {
	for _, dir := range dirs {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// readOptional returns nothing for a missing file, and drops a byte order mark.
func readOptional(file string) ([]byte, error) {
	data, err := confedit.ReadFile(file)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// readJSON reads a file of rules, which may be missing or hold comments.
func readJSON(file string) (gjson.Result, error) {
	data, err := readOptional(file)
	if data = bytes.TrimSpace(pretty.SpecInPlace(data)); len(data) > 0 && !gjson.ValidBytes(data) {
		err = fmt.Errorf("%s: not valid JSON, so its permission rules are unknown; mend the file", file)
	}
	return gjson.ParseBytes(data), err
}

// stringsOf returns the items of a JSON array as text.
func stringsOf(array gjson.Result) []string {
	var items []string
	for _, item := range array.Array() {
		items = append(items, item.String())
	}
	return items
}

// existing keeps, once each, the paths that are there.
func existing(dirs []string) []string {
	var found []string
	for _, dir := range dirs {
		if _, err := os.Stat(dir); err == nil && !slices.Contains(found, dir) {
			found = append(found, dir)
		}
	}
	return found
}

// filesIn lists the files that have an extension in each of dirs.
func filesIn(extension string, dirs ...string) (files []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // the folder is optional
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == extension {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}
