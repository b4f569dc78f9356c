package serve

import (
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// DialAs opens a connection whose socket belongs to the given user.
func DialAs(uid int, address string) (net.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer unix.Setfsuid(os.Geteuid()) //nolint:errcheck // it cannot fail
	if err := unix.Setfsuid(uid); err != nil {
		return nil, err
	}
	return net.Dial("tcp", address)
}

func TestOwnerOfAConnection(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Skip(err)
			}
			defer listener.Close()
			conn := kit.Must(net.Dial("tcp", listener.Addr().String()))
			defer kit.Must(listener.Accept()).Close()
			client, server := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
			client, server = unmapped(client), unmapped(server)

			for _, isOpen := range []bool{true, false} {
				if uid, err := socketOwner(client, server); err != nil || (uid == os.Geteuid()) != isOpen {
					t.Errorf("open: %t; the kernel says user %d, %v", isOpen, uid, err)
				}
				if ours, err := lsofShowsOwnerOrRoot(t.Context(), client, server); err == nil && ours != isOpen {
					t.Errorf("open: %t; lsof says %t", isOpen, ours)
				} else if err != nil {
					t.Log(err) // lsof is optional on Linux
				}
				conn.Close()
			}
		})
	}
}
