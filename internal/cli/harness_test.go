package cli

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

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// twinSuffix ends the tags made with a stand-in.
const twinSuffix = "-rtk" + kit.StandInVersion

// TestMain also puts this test binary on PATH as rtk-inject.
func TestMain(m *testing.M) {
	testscript.Main(isolated{m}, map[string]func(){"rtk-inject": func() { os.Exit(Main()) }})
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

// cli runs command lines in this process, with its own folder, cache and rtk.
type cli struct {
	t     testing.TB
	dir   string
	cache string
	rtk   []string // the flags that name the stand-ins
	stdin []byte
}

// newCLI uses the given stand-ins for rtk, or else a static one for amd64.
func newCLI(t testing.TB, standIns ...kit.ELF) *cli {
	c := &cli{t: t, dir: t.TempDir(), cache: t.TempDir(), rtk: []string{"--rtk-version", kit.StandInVersion}}
	if len(standIns) == 0 {
		standIns = []kit.ELF{{}}
	}
	for _, standIn := range standIns {
		data := standIn.Bytes()
		sum := kit.Digest(data).Hex
		c.rtk = append(c.rtk, "--rtk-file", c.write("rtk-"+sum[:8], data), "--rtk-sha256", sum)
	}
	return c
}

func (c *cli) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cli) write(name string, data []byte) string {
	c.t.Helper()
	if err := os.MkdirAll(filepath.Dir(c.path(name)), 0o755); err != nil {
		c.t.Fatal(err)
	}
	if err := os.WriteFile(c.path(name), data, 0o644); err != nil {
		c.t.Fatal(err)
	}
	return c.path(name)
}

// run runs a command line as it is.
func (c *cli) run(args ...string) outcome {
	var stdout bytes.Buffer
	var stderr lockedBuffer
	code := Execute(c.t.Context(), append([]string{"--cache-dir", c.cache}, args...), bytes.NewReader(c.stdin), &stdout, &stderr)
	return outcome{c.t, args, code, stdout.String(), stderr.String()}
}

// withRTK runs a command with the stand-ins.
func (c *cli) withRTK(command string, args ...string) outcome {
	return c.run(slices.Concat([]string{command}, c.rtk, args)...)
}

func (c *cli) add(args ...string) outcome { return c.withRTK("add", args...) }

// process is withRTK for a process of its own: for signals and variables.
func (c *cli) process(command string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), "rtk-inject", slices.Concat([]string{"--cache-dir", c.cache, command}, c.rtk, args)...)
	cmd.Dir, cmd.Env, cmd.Stdin = c.dir, os.Environ(), bytes.NewReader(c.stdin)
	return cmd
}

// wait runs a process to its end.
func (c *cli) wait(cmd *exec.Cmd) outcome {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.t.Fatal(err)
	}
	return outcome{c.t, cmd.Args, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

type outcome struct {
	t              testing.TB
	args           []string
	code           int
	stdout, stderr string
}

// exits wants an exit code, and each of the phrases on stderr.
func (o outcome) exits(code int, phrases ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("%q: exit %d, want %d\n%.2000s%s", o.args, o.code, code, o.stdout, o.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(o.stderr, phrase) {
			o.t.Fatalf("%q: stderr lacks %q:\n%s", o.args, phrase, o.stderr)
		}
	}
	return o
}

func (o outcome) ok(phrases ...string) outcome {
	o.t.Helper()
	return o.exits(0, phrases...)
}

// digest wants success, and returns the digest that add printed.
func (o outcome) digest() string {
	o.t.Helper()
	_, digest, found := strings.Cut(strings.TrimSpace(o.ok().stdout), "@")
	if !found {
		o.t.Fatalf("%q: no digest in %q", o.args, o.stdout)
	}
	return digest
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

var _ io.Writer = (*lockedBuffer)(nil)

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
