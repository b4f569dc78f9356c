package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
)

const maxRedirects = 10

var errInward = errors.New("a registry may not send us to an address more private than its own")

// reach orders addresses by how far inside a network they are.
type reach int

const (
	public reach = iota
	private
	linkLocal // where cloud metadata services are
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

// resolve returns the reach of each of a host's addresses. Behind a proxy a
// name may not resolve here; it then counts as public.
func (t *Transport) resolve(ctx context.Context, host string) []reach {
	name := hostname(host)
	if addr, err := netip.ParseAddr(name); err == nil {
		return []reach{reachOf(addr)}
	}
	if IsLoopback(host) {
		return []reach{private}
	}
	ctx, cancel := context.WithTimeout(ctx, t.opts.StallTimeout)
	defer cancel()
	addrs, _ := t.opts.Lookup(ctx, "ip", name)
	all := make([]reach, max(1, len(addrs)))
	for i, addr := range addrs {
		all[i] = reachOf(addr)
	}
	return all
}

type allowedKey struct{}

// Follow sends req, which origin has asked for, and follows redirects. Other
// hosts get no Authorization header of origin's, and must be no more private
// than origin: so a company's registry may use its own token service and blob
// store, which go-containerregistry refuses, and a public one may not.
func (t *Transport) Follow(origin string, req *http.Request) (*http.Response, error) {
	for range maxRedirects {
		hop := req
		if req.URL.Host != origin {
			allowed, err := t.checkReferral(req.Context(), origin, req.URL.Host)
			if err != nil {
				return nil, err
			}
			hop = req.WithContext(context.WithValue(req.Context(), allowedKey{}, allowed))
		}
		resp, err := t.RoundTrip(hop)
		if err != nil {
			return nil, err
		}
		next := redirected(req, resp)
		if next == nil {
			return resp, nil
		}
		resp.Body.Close()
		req = next
	}
	return nil, fmt.Errorf("%s: stopped after %d redirects", describe(req), maxRedirects)
}

func (t *Transport) checkReferral(ctx context.Context, origin, target string) (reach, error) {
	allowed := slices.Min(t.resolve(ctx, origin))
	if slices.Max(t.resolve(ctx, target)) > allowed {
		return 0, fmt.Errorf("%s refers to %s: %w", origin, target, errInward)
	}
	return allowed, nil
}

// redirected returns the request that resp asks for, or nil.
func redirected(req *http.Request, resp *http.Response) *http.Request {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	default:
		return nil
	}
	target, err := req.URL.Parse(resp.Header.Get("Location"))
	if err != nil || resp.Header.Get("Location") == "" || req.Body != nil && req.GetBody == nil {
		return nil
	}
	next := req.Clone(req.Context())
	next.URL, next.Host = target, ""
	if target.Host != req.URL.Host || target.Scheme != req.URL.Scheme {
		if req.Method == http.MethodPost && req.Body != nil {
			return nil // the body is a login
		}
		next.Header.Del("Authorization")
	}
	return next
}

// dialer checks the address that is really dialled too: a name may resolve
// differently the second time.
func (t *Transport) dialer(host string) func(context.Context, string, string) (net.Conn, error) {
	if t.opts.Dial != nil {
		return t.opts.Dial
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		d := net.Dialer{Timeout: t.opts.StallTimeout}
		// Any other address than the host's is the user's own proxy.
		if allowed, ok := ctx.Value(allowedKey{}).(reach); ok && hostname(addr) == hostname(host) {
			d.Control = func(_, address string, _ syscall.RawConn) error {
				if ap, err := netip.ParseAddrPort(address); err == nil && reachOf(ap.Addr()) > allowed {
					return errInward
				}
				return nil
			}
		}
		return d.DialContext(ctx, network, addr)
	}
}
