package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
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

// readSettings reads a settings file in JSON or TOML. A missing file has no settings.
func readSettings(file string) (gjson.Result, error) {
	data, err := readOptional(file)
	switch {
	case err != nil || len(data) == 0:
		return gjson.Result{}, err
	case filepath.Ext(file) == ".toml":
		return parseTOML(file, data)
	}
	return parseJSON(file, data)
}

// parseJSON reads settings as the agents do: comments and trailing commas are
// allowed, and the last of two equal keys wins.
func parseJSON(source string, data []byte) (gjson.Result, error) {
	if data = bytes.TrimSpace(pretty.Spec(data)); len(data) > 0 && !json.Valid(data) {
		return gjson.Result{}, fmt.Errorf("%s: not valid JSON, so its rules and hooks are unknown; mend it", source)
	}
	return gjson.Parse(withoutRepeatedKeys(gjson.ParseBytes(data))), nil
}

// withoutRepeatedKeys returns a JSON value in which a repeated key keeps its first
// position and its last value, as in JavaScript. gjson would find the first value.
func withoutRepeatedKeys(value gjson.Result) string {
	if !value.IsObject() && !value.IsArray() {
		return value.Raw
	}
	var items []string
	position := map[string]int{}
	value.ForEach(func(key, item gjson.Result) bool {
		text := withoutRepeatedKeys(item)
		if value.IsArray() {
			items = append(items, text)
		} else if i, isRepeated := position[key.Str]; isRepeated {
			items[i] = key.Raw + ":" + text
		} else {
			position[key.Str], items = len(items), append(items, key.Raw+":"+text)
		}
		return true
	})
	if value.IsArray() {
		return "[" + strings.Join(items, ",") + "]"
	}
	return "{" + strings.Join(items, ",") + "}"
}

func parseTOML(source string, data []byte) (gjson.Result, error) {
	return parseWith(toml.Unmarshal, source, data)
}

func parseYAML(source string, data []byte) (gjson.Result, error) {
	return parseWith(yaml.Unmarshal, source, data)
}

// parseWith converts settings in another format to JSON, so that all are queried alike.
func parseWith(unmarshal func([]byte, any) error, source string, data []byte) (gjson.Result, error) {
	var settings map[string]any
	err := unmarshal(data, &settings)
	if err == nil {
		data, err = json.Marshal(settings)
	}
	if err != nil {
		return gjson.Result{}, fmt.Errorf("%s: %w, so its rules and hooks are unknown; mend it", source, err)
	}
	return gjson.ParseBytes(data), nil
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
