package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
)

// homeDir returns the folder that a variable names, or else its default under HOME.
// It returns "" if neither variable is set.
func homeDir(getenv func(string) string, variable, inHome string) string {
	if dir := getenv(variable); dir != "" || getenv("HOME") == "" {
		return dir
	}
	return filepath.Join(getenv("HOME"), inHome)
}

// projectDirs joins a name such as ".claude" to dir and to each of its parents. The
// resulting paths need not exist.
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

// within joins each of the names to each of the folders.
func within(dirs []string, names ...string) (paths []string) {
	for _, dir := range dirs {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// readOptional reads a file without its byte order mark. A missing file is empty, and
// not an error.
func readOptional(file string) ([]byte, error) {
	data, err := agentconf.ReadFile(file)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// readSettings reads a settings file in JSON or TOML. A missing file has no settings.
func readSettings(file string) (gjson.Result, error) {
	data, err := agentconf.ReadFile(file)
	if err != nil || len(data) == 0 {
		return gjson.Result{}, err
	}
	settings, err := agentconf.File{Path: file, Content: data}.Settings()
	return settings, wrapParseError(file, err)
}

// parseJSON, parseTOML and parseYAML parse settings that come from a flag, a variable or a
// part of a file. source says where they came from, for error messages.
func parseJSON(source string, data []byte) (gjson.Result, error) {
	settings, err := agentconf.ParseJSON(string(data))
	return settings, wrapParseError(source, err)
}

func parseTOML(source string, data []byte) (gjson.Result, error) {
	settings, err := agentconf.ParseTOML(string(data))
	return settings, wrapParseError(source, err)
}

func parseYAML(source string, data []byte) (gjson.Result, error) {
	var settings map[string]any
	err := yaml.Unmarshal(data, &settings)
	converted, encodeErr := json.Marshal(settings)
	return gjson.ParseBytes(converted), wrapParseError(source, cmp.Or(err, encodeErr))
}

// wrapParseError adds the source of the settings to a parse error, and says that the hook
// cannot know their rules. It returns nil if err is nil.
func wrapParseError(source string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w; its rules and hooks are unknown until that is corrected", source, err)
	}
	return nil
}

// stringsOf returns the items of a JSON array as text.
func stringsOf(array gjson.Result) []string {
	var items []string
	for _, item := range array.Array() {
		items = append(items, item.String())
	}
	return items
}

// existing returns those of the paths that exist, without duplicates.
func existing(dirs []string) []string {
	var found []string
	for _, dir := range dirs {
		if _, err := os.Stat(dir); err == nil && !slices.Contains(found, dir) {
			found = append(found, dir)
		}
	}
	return found
}

// filesIn lists the files in the folders whose names end in the given extension.
func filesIn(extension string, dirs ...string) (files []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // The folder is optional.
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == extension {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}

// subfolders lists the folders in each of dirs, and the symlinks that may lead to one.
func subfolders(dirs ...string) (folders []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // The folder is optional.
		for _, entry := range entries {
			if !entry.Type().IsRegular() {
				folders = append(folders, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return folders
}
