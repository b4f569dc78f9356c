// Package registry speaks the OCI distribution protocol over package web.
//
// It sends no ping: the first real request draws the challenge, if there is
// one. go-containerregistry's client spends more round trips, waits for ever on
// a stalled reply, and refuses token services and tag pages on private addresses.
package registry

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// Client opens repositories. It is safe for concurrent use.
type Client struct {
	Transport *transport.Transport
	// Progress, if set, may wrap each large transfer.
	Progress func(label string, size int64, body io.ReadCloser) io.ReadCloser

	logins loginFinder
	hosts  sync.Map // HOST[:PORT] to *hostState
}

// hostState is what one repository learns about its registry for all the others.
type hostState struct {
	plain      atomic.Bool               // it is on loopback, and has no TLS
	noBlobHead atomic.Bool               // it answers GET for a blob, but not HEAD
	bearer     atomic.Pointer[challenge] // where it last sent us for a token
	mounts     mountStreak
	spent      sync.Map // quotaKey to spentQuota
}

// Access says how a repository is used.
type Access struct {
	// Side is "source" or "destination", for messages.
	Side string
	Push bool
	// Login, unless anonymous, replaces the logins that the user has stored.
	Login Login
}

// Repository is one repository of a registry. It is safe for concurrent use.
type Repository struct {
	client *Client
	name   name.Repository
	access Access
	state  *hostState

	grants      sync.Map            // scopes to *grant
	unmountable sync.Map            // the repositories that our login may not mount from
	fallbackTag *semaphore.Weighted // held while a tag that lists referrers is rewritten

	// redirects holds the repositories of other registries that this one has
	// sent us to. In each of those, origin is this one's registry.
	redirects flight.Group[string, *Repository]
	origin    string
}

// Repository returns a handle, and makes no request.
func (c *Client) Repository(repo name.Repository, access Access) *Repository {
	state, _ := c.hosts.LoadOrStore(repo.RegistryStr(), new(hostState))
	return &Repository{client: c, name: repo, access: access, state: state.(*hostState), fallbackTag: semaphore.NewWeighted(1)}
}

func (r *Repository) host() string { return r.name.RegistryStr() }

func (r *Repository) url(path string) string {
	return "https://" + r.host() + "/v2/" + r.name.RepositoryStr() + "/" + path
}

type readOnlyKey struct{}

// ReadOnly marks a run that will write nothing, so that no token is asked for
// with the right to push. Quay creates a repository when it issues one.
func ReadOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, readOnlyKey{}, true)
}

func (r *Repository) pushes(ctx context.Context) bool {
	return r.access.Push && ctx.Value(readOnlyKey{}) == nil
}
