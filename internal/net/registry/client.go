// Package registry speaks the OCI distribution protocol over package web.
//
// It sends no ping: the first real request draws the challenge, if there is
// one, which saves a round trip on every run.
package registry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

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
	return &Repository{client: c, name: repo, access: access}
}

func (r *Repository) host() string { return r.name.RegistryStr() }

func (r *Repository) url(path string) string {
	return "https://" + r.host() + "/v2/" + r.name.RepositoryStr() + "/" + path
}

// remoteOptions make package remote use our transport as it is: with no ping,
// login or retries of its own.
func (r *Repository) remoteOptions(ctx context.Context) []remote.Option {
	wrapped, _ := transport.FromToken(r.name.Registry, authn.Anonymous, roundTripper(r.send), &transport.Challenge{}, nil) // fails only for bearer challenges
	return []remote.Option{remote.WithContext(ctx), remote.WithTransport(wrapped)}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// do sends a request, and returns an error unless the status is one of want.
func (r *Repository) do(ctx context.Context, method, target string, body io.Reader, prepare func(*http.Request), want ...int) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, target, body)
	if err != nil {
		return nil, errors.New("the registry named an invalid URL")
	}
	if prepare != nil {
		prepare(req)
	}
	resp, err := r.send(req)
	if err != nil {
		return nil, err
	}
	if err := transport.CheckError(resp, want...); err != nil {
		resp.Body.Close()
		return nil, r.explain(err)
	}
	return resp, nil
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
			return nil, web.MayPass(errors.New("the token expired during an upload"))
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
		if !web.SpokePlain(err) || !web.IsLoopback(r.host()) {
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
