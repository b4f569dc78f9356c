package transport

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const maxRedirects = 10

// SameHost reports whether two spellings of HOST[:PORT] differ at most by
// letter case and a default port.
func SameHost(a, b string) bool { return strings.EqualFold(trimDefaultPort(a), trimDefaultPort(b)) }

func trimDefaultPort(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(host, ":443"), ":80")
}

// Follow sends a request on behalf of the registry whose host is given as origin, and
// follows redirects. Headers that may be secret go only to the request's own host. A
// host other than the registry must not have a more private address than the registry
// (see checkReferral), and may use the registry's CA certificates.
func (t *Transport) Follow(origin string, req *http.Request) (*http.Response, error) {
	hop := req
	for range maxRedirects {
		ctx, host, referrer := hop.Context(), hop.URL.Host, origin
		if SameHost(host, origin) {
			referrer = host
		} else if err := t.checkReferral(ctx, origin, host, slices.Max(t.resolve(ctx, host))); err != nil {
			return nil, err
		}
		resp, err := t.roundTrip(referrer, hop)
		if err != nil {
			return nil, err
		}
		if hop = redirected(req, resp); hop == nil {
			return resp, nil
		}
		resp.Body.Close()
	}
	return nil, fmt.Errorf("%s: stopped after %d redirects", describe(req), maxRedirects)
}

// redirected returns a copy of the first request for the URL that the reply redirects
// to. It returns nil if the reply is no redirect, or if the redirect must not be followed.
func redirected(first *http.Request, resp *http.Response) *http.Request {
	switch resp.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	default:
		return nil
	}
	target, err := resp.Location()
	if err != nil || !replayable(first) {
		return nil
	}
	next := first.Clone(first.Context())
	next.URL, next.Host = target, ""
	if !keepsLogin(first.URL, target) {
		if first.Method == http.MethodPost && first.Body != nil {
			return nil // the only POST with a body is a token request, which holds a secret
		}
		// Besides the login, any header from the user's config may be a secret.
		maps.DeleteFunc(next.Header, func(name string, _ []string) bool { return !slices.Contains(publicHeaders, name) })
	}
	return next
}

// publicHeaders are the only headers that follow a redirect to another host.
var publicHeaders = []string{"Accept", "Content-Range", "Content-Type", "Range"}

// keepsLogin reports whether a redirect stays on the same host without losing TLS.
func keepsLogin(from, to *url.URL) bool {
	return SameHost(from.Host, to.Host) && (to.Scheme == from.Scheme || to.Scheme == "https")
}
