//go:build e2e

package extras

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestFortyEntriesWithTheirOwnOptionsTakeLittleMemory(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	kit.WriteLayout(sh.Path("base"), kit.Image{}.Build().Named("1"))
	sh.Write("tool", string(kit.ELF{}.Bytes()))
	sum := sh.Script("head -c 20M /dev/urandom >>tool && sha256sum tool | cut -c1-64")
	sh.Write("tools.yaml", "version: 1\ntools:\n  big:\n    builds:\n      - {platform: linux/amd64, from: tool, sha256: "+sum+"}\n")
	var config strings.Builder
	for i := range 40 {
		fmt.Fprintf(&config, "  - {source: 'oci:base', destination: 'oci:twins', variant: v%d, env: [N=%[1]d], tools: tools.yaml}\n", i)
	}
	sh.Write("mirror.yaml", "repositories:\n"+config.String())

	cmd := sh.Command("rtk-inject", "mirror", "--config", "mirror.yaml", "--json")
	out, err := cmd.CombinedOutput()
	if created := strings.Count(string(out), `"created"`); err != nil || created < 40 {
		t.Fatalf("%d twins were created: %v\n%s", created, err, out)
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if t.Logf("the peak was %d MiB", peak); peak > 128 {
		t.Error("want at most 128 MiB")
	}
}
