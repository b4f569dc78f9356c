package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/rtk-inject/rtk-inject/internal/transport"
)

const (
	maxReply  = 1 << 20 // bounds a reply that holds no content
	maxLogins = 2       // for one request: the first new token may be lost to a restart
	// quotaPause is how long requests fail unsent once a rate limit is used up.
	// It is short, as a server has to notice when the limit is lifted.
	quotaPause = 15 * time.Second
)

// request is one call to the registry.
type request struct {
	method, url string
	header      http.Header
	body        io.Reader
	size        int64  // of a body that is a stream
	scope       string // needed besides the repository's own
	want        []int  // the statuses that mean success
}

// quotaKey tells apart what a registry may limit separately. Docker Hub counts
// GETs of manifests for each login, and goes on answering all else.
type quotaKey struct{ side, method, endpoint string }

type spentQuota struct {
	err   error
	until time.Time
}

// do sends a request. Any status but the wanted ones is an error.
func (r *Repository) do(ctx context.Context, call request) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, call.method, call.url, call.body)
	if err != nil {
		return nil, errors.New("the registry named an invalid URL")
	}
	maps.Copy(req.Header, call.header)
	req.ContentLength = cmp.Or(req.ContentLength, call.size)

	key := quotaKey{r.access.Side, call.method, path.Base(path.Dir(req.URL.Path))}
	if spent, ok := r.state.spent.Load(key); ok && time.Now().Before(spent.(spentQuota).until) {
		return nil, spent.(spentQuota).err
	}
	resp, used, err := r.send(req, call.scope)
	if quota, ok := errors.AsType[*transport.QuotaError](err); ok && call.size == 0 { // a stream's error may be its source's
		r.state.spent.Store(key, spentQuota{quota, time.Now().Add(quotaPause)})
	}
	if err != nil || slices.Contains(call.want, resp.StatusCode) {
		return resp, err
	}
	if target := r.challenger(resp); target != nil {
		resp.Body.Close()
		call.url = resp.Request.URL.String()
		return target.do(ctx, call)
	}
	return nil, r.refusal(resp, used.login)
}

// challenger returns the repository to repeat a read at, if it was redirected
// to another registry that wants a login of its own. A write is never repeated:
// one registry must not be able to spend the user's rights on another.
func (r *Repository) challenger(resp *http.Response) *Repository {
	req := resp.Request
	reads := req.Method == http.MethodGet || req.Method == http.MethodHead
	if resp.StatusCode != http.StatusUnauthorized || !reads || r.origin != "" || r.owns(req.URL) {
		return nil
	}
	if _, ok := pickChallenge(resp.Header.Values("WWW-Authenticate")); !ok {
		return nil
	}
	host, err := name.NewRegistry(req.URL.Host)
	if err != nil {
		return nil
	}
	repo := host.Repo(r.name.RepositoryStr())
	if match := apiPath.FindStringSubmatch(req.URL.Path); match != nil {
		repo = host.Repo(match[1])
	}
	target, _ := r.redirects.Do(req.Context(), repo.Name(), func() (*Repository, error) {
		target := r.client.Repository(repo, Access{Side: r.access.Side})
		target.origin = r.host()
		return target, nil
	})
	return target
}

var apiPath = regexp.MustCompile(`^/v2/(.+)/(?:manifests|blobs|tags|referrers)/[^/]+$`)

func (r *Repository) owns(u *url.URL) bool { return transport.SameHost(u.Host, r.host()) }

// send adds the login, and renews it if the registry rejects it. It returns
// the credential that drew the reply.
func (r *Repository) send(req *http.Request, scope string) (*http.Response, *credential, error) {
	if !r.owns(req.URL) {
		resp, err := r.follow(req)
		return resp, new(credential), err
	}
	ctx, began := req.Context(), time.Now()
	g := r.grant(ctx, scope)
	used, err := g.current(ctx)
	for attempt := 0; err == nil; attempt++ {
		var resp *http.Response
		if resp, err = r.sendAs(req, used); err != nil {
			break
		}
		rejected := resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden
		if !rejected || !r.owns(resp.Request.URL) || attempt == maxLogins {
			return resp, used, nil
		}
		old := used
		used, err = g.replace(ctx, old, resp, began)
		if err == nil && (used == old || used.header == "") { // there is nothing else to try
			return resp, used, nil
		}
		if err == nil && req.Body != nil && req.GetBody == nil {
			err = transport.Retryable(fmt.Errorf("the login had to be renewed during an upload: %w", transport.ReadStatus(resp)))
		}
		resp.Body.Close()
	}
	return nil, nil, err
}

// sendAs picks the scheme. TLS comes first everywhere; only loopback may turn
// out to have none, and a bad certificate is never a reason to go without.
func (r *Repository) sendAs(req *http.Request, as *credential) (*http.Response, error) {
	over := func(scheme string) (*http.Response, error) {
		req := req.Clone(transport.WithSecrets(req.Context(), as.secrets()...))
		req.URL.Scheme, req.URL.Host, req.Host = scheme, r.host(), ""
		if as.header != "" {
			req.Header.Set("Authorization", as.header)
		}
		return r.follow(req)
	}
	if r.state.plain.Load() || r.client.Transport.PrefersPlain(r.host()) {
		return over("http")
	}
	resp, err := over("https")
	if noTLS, ok := errors.AsType[*transport.NoTLSError](err); ok && noTLS.Host == r.host() && transport.IsLoopback(r.host()) {
		r.state.plain.Store(true)
		return over("http")
	}
	return resp, err
}

func (r *Repository) follow(req *http.Request) (*http.Response, error) {
	return r.client.Transport.Follow(cmp.Or(r.origin, r.host()), req)
}
