package hook_test

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rtk-inject/rtk-inject/hook"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

func TestAnswersOfRTK(t *testing.T) {
	for script, want := range map[string]struct{ command, err string }{
		"echo rtk ls; exit 0":             {"rtk ls", ""},
		"echo rtk ls; echo x >&2; exit 3": {"rtk ls", ""},
		"echo rtk ls; exit 1":             {},
		"echo rtk ls; exit 2":             {},
		"echo ls; exit 3":                 {},
		"exit 0":                          {},
		"echo rtk ls; exit 101":           {"", "unexpected exit code 101"},
		"echo rtk ls; kill -9 $$":         {"", "signal"},
		"echo Usage: some other tool":     {"", "does not call rtk"},
		`echo "rtk 'ls"`:                  {"", "does not parse"},
		`printf 'rtk \377'`:               {"", "is not text"},
		"yes rtk":                         {"", "more than 1 MiB"},
		"exec sleep 600":                  {"", "no answer within 2s"},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			home := standardHome(t)
			home.Program("bin/rtk", script)
			d, err := decide(t, home, hook.Claude, "ls")
			if d.Command != want.command || (err == nil) != (want.err == "") || err != nil && !strings.Contains(err.Error(), want.err) {
				t.Errorf("got %q, %v; want %+v", d.Command, err, want)
			}
		})
	}
}

func TestKillsAGrandchildThatHoldsThePipe(t *testing.T) {
	home := hooktest.NewHome(t)
	if err := syscall.Mkfifo(home.Path("alive"), 0o600); err != nil {
		t.Fatal(err)
	}
	home.Program("bin/rtk", `sleep 3600 3>"$HOME/alive" & echo rtk ls`)
	ctx, cancel := context.WithCancel(t.Context())
	gone := make(chan error)
	go func() {
		alive, err := os.Open(home.Path("alive")) // returns once the grandchild runs
		cancel()
		if err == nil {
			_, err = io.Copy(io.Discard, alive) // and this, once it is dead
			alive.Close()
		}
		gone <- err
	}()
	d, err := hook.Hook{Agent: hook.Codex, Getenv: home.Getenv}.Decide(ctx, hook.Call{Command: "ls"})
	if d.Command != "" || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %q, %v", d.Command, err)
	}
	if err := <-gone; err != nil {
		t.Error(err)
	}
}

func TestHowRTKIsCalled(t *testing.T) {
	home := standardHome(t)
	home.Write("work/a", "")
	home.Env["API_KEY"], home.Env["RTK_REWRITE_HOST"], home.Env["CLAUDE_CONFIG_DIR"] = "secret", "openclaw", "/none"
	if _, err := decide(t, home, hook.Claude, "--help"); err != nil {
		t.Fatal(err)
	}
	if got := home.Read("args") + home.Read("dir"); got != "rewrite\n--\n--help\n"+home.Path("work")+"\n" {
		t.Errorf("arguments and folder: %q", got)
	}
	if env := home.Read("env"); strings.Contains(env, "secret") || strings.Contains(env, "openclaw") || !strings.Contains(env, "CLAUDE_CONFIG_DIR=/none") {
		t.Errorf("environment:\n%s", env)
	}
}

func TestRTKBinAndItsVersion(t *testing.T) {
	home := standardHome(t)
	expect := func(want string) {
		t.Helper()
		if d, err := decide(t, home, hook.Claude, "ls"); err != nil || d.Command != want {
			t.Errorf("got %q, %v; want %q", d.Command, err, want)
		}
	}
	home.Env["RTK_BIN"] = home.Path("link")
	if err := os.Symlink("bin/rtk", home.Path("link")); err != nil {
		t.Fatal(err)
	}
	expect("rtk ls")

	const checked = "if test \"$(rtk --version 2>/dev/null </dev/null)\" = 'rtk 0.50.0'; then\nrtk ls\nelse\nls\nfi"
	home.Env["RTK_BIN"] = home.Program("other", hooktest.StandIn)
	expect(checked)
	expect(checked)
	if n := len(home.Read("versions")); n != 1 {
		t.Errorf("the version was asked for %d times", n)
	}
	for _, command := range []string{checked, `ls \`, "ls <<E\nx", "ls <<else\nx"} {
		if d, err := decide(t, home, hook.Claude, command); err != nil || d.Command != "" {
			t.Errorf("%q became %q, %v", command, d.Command, err)
		}
	}
	home.Program("other", strings.Replace(hooktest.StandIn, "0.50.0", "1.2.1", 1))
	expect(strings.Replace(checked, "0.50.0", "1.2.1", 1))

	home.Env["RTK_BIN"] = home.Path("missing")
	if _, err := decide(t, home, hook.Claude, "ls"); err == nil || !strings.Contains(err.Error(), "RTK_BIN") {
		t.Errorf("a missing RTK_BIN gave %v", err)
	}
}
