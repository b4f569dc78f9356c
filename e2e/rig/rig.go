//go:build e2e

// Package rig drives the built commands and the real peers for the end-to-end
// tests. All state is in scratch folders, and every listener on loopback. A
// missing prerequisite fails the test: e2e/run.sh installs them.
package rig

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Tool returns the path of something that e2e/setup has installed.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(toolsDir(), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run the tests through e2e/run.sh", err)
	}
	return path
}

func toolsDir() string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return cmp.Or(os.Getenv("RTK_DEV_TOOLS"), filepath.Join(cache, "rtk-inject-dev"))
}

// RTK returns the path of the real rtk 0.50.0.
func RTK(t testing.TB) string { return Tool(t, "rtk/rtk") }

// Cosign returns the path of the real cosign. Outside CI, it skips the test on a
// machine that cannot install it.
func Cosign(t testing.TB) string {
	t.Helper()
	if _, err := exec.LookPath("micromamba"); err != nil && os.Getenv("CI") == "" {
		t.Skip("cosign is installed with micromamba")
	}
	return Tool(t, "cosign/bin/cosign")
}

// Root returns the checkout's top folder.
var Root = sync.OnceValue(func() string {
	out, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out)))
})

var built sync.Map

// Binary builds rtk-inject or rtk-hook into bin/, once, and returns its path.
func Binary(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "bin", name)
	build, _ := built.LoadOrStore(name, sync.OnceValues(func() ([]byte, error) {
		// The lock: test packages run side by side. An unchanged binary is left alone.
		cmd := exec.Command("flock", Root(), "go", "build", "-trimpath", "-o", path, "./cmd/"+name)
		cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
		return cmd.CombinedOutput()
	}))
	if out, err := build.(func() ([]byte, error))(); err != nil {
		t.Fatalf("build %s: %v\n%s", name, err, out)
	}
	return path
}

// Shell runs programs with a scratch HOME and an otherwise empty environment.
// The built rtk-inject is on its PATH, and takes the real rtk from a file.
type Shell struct {
	T     testing.TB
	Dir   string // HOME, and the working folder
	Env   []string
	Stdin io.Reader // for the next command only
}

// NewShell returns a Shell whose folder goes when the test ends. Its bin
// folder is first on PATH.
func NewShell(t testing.TB) *Shell {
	t.Helper()
	// Not t.TempDir: socket paths must be short.
	dir, err := os.MkdirTemp("", "e2e")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	path := []string{filepath.Join(dir, "bin"), filepath.Dir(Binary(t, "rtk-inject")), filepath.Join(toolsDir(), "bin"), "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"}
	return &Shell{T: t, Dir: dir, Env: []string{
		"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "PATH=" + strings.Join(path, ":"), "RTK_INJECT_RTK_FILE=" + RTK(t),
	}}
}

// Path returns a path in the shell's folder.
func (s *Shell) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write writes an executable file in the shell's folder, and returns its path.
func (s *Shell) Write(name, content string) string {
	s.T.Helper()
	if err := os.MkdirAll(filepath.Dir(s.Path(name)), 0o755); err != nil {
		s.T.Fatal(err)
	}
	// By another process: a file that we hold open while forking cannot be run.
	s.Stdin = strings.NewReader(content)
	s.Run("sh", "-c", `cat >"$0" && chmod 755 "$0"`, s.Path(name))
	return s.Path(name)
}

// Command prepares a program, found on the shell's own PATH.
func (s *Shell) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("/usr/bin/env", append([]string{program}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin, s.Stdin = s.Dir, s.Env, s.Stdin, nil
	return cmd
}

// Result is how a program ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Try runs a program, which may fail.
func (s *Shell) Try(program string, args ...string) Result {
	s.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		s.T.Fatal(err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Run runs a program that must succeed, and returns its trimmed output.
func (s *Shell) Run(program string, args ...string) string {
	s.T.Helper()
	r := s.Try(program, args...)
	if r.Code != 0 {
		s.T.Fatalf("%s %q: exit %d\n%s%s", program, args, r.Code, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

// Script is Run for a bash script, in which any failure counts.
func (s *Shell) Script(script string) string {
	s.T.Helper()
	return s.Run("bash", "-euo", "pipefail", "-c", script)
}
