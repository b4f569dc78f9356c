//go:build e2e

package ci

import (
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// With no binary given, the action builds rtk-hook too.
func TestActionAddsTheExtras(t *testing.T) {
	sh := rig.NewShell(t)
	withGo(sh)
	kit.WriteLayout(sh.Path("images"), kit.Image{}.Build().Named("1"))
	tool := kit.ELF{}.Bytes()
	sh.Write("tool", string(tool))
	sh.Write("tools.yaml", "version: 1\ntools:\n  tool:\n    version: '1'\n    builds:\n"+
		"      - {platform: linux/amd64, from: tool, sha256: "+kit.Digest(tool).Hex+"}\n")
	sh.Write("my file", "a")

	got := runAction(sh, inputs{
		"source": "oci:images:1", "destination": "oci:out:1",
		"hook": "claude,codex", "tools": "tools.yaml", "copy": "my file:/etc/a\ntools.yaml:/etc/b\n", "sbom": "true",
	})
	if got.Code != 0 {
		t.Fatalf("%+v", got)
	}
	sh.Run("umoci", "unpack", "--image", "out:1", "bundle")
	sh.Script("cd bundle/rootfs; ls usr/local/bin/{rtk,rtk-hook,tool} etc/{a,b,codex,claude-code} usr/local/share/sbom/*")
}
