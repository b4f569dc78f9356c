//go:build e2e

package add

import (
	"os"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// busybox is a base that runs, with more files in its lowest layer.
func busybox(t *testing.T, files ...kit.File) []kit.File {
	t.Helper()
	program, err := os.ReadFile("/bin/busybox")
	if err != nil {
		t.Fatal(err)
	}
	return append([]kit.File{kit.Dir("bin"), kit.Program("bin/busybox", program), kit.Symlink("bin/sh", "busybox"), kit.Dir("usr")}, files...)
}

// listing shows what a layer could damage.
const listing = `cd /; busybox find usr var opt 2>/dev/null | busybox grep -v '/rtk$' | busybox sort | busybox xargs busybox stat -c '%n %F %a %u:%g'; /usr/local/bin/tool`

func TestLayerShapesUnderOverlay(t *testing.T) {
	tool := []byte("#!/bin/sh\necho tool runs\n")
	for name, layers := range map[string][][]kit.File{
		"linked-local": {busybox(t, kit.Dir("var"), kit.Dir("var/usrlocal"), kit.Dir("var/usrlocal/bin"), kit.Program("var/usrlocal/bin/tool", tool), kit.Symlink("usr/local", "../var/usrlocal"))},
		"linked-bin":   {busybox(t, kit.Dir("opt"), kit.Dir("opt/tools").With(0o775, 7, 7), kit.Program("opt/tools/tool", tool), kit.Dir("usr/local"), kit.Symlink("usr/local/bin", "/opt/tools"))},
		"staff":        {busybox(t, kit.Dir("usr/local").With(0o2775, 0, 50), kit.Dir("usr/local/bin").With(0o2775, 1000, 50), kit.Program("usr/local/bin/tool", tool))},
		"implied-over-link": {
			busybox(t, kit.Dir("var"), kit.Dir("var/usrlocal"), kit.Symlink("usr/local", "../var/usrlocal")),
			{kit.Program("usr/local/bin/tool", tool)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			sh := rig.NewShell(t)
			sh.UsePodman()
			kit.WriteLayout(sh.Path("images"), kit.Image{Layers: layers}.Build().Named("base"))
			sh.Run("rtk-inject", "add", "oci:images:base")
			run := func(tag, script string) rig.Result {
				return sh.Try("podman", "run", "--rm", "--quiet", "--network", "none", "oci:images:"+tag, "/bin/sh", "-c", script)
			}

			before, after := run("base", listing), run("base-rtk0.50.0", listing)
			if before.Code != 0 || before != after {
				t.Errorf("the base changed:\nbefore: %+v\nafter:  %+v", before, after)
			}
			if got := run("base-rtk0.50.0", "rtk --version"); got.Stdout != "rtk 0.50.0\n" {
				t.Errorf("rtk --version: %+v", got)
			}

			// The control: a fixed layer does the damage that the scan is there to avoid.
			if name != "implied-over-link" {
				sh.Run("rtk-inject", "add", "--no-scan", "oci:images:base", "oci:images:fixed")
				if damaged := run("fixed", listing); damaged == before {
					t.Error("a fixed layer left this base intact, so the comparison shows nothing")
				}
			}
		})
	}
}
