// Package agentconf knows how coding agents list their hooks in settings files, and
// how rtk-hook's entry is added to those files. `rtk-hook install` uses it for one
// user's settings, through a [Format]. `rtk-inject add --hook` uses it for the
// system-wide settings of an image, through a [System].
//
// The package writes no file. It takes text and returns text.
package agentconf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// maxFileMiB limits the size of a settings file.
const maxFileMiB = 4

// A File is a path and its content.
type File struct {
	Path    string
	Content []byte
}

// Text returns the content without a byte order mark.
func (f File) Text() string { return strings.TrimPrefix(string(f.Content), "\ufeff") }

// ReadFile reads a settings file of up to 4 MiB, and returns nil if it does not exist.
// It refuses a named pipe, since opening one would wait for a writer.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err == nil && info.Mode()&fs.ModeNamedPipe != 0:
		return nil, fmt.Errorf("%s is a named pipe, not a file", path)
	}
	return text.ReadFile(path, maxFileMiB)
}

// Settings parses the file as TOML if its name ends in .toml, and otherwise as JSON.
func (f File) Settings() (gjson.Result, error) {
	if isTOML(f.Path) {
		return ParseTOML(f.Text())
	}
	return ParseJSON(f.Text())
}

func isTOML(path string) bool { return filepath.Ext(path) == ".toml" }

// An editor changes one value in the text of a settings file. The path lists the keys
// and array indexes that lead to that value.
type editor interface {
	append(text string, path []string, item any) (string, error)
	replace(text string, path []string, value string) (string, error)
	delete(text string, path []string) (string, error)
}

func editorFor(path string) editor {
	if isTOML(path) {
		return tomlEditor{}
	}
	return jsonEditor{}
}
