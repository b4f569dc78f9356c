// Package hooktest gives the hook's tests a scratch home with stand-in programs.
package hooktest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// StandIn is a shell script that imitates rtk, by putting "rtk" before the command that it
// is asked to rewrite. It records its arguments, working directory and environment in
// files in $HOME, for tests to read.
const StandIn = `[ "$1" = --version ] && { echo >>"$HOME/versions"; echo 'rtk 0.50.0'; exit; }
printf '%s\n' "$@" >"$HOME/args"; pwd >"$HOME/dir"; env >"$HOME/env"
printf 'rtk %s' "$3"; exit 3`

// A Home is a user's folder and environment. Its bin folder is first on PATH.
type Home struct {
	Dir string
	Env map[string]string
	t   testing.TB
}

// NewHome makes a Home that holds nothing but the stand-in for rtk.
func NewHome(t testing.TB) *Home {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	h := &Home{Dir: dir, t: t, Env: map[string]string{
		"HOME":               dir,
		"PATH":               dir + "/bin:/usr/bin:/bin",
		"HERMES_MANAGED_DIR": dir + "/managed",
	}}
	h.Program("bin/rtk", StandIn)
	return h
}

// Getenv returns a variable of the home's environment.
func (h *Home) Getenv(name string) string { return h.Env[name] }

// Environ returns the home's environment as NAME=VALUE strings, for a child process.
func (h *Home) Environ() []string {
	var env []string
	for name, value := range h.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// Path returns the path of a file in the home.
func (h *Home) Path(name string) string { return filepath.Join(h.Dir, name) }

// Write makes a file and its folders, and returns its path.
func (h *Home) Write(name, text string) string {
	h.t.Helper()
	return h.write(name, text, 0o644)
}

// Program makes a shell script, and returns its path.
func (h *Home) Program(name, script string) string {
	h.t.Helper()
	// Keep other tests from forking while the file is open for writing. The child would
	// inherit the open file, and running the script would fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return h.write(name, "#!/bin/sh\n"+script+"\n", 0o755)
}

func (h *Home) write(name, text string, mode fs.FileMode) string {
	h.t.Helper()
	path := h.Path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		h.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		h.t.Fatal(err)
	}
	return path
}

// Read returns a file's text, or "" if there is no such file.
func (h *Home) Read(name string) string {
	h.t.Helper()
	data, err := os.ReadFile(h.Path(name))
	if err != nil && !os.IsNotExist(err) {
		h.t.Fatal(err)
	}
	return string(data)
}

// Files returns the text of every file under a folder, by its path in the home.
func (h *Home) Files(folder string) map[string]string {
	h.t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(h.Path(folder), func(path string, entry fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(path, h.Dir+"/"); err == nil && !entry.IsDir() {
			files[name] = h.Read(name)
		}
		return err
	})
	if err != nil && !os.IsNotExist(err) {
		h.t.Fatal(err)
	}
	return files
}
