// Package registry speaks the OCI distribution protocol over package web.
//
// It sends no ping: the first real request draws the challenge, if there is
// one. go-containerregistry's client spends more round trips, waits for ever on
// a stalled reply, and refuses token services and tag pages on private addresses.
package registry

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/net/credentials"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
)

// Client opens repositories. It is safe for concurrent use.
type Client struct {
	Transport *web.Transport
	// Progress, if set, may wrap each large transfer.
	Progress func(label string, size int64, body io.ReadCloser) io.ReadCloser

	plain sync.Map // the loopback hosts that turned out to have no TLS
}

// Access says how a repository is used.
type Access struct {
	// Side is "source", "destination" or "upstream", for messages.
	Side string
	Push bool
	// Login, unless anonymous, replaces the logins that the user has stored.
	Login credentials.Login
}

// Repository is one repository of a registry. It is safe for concurrent use.
type Repository struct {
	client *Client
	name   name.Repository
	access Access
	auth   authorizer
}

// Repository returns a handle, and makes no request.
func (c *Client) Repository(repo name.Repository, access Access) *Repository {
	return &Repository{client: c, name: repo, access: access, auth: authorizer{turn: semaphore.NewWeighted(1)}}
}

func (r *Repository) host() string { return r.name.RegistryStr() }

func (r *Repository) url(path string) string {
	return "https://" + r.host() + "/v2/" + r.name.RepositoryStr() + "/" + path
}

// request is one call to the registry.
type request struct {
	method, url string
	header      http.Header
	body        io.Reader
	size        int64 // of a body that is a stream
	want        []int // the statuses that mean success
}

// maxReply bounds a reply that holds no content.
const maxReply = 1 << 20

// do sends a request. Any status but the wanted ones is an error.
func (r *Repository) do(ctx context.Context, call request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, call.method, call.url, call.body)
	if err != nil {
		return nil, errors.New("the registry named an invalid URL")
	}
	maps.Copy(req.Header, call.header)
	req.ContentLength = cmp.Or(req.ContentLength, call.size)
	resp, err := r.send(req)
	if err != nil || slices.Contains(call.want, resp.StatusCode) {
		return resp, err
	}
	defer resp.Body.Close()
	return nil, r.refusal(resp)
}

// send adds the login, and answers a challenge.
func (r *Repository) send(req *http.Request) (*http.Response, error) {
	if req.URL.Host != r.host() {
		return r.client.Transport.Follow(r.host(), req)
	}
	for attempt := 0; ; attempt++ {
		header, err := r.authorization(req.Context())
		if err != nil {
			return nil, err
		}
		resp, err := r.sendAs(req, header)
		if err != nil || resp.StatusCode != http.StatusUnauthorized || resp.Request.URL.Host != r.host() || attempt == maxLogins {
			return resp, err
		}
		renewed, err := r.reauthorize(req.Context(), resp, header)
		if err == nil && !renewed {
			return resp, nil
		}
		resp.Body.Close()
		if err != nil {
			return nil, err
		}
		if req.Body != nil && req.GetBody == nil {
			return nil, web.Retryable(errors.New("the token expired during an upload"))
		}
	}
}

// sendAs picks the scheme. TLS comes first everywhere; only loopback may turn
// out to have none, and a bad certificate is never a reason to go without.
func (r *Repository) sendAs(req *http.Request, authorization string) (*http.Response, error) {
	req = req.Clone(req.Context())
	if authorization != "" {
		req.Header.Set("Authorization", authorization)
	}
	t := r.client.Transport
	if _, plain := r.client.plain.Load(r.host()); !plain && !t.PrefersPlain(r.host()) {
		req.URL.Scheme = "https"
		resp, err := t.Follow(r.host(), req)
		if _, noTLS := errors.AsType[*web.NoTLSError](err); !noTLS || !web.IsLoopback(r.host()) {
			return resp, err
		}
		r.client.plain.Store(r.host(), true)
		req = req.Clone(req.Context())
	}
	req.URL.Scheme = "http"
	return t.Follow(r.host(), req)
}

// locate resolves a Location or Link against the request that drew it.
func locate(resp *http.Response, target string) (*url.URL, error) {
	u, err := resp.Request.URL.Parse(target)
	if err != nil || target == "" {
		return nil, errors.New("the registry's reply lacks a valid Location or Link")
	}
	return u, nil
}
