package clitest

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// The annotations that name an image's base.
const (
	BaseNameKey   = "org.opencontainers.image.base.name"
	BaseDigestKey = "org.opencontainers.image.base.digest"
)

// Same reports a difference between two values.
func Same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// ServeBase starts a registry that has base as app:1.
func ServeBase(t testing.TB, base kit.Content) *kit.Server {
	reg := kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", base)
	return reg
}

// TwinOf patches base into another repository, so that a forgotten blob shows.
func (c *CLI) TwinOf(base kit.Content, flags ...string) (kit.Content, Outcome) {
	c.T.Helper()
	reg := ServeBase(c.T, base)
	out := c.Add(append(flags, reg.Ref("app:1"), reg.Ref("twin:1"))...).OK()
	return reg.Get("twin:1"), out
}

// AddWithEnv runs `rtk-inject add` in a process that has further variables.
func (c *CLI) AddWithEnv(env []string, args ...string) Outcome {
	cmd := c.Process("add", args...)
	cmd.Env = append(cmd.Env, env...)
	return c.Wait(cmd)
}

// Under runs cmd after a shell command, such as umask.
func (c *CLI) Under(setting string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Args = append([]string{"sh", "-c", setting + ` && exec "$@"`, "sh"}, cmd.Args...)
	cmd.Path = "/bin/sh"
	return cmd
}

// NoWrites requires that the registry got no write since its requests were last read.
func NoWrites(t testing.TB, reg *kit.Server) {
	t.Helper()
	if writes := kit.Matching(reg.Requests(), kit.Writes); len(writes) > 0 {
		t.Errorf("the registry was written to: %q", writes)
	}
}

// Describe lists the name, mode and owner of each file.
func Describe(files []kit.File) []string {
	var lines []string
	for _, f := range files {
		lines = append(lines, fmt.Sprintf("%s %o %d:%d", f.Name, f.Mode, f.Uid, f.Gid))
	}
	return lines
}
