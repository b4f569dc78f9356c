// Package clitest runs the commands of rtk-inject for the tests of any package.
package clitest

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rtk-inject/rtk-inject/internal/cli"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// TwinSuffix ends the tags made with a stand-in.
const TwinSuffix = "-rtk" + kit.StandInVersion

// The exit codes that the manual promises.
const (
	Failed     = 1
	WrongUsage = 2
	Refused    = 3
)

// Main runs a package's tests, and puts the test binary on PATH as rtk-inject.
func Main(m *testing.M) {
	testscript.Main(isolated{m}, map[string]func(){"rtk-inject": func() { os.Exit(cli.Main()) }})
}

// isolated keeps the tests from the user's logins, cache and settings.
type isolated struct{ *testing.M }

func (m isolated) Run() int {
	home := kit.Must(os.MkdirTemp("", "home"))
	defer os.RemoveAll(home)
	path := os.Getenv("PATH")
	for _, entry := range os.Environ() {
		if key, _, _ := strings.Cut(entry, "="); !strings.HasPrefix(key, "GO") && !strings.HasPrefix(key, "RTK_TEST_") && key != "TMPDIR" {
			os.Unsetenv(key)
		}
	}
	os.Setenv("PATH", path)
	os.Setenv("HOME", home)
	os.Setenv("XDG_RUNTIME_DIR", home)
	return m.M.Run()
}

// CLI runs command lines in this process, with a folder, a cache and an rtk of its own.
type CLI struct {
	T     testing.TB
	Dir   string
	Cache string
	RTK   []string // the flags that name the stand-ins
	Stdin []byte
}

// New returns a CLI that uses the given stand-ins for rtk, or else a static one for amd64.
func New(t testing.TB, standIns ...kit.ELF) *CLI {
	c := &CLI{T: t, Dir: t.TempDir(), Cache: t.TempDir(), RTK: []string{"--rtk-version", kit.StandInVersion}}
	if len(standIns) == 0 {
		standIns = []kit.ELF{{}}
	}
	for _, standIn := range standIns {
		data := standIn.Bytes()
		sum := kit.Digest(data).Hex
		c.RTK = append(c.RTK, "--rtk-file", c.Write("rtk-"+sum[:8], data), "--rtk-sha256", sum)
	}
	return c
}

// Path returns the path of a name in the test's folder.
func (c *CLI) Path(name string) string { return filepath.Join(c.Dir, name) }

// Write writes a file into the test's folder, and returns its path.
func (c *CLI) Write(name string, data []byte) string {
	c.T.Helper()
	if err := os.MkdirAll(filepath.Dir(c.Path(name)), 0o755); err != nil {
		c.T.Fatal(err)
	}
	if err := os.WriteFile(c.Path(name), data, 0o644); err != nil {
		c.T.Fatal(err)
	}
	return c.Path(name)
}

// Run runs a command line as it is.
func (c *CLI) Run(args ...string) Outcome {
	var stdout bytes.Buffer
	var stderr LockedBuffer
	code := cli.Execute(c.T.Context(), append([]string{"--cache-dir", c.Cache}, args...), bytes.NewReader(c.Stdin), &stdout, &stderr)
	return Outcome{c.T, args, code, stdout.String(), stderr.String()}
}

// WithRTK runs a command with the stand-ins.
func (c *CLI) WithRTK(command string, args ...string) Outcome {
	return c.Run(slices.Concat([]string{command}, c.RTK, args)...)
}

// Add runs `rtk-inject add` with the stand-ins.
func (c *CLI) Add(args ...string) Outcome { return c.WithRTK("add", args...) }

// Process is like WithRTK, but returns a process of its own, for tests of signals and variables.
func (c *CLI) Process(command string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.T.Context(), "rtk-inject", slices.Concat([]string{"--cache-dir", c.Cache, command}, c.RTK, args)...)
	cmd.Dir, cmd.Env, cmd.Stdin = c.Dir, os.Environ(), bytes.NewReader(c.Stdin)
	return cmd
}

// Wait runs a process to its end.
func (c *CLI) Wait(cmd *exec.Cmd) Outcome {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.T.Fatal(err)
	}
	return Outcome{c.T, cmd.Args, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Outcome is the result of one command line.
type Outcome struct {
	T              testing.TB
	Args           []string
	Code           int
	Stdout, Stderr string
}

// Exits requires an exit code, and each of the phrases on stderr.
func (o Outcome) Exits(code int, phrases ...string) Outcome {
	o.T.Helper()
	if o.Code != code {
		o.T.Fatalf("%q: exit %d, want %d\n%.2000s%s", o.Args, o.Code, code, o.Stdout, o.Stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(o.Stderr, phrase) {
			o.T.Fatalf("%q: stderr lacks %q:\n%s", o.Args, phrase, o.Stderr)
		}
	}
	return o
}

// OK requires success, and each of the phrases on stderr.
func (o Outcome) OK(phrases ...string) Outcome {
	o.T.Helper()
	return o.Exits(0, phrases...)
}

// Digest requires success, and returns the digest that add printed.
func (o Outcome) Digest() string {
	o.T.Helper()
	_, digest, found := strings.Cut(strings.TrimSpace(o.OK().Stdout), "@")
	if !found {
		o.T.Fatalf("%q: no digest in %q", o.Args, o.Stdout)
	}
	return digest
}

// LockedBuffer is a buffer that is safe for concurrent use.
type LockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

var _ io.Writer = (*LockedBuffer)(nil)

func (b *LockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *LockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
