package shell

import (
	"os"
	"path/filepath"
	"strings"
)

// In returns the path that name means to a shell in dir.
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

// ProjectRoot returns the nearest of dir and its parents that holds one of the marks, or else dir.
func ProjectRoot(dir string, marks ...string) string {
	for d := dir; d != filepath.Dir(d); d = filepath.Dir(d) {
		for _, mark := range marks {
			if _, err := os.Lstat(filepath.Join(d, mark)); err == nil {
				return d
			}
		}
	}
	return dir
}
