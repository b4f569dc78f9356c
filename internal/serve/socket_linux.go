package serve

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// These are inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg of sock_diag(7),
// the last two with their netlink header.
type (
	socketID struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                uint64
	}
	socketQuery struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [2]byte
		States           uint32
		ID               socketID
	}
	socketAnswer struct {
		Header     unix.NlMsghdr
		_          [4]byte
		ID         socketID
		_          [3]uint32
		UID, Inode uint32
	}
)

// noUser is the owner of a socket that no process has open.
const noUser = -1

// socketOwner asks the kernel which user owns the TCP socket with these addresses.
// Reading /proc/net/tcp would take longer with every open connection.
func socketOwner(local, remote netip.AddrPort) (uid int, err error) {
	const anyState, anyCookie = ^uint32(0), ^uint64(0)
	query := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: anyState, ID: socketID{Cookie: anyCookie}}
	query.Header = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if local.Addr().Is4() {
		query.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(query.ID.LocalPort[:], local.Port())
	binary.BigEndian.PutUint16(query.ID.RemotePort[:], remote.Port())
	copy(query.ID.Local[:], local.Addr().AsSlice())
	copy(query.ID.Remote[:], remote.Addr().AsSlice())
	message, _ := binary.Append(nil, binary.NativeEndian, query) // every field has a fixed size

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return noUser, err
	}
	defer unix.Close(fd)
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return noUser, err
	}
	reply := make([]byte, 4096)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT) // the kernel has answered by the time Sendto returns
	if err != nil {
		return noUser, err
	}
	var answer socketAnswer
	if _, err := binary.Decode(reply[:n], binary.NativeEndian, &answer); err != nil || answer.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
		return noUser, errors.New("the kernel knows no such socket")
	}
	// The kernel shows a closed socket as root's. If the socket is gone altogether,
	// it may answer with another one that listens on the same port.
	if answer.Inode == 0 || answer.ID.RemotePort != query.ID.RemotePort {
		return noUser, nil
	}
	return int(answer.UID), nil
}
