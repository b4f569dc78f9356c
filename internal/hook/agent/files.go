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
	return settings, unknownRules(file, err)
}

// parseJSON, parseTOML and parseYAML read settings that are not a file of their own.
// The source names them in an error.
func parseJSON(source string, data []byte) (gjson.Result, error) {
	settings, err := agentconf.ParseJSON(string(data))
	return settings, unknownRules(source, err)
}

func parseTOML(source string, data []byte) (gjson.Result, error) {
	settings, err := agentconf.ParseTOML(string(data))
	return settings, unknownRules(source, err)
}

func parseYAML(source string, data []byte) (gjson.Result, error) {
	var settings map[string]any
	err := yaml.Unmarshal(data, &settings)
	converted, encodeErr := json.Marshal(settings)
	return gjson.ParseBytes(converted), unknownRules(source, cmp.Or(err, encodeErr))
}

// unknownRules explains why settings that do not parse matter to the hook.
func unknownRules(source string, err error) error {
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
