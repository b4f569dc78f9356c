package shell

import (
	"os"
	"path/filepath"
	"strings"
)

// In resolves a relative path against dir, and returns an absolute path unchanged.
func In(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// ExpandTilde puts $HOME, if that is set, in place of a leading ~.
func ExpandTilde(getenv func(string) string, name string) string {
	if home := getenv("HOME"); home != "" && (name == "~" || strings.HasPrefix(name, "~/")) {
		return filepath.Join(home, name[1:])
	}
	return name
}

// ProjectRoot searches dir and its parents for a file with one of the given names, such
// as .git. It returns the nearest folder that has one, or dir if none does.
func ProjectRoot(dir string, names ...string) string {
	for d := dir; d != filepath.Dir(d); d = filepath.Dir(d) {
		for _, name := range names {
			if _, err := os.Lstat(filepath.Join(d, name)); err == nil {
				return d
			}
		}
	}
	return dir
}
