package transport

import (
	"fmt"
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

// Follow sends req, which the registry origin has asked for, and follows
// redirects. Only req's own host gets its Authorization header. Any host but
// origin must pass checkReferral, and is trusted by origin's CAs as well.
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

// redirected returns first, sent to where resp points, or nil if it is not to be.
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
			return nil // the body is a login
		}
		next.Header.Del("Authorization")
	}
	return next
}

func keepsLogin(from, to *url.URL) bool {
	return SameHost(from.Host, to.Host) && (to.Scheme == from.Scheme || to.Scheme == "https")
}
