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
	for script, want := range map[string]struct {
		rewritten bool
		err       string
	}{
		"echo rtk ls; exit 0":             {true, ""},
		"echo rtk ls; echo x >&2; exit 3": {true, ""},
		"echo rtk ls; exit 1":             {},
		"echo rtk ls; exit 2":             {},
		"echo ls; exit 3":                 {},
		"exit 0":                          {},
		"echo rtk ls; exit 101":           {false, "unexpected exit code 101"},
		"echo rtk ls; kill -9 $$":         {false, "signal"},
		"echo Usage: some other tool":     {false, "does not call rtk"},
		`echo "rtk 'ls"`:                  {false, "does not parse"},
		`printf 'rtk \377'`:               {false, "is not text"},
		"yes rtk":                         {false, "more than 1 MiB"},
		"exec sleep 600":                  {false, "no answer within 2s"},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			home := standardHome(t)
			home.Env["RTK_HOOK_FALLBACK"] = "never" // Otherwise the script would be asked for its version too.
			home.Program("bin/rtk", script)
			d, err := decide(t, home, hook.Claude, "ls")
			if (d.Command != "") != want.rewritten || (err == nil) != (want.err == "") || err != nil && !strings.Contains(err.Error(), want.err) {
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
	d, err := hook.Hook{Agent: hook.Hermes, Getenv: home.Getenv}.Decide(ctx, hook.Call{Command: "git status"})
	if d.Command != "" || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %q, %v", d.Command, err)
	}
	if err := <-gone; err != nil {
		t.Error(err)
	}
}

func TestHowRTKIsCalled(t *testing.T) {
	home := standardHome(t)
	home.Program("bin/rtk", hooktest.StandIn)
	home.Env["API_KEY"], home.Env["RTK_REWRITE_HOST"], home.Env["CLAUDE_CONFIG_DIR"] = "secret", "openclaw", "/none"
	if _, err := decide(t, home, hook.Hermes, "--x"); err != nil {
		t.Fatal(err)
	}
	if got := home.Read("args") + home.Read("dir"); got != "rewrite\n--\n--x\n"+home.Path("work")+"\n" {
		t.Errorf("arguments and folder: %q", got)
	}
	if env := home.Read("env"); strings.Contains(env, "secret") || strings.Contains(env, "openclaw") || !strings.Contains(env, "CLAUDE_CONFIG_DIR=/none") {
		t.Errorf("environment:\n%s", env)
	}
}

func TestRTKBinAndItsVersion(t *testing.T) {
	home := standardHome(t)
	expect := func(version string) {
		t.Helper()
		want := `if test "$(true | rtk --version 2>/dev/null)" = 'rtk ` + version + `' && test -f "$(command -v ls)" -a ! -f ls; then` +
			"\nRTK_SUPPRESS_HOOK_WARNING=1 rtk ls\nelse\nls\nfi"
		if d, err := decide(t, home, hook.Claude, "ls"); err != nil || d.Command != want {
			t.Errorf("got %q, %v; want %q", d.Command, err, want)
		}
	}
	home.Env["RTK_BIN"] = home.Program("other", hooktest.StandIn)
	expect("0.50.0")
	expect("0.50.0")
	if n := len(home.Read("versions")); n != 1 {
		t.Errorf("the version was asked for %d times", n)
	}
	home.Program("other", strings.Replace(hooktest.StandIn, "0.50.0", "1.2.1", 1))
	expect("1.2.1")

	home.Env["RTK_BIN"] = home.Path("missing")
	if _, err := decide(t, home, hook.Claude, "ls"); err == nil || !strings.Contains(err.Error(), "RTK_BIN") {
		t.Errorf("a missing RTK_BIN gave %v", err)
	}
}

func TestALineThatDoesNotFitInTheSelfCheckRunsAsTyped(t *testing.T) {
	home := standardHome(t)
	rewritten, _ := decide(t, home, hook.Hermes, "ls")
	for _, command := range []string{rewritten.Command, `ls \`, "ls <<E\nx", "ls <<else\nx"} {
		if d, err := decide(t, home, hook.Hermes, command); err != nil || d.Command != "" {
			t.Errorf("%q became %q, %v", command, d.Command, err)
		}
	}
}
