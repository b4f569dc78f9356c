package transport

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"
)

// proxiedLookup is the time limit for resolving a name locally when a proxy is in use.
// On a network whose only way out is the proxy, the local resolver may never answer.
const proxiedLookup = 200 * time.Millisecond

// ReferralError means that Origin sent us to a Host whose address is more
// private than its own.
type ReferralError struct {
	Origin, Host string
	// LinkLocal is set for a link-local address, which even Options.AllowPrivate does not allow.
	LinkLocal bool
}

func (e *ReferralError) Error() string {
	return fmt.Sprintf("%s refers to %s: a registry may not send us to an address more private than its own", e.Origin, e.Host)
}

// reach says how private an IP address is: public, private or link-local, in increasing order.
type reach int

const (
	public reach = iota
	private
	linkLocal // the metadata services of clouds have such addresses
)

var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

func reachOf(addr netip.Addr) reach {
	switch addr = addr.Unmap(); {
	case addr.IsLinkLocalUnicast():
		return linkLocal
	case addr.IsPrivate(), addr.IsLoopback(), addr.IsUnspecified(), carrierNAT.Contains(addr):
		return private
	}
	return public
}

// resolve looks up a host, and says how private each of its addresses is. A name that
// does not resolve locally counts as public.
func (t *Transport) resolve(ctx context.Context, host string) []reach {
	if addr, err := netip.ParseAddr(hostname(host)); err == nil {
		return []reach{reachOf(addr)}
	}
	if IsLoopback(host) {
		return []reach{private}
	}
	h, limit, proxied := t.host(host), t.opts.StallTimeout, t.proxied(host)
	if proxied {
		if h.unresolvable.Load() {
			return []reach{public}
		}
		limit = proxiedLookup
	}
	lookup, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	addrs, _ := t.opts.Lookup(lookup, "ip", hostname(host))
	if len(addrs) == 0 {
		h.unresolvable.Store(proxied && ctx.Err() == nil)
		return []reach{public}
	}
	all := make([]reach, len(addrs))
	for i, addr := range addrs {
		all[i] = reachOf(addr)
	}
	return all
}

func (t *Transport) proxied(host string) bool {
	target := &url.URL{Scheme: "https", Host: host}
	if t.PrefersPlain(host) {
		target.Scheme = "http"
	}
	proxy, _ := t.opts.Proxy(&http.Request{URL: target}) // the request itself reports a bad setting
	return proxy != nil
}

// checkReferral fails if a registry directs a request to a host whose address is more
// private than its own. A private registry may use private token services and blob
// stores, but a public one cannot make us send requests into a private network.
func (t *Transport) checkReferral(ctx context.Context, origin, host string, address reach) error {
	if address == public || address == private && listed(t.opts.AllowPrivate, host) {
		return nil
	}
	if address > slices.Min(t.resolve(ctx, origin)) {
		return &ReferralError{origin, host, address == linkLocal}
	}
	return nil
}

// dialer returns a dial function that applies checkReferral to the address that is really
// dialled, because a name may resolve differently than it did for the first check.
func (t *Transport) dialer(origin, host string) func(context.Context, string, string) (net.Conn, error) {
	if t.opts.Dial != nil {
		return t.opts.Dial
	}
	check := func(ctx context.Context, _, address string, _ syscall.RawConn) error {
		ap, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return t.checkReferral(ctx, origin, host, reachOf(ap.Addr()))
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		d := net.Dialer{Timeout: t.opts.StallTimeout}
		// If another host is dialled, it is the user's own proxy, which needs no check.
		if origin != host && hostname(addr) == hostname(host) {
			d.ControlContext = check
		}
		return d.DialContext(ctx, network, addr)
	}
}
