package cli

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const (
	baseName   = "org.opencontainers.image.base.name"
	baseDigest = "org.opencontainers.image.base.digest"
)

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// serveBase starts a registry that has base as app:1.
func serveBase(t testing.TB, base kit.Content) *kit.Server {
	reg := kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", base)
	return reg
}

// twinOf patches base into another repository, so that a forgotten blob shows.
func (c *cli) twinOf(base kit.Content, flags ...string) (kit.Content, outcome) {
	c.t.Helper()
	reg := serveBase(c.t, base)
	out := c.add(append(flags, reg.Ref("app:1"), reg.Ref("twin:1"))...).ok()
	return reg.Get("twin:1"), out
}

func (c *cli) addWithEnv(env []string, args ...string) outcome {
	cmd := c.process("add", args...)
	cmd.Env = append(cmd.Env, env...)
	return c.wait(cmd)
}

// under runs cmd after a shell command, such as umask.
func (c *cli) under(setting string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Args = append([]string{"sh", "-c", setting + ` && exec "$@"`, "sh"}, cmd.Args...)
	cmd.Path = "/bin/sh"
	return cmd
}

func noWrites(t testing.TB, reg *kit.Server) {
	t.Helper()
	if writes := kit.Matching(reg.Requests(), kit.Writes); len(writes) > 0 {
		t.Errorf("the registry was written to: %q", writes)
	}
}

func describe(files []kit.File) []string {
	var lines []string
	for _, f := range files {
		lines = append(lines, fmt.Sprintf("%s %o %d:%d", f.Name, f.Mode, f.Uid, f.Gid))
	}
	return lines
}
