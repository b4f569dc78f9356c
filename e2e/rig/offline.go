//go:build e2e

package rig

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// Offline moves the calling test into a network namespace with only loopback.
// That holds for the listeners and programs that its own goroutine starts.
func Offline(t testing.TB) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	runtime.LockOSThread() // never unlocked, so the thread ends with the test
	must(unix.Unshare(unix.CLONE_NEWNET))
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	must(err)
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	must(err)
	loopback.SetUint16(unix.IFF_UP)
	must(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
}
