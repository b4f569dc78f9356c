//go:build e2e

// Package hook_test drives the built rtk-hook with the real rtk, real shells,
// and the real agents.
package hook_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// newHome has the real rtk and the built rtk-hook on PATH, and a folder work.
func newHome(t *testing.T) *hooktest.Home {
	t.Helper()
	home := hooktest.NewHome(t)
	home.Env["RTK_TELEMETRY_DISABLED"] = "1"
	home.Write("work/a.txt", "alpha\n")
	must(t, os.Remove(home.Path("bin/rtk")))
	must(t, os.Symlink(rig.RTK(t), home.Path("bin/rtk")))
	must(t, os.Symlink(rig.Binary(t, "rtk-hook"), home.Path("bin/rtk-hook")))
	return home
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type result struct {
	Stdout, Stderr string
	Exit           int
}

// run starts a program in the folder work, with only the home's environment.
func run(t *testing.T, home *hooktest.Home, stdin string, argv ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/usr/bin/env", argv...)
	var stdout, stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.WaitDelay = home.Path("work"), home.Environ(), time.Minute
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("%q: %v", argv, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func succeed(t *testing.T, home *hooktest.Home, argv ...string) string {
	t.Helper()
	r := run(t, home, "", argv...)
	if r.Exit != 0 {
		t.Fatalf("%q: %+v", argv, r)
	}
	return r.Stdout
}
