package main

import (
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestAddPushesTheTwinAndPrintsIt(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", kit.Image{}.Build())

	out := c.add(reg.Ref("app:1")).ok("created")

	want := reg.Ref("app:1"+twinSuffix) + "@" + reg.Get("app:1"+twinSuffix).Digest.String() + "\n"
	if out.stdout != want {
		t.Errorf("stdout is %q, want %q", out.stdout, want)
	}
}
