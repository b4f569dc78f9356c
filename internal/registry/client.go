// Package registry is a client for the OCI distribution protocol. It sends its
// requests through package transport.
//
// It is written by hand because the clients of go-containerregistry 0.22.1 and
// oras-go 2.7.1 fail on registries that people use. Against the imitations in
// internal/testkit, both return 1,000 of Nexus's 1,200 tags without an error, and
// both fail on Artifactory's page links, on ECR Public's blobs and on a download
// that is cut off. They also need more round trips: one look-up in each of 20
// repositories takes them 60 requests, and this client 41, because it sends no
// ping and remembers where a registry's tokens come from.
package registry

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// Client opens repositories. It is safe for concurrent use.
type Client struct {
	Transport *transport.Transport
	// Keychain, if set, supplies logins in place of the files of Docker and Podman.
	Keychain authn.Keychain
	// Progress, if set, may wrap each large transfer.
	Progress func(label string, size int64, body io.ReadCloser) io.ReadCloser

	headers     http.Header // the HttpHeaders of Docker's config
	readHeaders sync.Once

	logins loginFinder
	hosts  sync.Map // maps each HOST[:PORT] to its *hostState
}

// hostState is what has been learned about one registry. Its repositories share it.
type hostState struct {
	plain      atomic.Bool               // it is on loopback, and has no TLS
	noBlobHead atomic.Bool               // it answers GET for a blob, but not HEAD
	bearer     atomic.Pointer[challenge] // its latest Bearer challenge, which names its token service
	mounts     mountStreak
	bodies     bodyLimit
	passwords  sync.Map // maps each passwordAt to its *passwordTrial
	spent      sync.Map // maps the quotaKey of each exhausted rate limit to a spentQuota
}

// Access says how a repository is used.
type Access struct {
	// Side is the repository's role in messages, such as "source" or "destination".
	Side string
	// Push asks for tokens with the right to write.
	Push bool
	// Login, unless anonymous, replaces the logins that the user has stored.
	Login Login
	// OtherLogin, if set, returns a login to try when access is denied. It may be anonymous.
	OtherLogin func() Login
}

// Repository is one repository of a registry. It is safe for concurrent use.
type Repository struct {
	client *Client
	name   name.Repository
	access Access
	state  *hostState

	grants       sync.Map // maps each list of token scopes to its *grant
	unmountable  sync.Map // the repositories that our login may not mount from
	subjectLocks sync.Map // maps a subject's digest to the semaphore that is held while its referrers are written

	recentTags recentTags

	// other is a second handle for this repository, which uses Access.OtherLogin. It is
	// nil until that login is first tried.
	other        atomic.Pointer[Repository]
	prefersOther atomic.Bool // if set, all requests use that second handle

	// redirects caches the repositories in other registries that this one has redirected to.
	redirects flight.Group[string, *Repository]
	// origin is the registry that redirected to this repository, if any.
	origin string
}

// Repository returns a handle for a repository, without making a request.
func (c *Client) Repository(repo name.Repository, access Access) *Repository {
	state, _ := c.hosts.LoadOrStore(repo.RegistryStr(), new(hostState))
	return &Repository{
		client: c, name: repo, access: access, state: state.(*hostState),
		recentTags: recentTags{lock: semaphore.NewWeighted(1)},
	}
}

func (r *Repository) host() string { return r.name.RegistryStr() }

func (r *Repository) url(path string) string {
	return "https://" + r.host() + "/v2/" + r.name.RepositoryStr() + "/" + path
}

type readOnlyKey struct{}

// ReadOnly returns a context in which tokens are requested without the right to push.
// A dry run needs it, because Quay creates a repository when it issues a push token.
func ReadOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, readOnlyKey{}, true)
}

func (r *Repository) pushes(ctx context.Context) bool {
	return r.access.Push && ctx.Value(readOnlyKey{}) == nil
}
