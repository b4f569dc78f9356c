//go:build linux

package host_test

import (
	"os"
	"runtime"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

func TestReleasedHostHistory(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the stand-ins in the history are for amd64")
	}
	r := newHostRig(t)
	released.Copy(t, "v1/host", r.bin)

	wantHostStatus(r.host("undo", "--json", "local").OK(), "local=restored")
	r.wantRTK(kit.Must(os.ReadFile(released.Path("inputs/rtk-amd64"))))
	wantHostStatus(r.host("undo", "--json", "local").OK(), "local=removed")
}

func TestReleasedJSONMembersOfHost(t *testing.T) {
	r := newHostRig(t)
	released.WantMembers(t, "rtk-inject host", r.host("install", "--json", "box", "dead").Stdout)
}
