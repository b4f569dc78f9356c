package cli_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/audit"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// Boxes that do run are tested in e2e/verify, with the real bubblewrap.

func TestRunFailsWithItsOwnCode(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	image := stored(c, kit.Image{}.Build())
	for phrase, args := range map[string][]string{
		"IMAGE -- CMD":       {image, "true"},
		"and a command":      {image, "--"},
		"unknown flag":       {"--privileged", image, "--", "true"},
		"takes a folder":     {"--copy", c.Write("file", nil), image, "--", "true"},
		"cannot be negative": {"--pids-limit", "-1", image, "--", "true"},
		"not KEY=VALUE":      {"--env", "A", image, "--", "true"},
		"has several":        {stored(c, kit.Image{}.Build().Named("a"), handMade(nil).Build().Named("b")), "--", "true"},
		"no image for":       {"--platform", "linux/s390x", image, "--", "true"},
		"cannot run":         {stored(c, kit.Index(nil, kit.Image{Platform: "linux/mips"}.Build())), "--", "true"},
	} {
		c.Run(append([]string{"run"}, args...)...).Exits(125, phrase)
	}
}

func TestNoBoxIsNeverAPass(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	self := kit.Must(exec.LookPath("rtk-inject"))
	for _, arch := range []string{"amd64", "arm64"} {
		image := handMade(nil, []kit.File{kit.Program(placedRTK.Name, kit.ELF{Arch: arch}.Bytes())})
		image.Platform = "linux/" + arch
		ref := stored(c, image.Build())

		// A stand-in that does nothing and succeeds, or no bubblewrap at all.
		if err := os.Chmod(c.Write("stand-in/bwrap", []byte("#!/bin/sh\n")), 0o755); err != nil {
			t.Fatal(err)
		}
		for path, reason := range map[string]string{c.Dir: "install it", c.Path("stand-in"): "user namespaces"} {
			if runtime.GOOS != "linux" {
				reason = "needs Linux"
			} else if arch != runtime.GOARCH {
				reason = "this machine is linux/" + runtime.GOARCH
			}
			verify, run := c.Process("verify", "--run", "--json", ref), exec.Command(self, "run", ref, "--", "true")
			verify.Env = append(verify.Env, "PATH="+path)
			run.Env = verify.Env

			out := c.Wait(verify).Exits(clitest.Failed, "could not be fully checked", reason)
			if result := kit.Decode[container.Report]([]byte(out.Stdout)); result.OK || result.Status != audit.Unchecked {
				t.Errorf("verify printed %s", strings.TrimSpace(out.Stdout))
			}
			c.Wait(run).Exits(125, reason)
		}
	}
}
