//go:build e2e

package hook_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	"github.com/rtk-inject/rtk-inject/internal/agentconf"
	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// Each agent runs in a container whose /etc holds what `add --hook` would put
// there. e2e/extras does the same for Claude Code and Codex, in a whole image.
func TestSystemWideSettings(t *testing.T) {
	t.Parallel()
	for _, d := range []driver{gemini, copilot, openCode} {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			home := newHome(t)
			rig.Offline(t)
			home.Env["RTK_HOOK_POLICY"] = "standard" // An image sets it with --env.
			system, err := agentconf.SystemOf(d.name)
			must(t, err)
			files, err := system.Add(agentconf.Image{}, home.Path("bin/rtk-hook"))
			must(t, err)
			for _, file := range files {
				home.Write(filepath.Join("root", file.Path), string(file.Content))
			}
			passwd, err := os.ReadFile("/etc/passwd")
			must(t, err)
			home.Write("root/etc/passwd", string(passwd))

			contained := d
			contained.start = func(t *testing.T, home *hooktest.Home, url string) []string {
				return slices.Concat([]string{
					"bwrap", "--dev-bind", "/", "/", "--bind", home.Path("root/etc"), "/etc", "--ro-bind", "/etc/ssl", "/etc/ssl",
				}, d.start(t, home, url))
			}
			if got := contained.drive(t, home, d.unattended, "ls")[0]; !strings.Contains(got.Text, "a.txt  6B") {
				t.Errorf("ls gave %q", got.Text)
			}
		})
	}
}
