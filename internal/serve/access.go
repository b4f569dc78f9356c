package serve

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The server pulls from upstream with its owner's logins, so it must know who is
// asking. With an htpasswd file, the password settles that. Without one, two checks
// take its place:
//
//   - The client must be a process of the same user, or of root, who could read
//     the logins anyway. Config.AllowAnonymous lifts this check.
//   - The Host header must be one of the server's own names. Otherwise a web page
//     could point its own name at 127.0.0.1, and have the owner's browser pull.

// ownHostNames returns the names that a Host header may have, besides IP addresses
// and names under .localhost. It returns nil if any name will do.
func (s *Server) ownHostNames(address *net.TCPAddr) []string {
	// A web page has no password, and a server that is open to the network is
	// reached under names that it cannot know.
	if len(s.AllowHosts) == 0 && (s.HtpasswdFile != "" || !address.IP.IsLoopback()) {
		return nil
	}
	machine, _ := os.Hostname()
	// The last two are how a container of Docker or Podman names its host.
	names := slices.Concat(s.AllowHosts, []string{s.Address, machine, "localhost", "host.docker.internal", "host.containers.internal"})
	for i, name := range names {
		names[i] = hostName(name)
	}
	return names
}

// hostName returns HOST[:PORT] in lower case, without the port, brackets or a final dot.
func hostName(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}

// checkHost refuses a request whose Host header is not one of the server's names.
func (s *Server) checkHost(req *http.Request) error {
	name := hostName(req.Host)
	if s.hostNames == nil || slices.Contains(s.hostNames, name) || strings.HasSuffix(name, ".localhost") || net.ParseIP(name) != nil {
		return nil
	}
	if s.certificate != nil {
		if pair, _ := s.certificate.get(); certifies(pair, name) {
			return nil
		}
	}
	return refuse(http.StatusForbidden, "DENIED",
		"this registry does not answer to the name %.255q; if that name is its own, start it with --allow-host %.255[1]s", name)
}

func certifies(pair tls.Certificate, name string) bool {
	return pair.Leaf != nil && pair.Leaf.VerifyHostname(name) == nil
}

type localUserKey struct{}

// withLocalUser stores in a connection's context a function that checks which local user the
// client is. The check runs at most once, for the first request that needs it.
func withLocalUser(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, localUserKey{}, sync.OnceValues(func() (bool, error) {
		client, server := conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort()
		return isOwnerOrRoot(ctx, unmapped(client), unmapped(server))
	}))
}

func unmapped(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

// checkLocalUser refuses a request from another user of this machine.
func (s *Server) checkLocalUser(req *http.Request) error {
	const advice = "to admit other users, start it with --htpasswd FILE or --allow-anonymous"
	if s.users != nil || s.AllowAnonymous {
		return nil
	}
	admitted, err := req.Context().Value(localUserKey{}).(func() (bool, error))()
	if err != nil {
		return refuse(http.StatusForbidden, "DENIED", "this registry cannot tell which user is asking; "+advice).because(err)
	} else if !admitted {
		return refuse(http.StatusForbidden, "DENIED", "this registry serves only the user who started it, and root; "+advice)
	}
	return nil
}

// isOwnerOrRoot reports whether the client's end of a loopback connection belongs
// to the user of this process, or to root.
func isOwnerOrRoot(ctx context.Context, client, server netip.AddrPort) (bool, error) {
	if uid, err := socketOwner(client, server); err == nil {
		return uid == 0 || uid == os.Geteuid(), nil
	}
	return lsofShowsOwnerOrRoot(ctx, client, server)
}

// lsofShowsOwnerOrRoot is isOwnerOrRoot for systems whose kernel cannot be asked
// directly, such as macOS.
func lsofShowsOwnerOrRoot(ctx context.Context, client, server netip.AddrPort) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// This prints a line "nLOCAL->REMOTE" for each socket of the two users that has the port.
	out, err := exec.CommandContext(ctx, "lsof", "-nPw", "-Fn", "-a",
		"-u", "0,"+strconv.Itoa(os.Geteuid()), "-iTCP:"+strconv.Itoa(int(client.Port()))).Output()
	if len(out) == 0 && err != nil { // it should at least list the server's own end
		return false, fmt.Errorf("find the user of %s with lsof: %w", client, err)
	}
	return slices.Contains(strings.Fields(string(out)), fmt.Sprintf("n%s->%s", client, server)), nil
}
