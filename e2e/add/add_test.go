//go:build e2e

package add

import (
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
)

func TestDebianInARealRegistry(t *testing.T) {
	sh := rig.NewShell(t)
	sh.UsePodman()
	base := sh.Registry() + "/debian:12"
	sh.PushDebian(base)

	twin := sh.Run("rtk-inject", "add", base)

	if want := base + "-rtk0.50.0@" + sh.Run("skopeo", "inspect", "--tls-verify=false", "--format", "{{.Digest}}", "docker://"+base+"-rtk0.50.0"); twin != want {
		t.Errorf("add printed %s, want %s", twin, want)
	}
	got := sh.InContainer(base+"-rtk0.50.0", `rtk --version; echo "$RTK_TELEMETRY_DISABLED"`)
	if got != "rtk 0.50.0\n1" {
		t.Errorf("the container printed %q", got)
	}
}
