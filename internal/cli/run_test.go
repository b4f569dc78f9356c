package cli

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/audit"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Boxes that do run are tested in e2e/verify, with the real bubblewrap.

func TestRunFailsWithItsOwnCode(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	image := c.stored(kit.Image{}.Build())
	for phrase, args := range map[string][]string{
		"IMAGE -- CMD":       {image, "true"},
		"and a command":      {image, "--"},
		"unknown flag":       {"--privileged", image, "--", "true"},
		"takes a folder":     {"--copy", c.write("file", nil), image, "--", "true"},
		"cannot be negative": {"--pids-limit", "-1", image, "--", "true"},
		"not KEY=VALUE":      {"--env", "A", image, "--", "true"},
		"has several":        {c.stored(kit.Image{}.Build().Named("a"), handMade(nil).Build().Named("b")), "--", "true"},
		"no image for":       {"--platform", "linux/s390x", image, "--", "true"},
		"cannot run":         {c.stored(kit.Index(nil, kit.Image{Platform: "linux/mips"}.Build())), "--", "true"},
	} {
		c.run(append([]string{"run"}, args...)...).exits(125, phrase)
	}
}

func TestNoBoxIsNeverAPass(t *testing.T) {
	t.Parallel()
	c := newCLI(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	self := kit.Must(exec.LookPath("rtk-inject"))
	for _, arch := range []string{"amd64", "arm64"} {
		image := handMade(nil, []kit.File{kit.Program(placedRTK.Name, kit.ELF{Arch: arch}.Bytes())})
		image.Platform = "linux/" + arch
		ref := c.stored(image.Build())

		// A stand-in that does nothing and succeeds, or no bubblewrap at all.
		if err := os.Chmod(c.write("stand-in/bwrap", []byte("#!/bin/sh\n")), 0o755); err != nil {
			t.Fatal(err)
		}
		for path, reason := range map[string]string{c.dir: "install it", c.path("stand-in"): "user namespaces"} {
			if runtime.GOOS != "linux" {
				reason = "needs Linux"
			} else if arch != runtime.GOARCH {
				reason = "this machine is linux/" + runtime.GOARCH
			}
			verify, run := c.process("verify", "--run", "--json", ref), exec.Command(self, "run", ref, "--", "true")
			verify.Env = append(verify.Env, "PATH="+path)
			run.Env = verify.Env

			out := c.wait(verify).exits(exitFailed, "could not be fully checked", reason)
			if result := kit.Decode[container.Report]([]byte(out.stdout)); result.OK || result.Status != audit.Unchecked {
				t.Errorf("verify printed %s", strings.TrimSpace(out.stdout))
			}
			c.wait(run).exits(125, reason)
		}
	}
}
