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
	maxReply = 1 << 20 // the size limit of a reply that is not a manifest, a blob or a listing
	// maxRenewals is how often one request gets a new credential. It is two, because a
	// restart of the registry may invalidate the first new token.
	maxRenewals = 2
	// minSecretLength is the length from which a header value in Docker's config is
	// treated as a secret and hidden in errors. Shorter values, such as "true", would
	// match ordinary text.
	minSecretLength = 8
	// quotaPause is how long requests fail without being sent, once a rate limit is
	// used up. It is short, so that serve soon notices when the limit is lifted.
	quotaPause = 15 * time.Second
)

// request is one call to the registry.
type request struct {
	method, url string
	header      http.Header
	body        io.Reader
	size        int64  // the length of the body, if that is a stream
	scope       string // a token scope that is needed besides the repository's own
	want        []int  // the statuses that mean success
}

// quotaKey identifies a kind of request that may have its own rate limit. For example,
// Docker Hub limits each login's GETs of manifests, and still answers other requests.
type quotaKey struct{ side, method, endpoint string }

// spentQuota is the error of an exhausted rate limit, and the time until which it is returned again.
type spentQuota struct {
	err   error
	until time.Time
}

// do sends a request, and returns an error for any status but the wanted ones. If
// access is denied, it tries again with Access.OtherLogin. Later requests use that
// login directly if it worked, or if the repository has no login of its own.
func (r *Repository) do(ctx context.Context, call request) (*http.Response, error) {
	if r.prefersOther.Load() {
		return r.other.Load().doWithOwnLogin(ctx, call)
	}
	resp, err := r.doWithOwnLogin(ctx, call)
	if !errors.Is(err, ErrDenied) || call.body != nil || call.scope != "" || r.access.OtherLogin == nil {
		return resp, err
	}
	login := r.access.OtherLogin()
	if login.Anonymous() {
		return nil, err
	}
	r.other.CompareAndSwap(nil, r.client.Repository(r.name, Access{Side: r.access.Side, Push: r.access.Push, Login: login}))
	resp, otherErr := r.other.Load().doWithOwnLogin(ctx, call)
	if otherErr == nil || r.login(ctx, time.Time{}).Anonymous() {
		r.prefersOther.Store(true)
	} else if errors.Is(otherErr, ErrDenied) {
		return nil, err
	}
	return resp, otherErr
}

// doWithOwnLogin is do without the fallback to Access.OtherLogin.
func (r *Repository) doWithOwnLogin(ctx context.Context, call request) (*http.Response, error) {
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
	if quota, ok := errors.AsType[*transport.QuotaError](err); ok && call.size == 0 {
		// Remember the exhausted rate limit, so that similar requests fail without being sent.
		// Uploads are left out, because their error may come from reading the source registry.
		r.state.spent.Store(key, spentQuota{quota, time.Now().Add(quotaPause)})
	}
	if err != nil || slices.Contains(call.want, resp.StatusCode) {
		return resp, err
	}
	if target := r.redirectTarget(resp); target != nil {
		resp.Body.Close()
		call.url = resp.Request.URL.String()
		return target.do(ctx, call)
	}
	return nil, r.refusal(resp, used.login)
}

// redirectTarget handles a read that was redirected to another registry, which answered
// 401. It returns the repository there at which to repeat the read, or nil. A write
// is never repeated, so that one registry cannot use the user's rights on another.
func (r *Repository) redirectTarget(resp *http.Response) *Repository {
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

// owns reports whether the URL is on the repository's own registry.
func (r *Repository) owns(u *url.URL) bool { return transport.SameHost(u.Host, r.host()) }

// send sends the request with a credential, and renews that if the registry rejects
// it. It also returns the credential that was used last.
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
		if !rejected || !r.owns(resp.Request.URL) || attempt == maxRenewals {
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

// sendAs sends the request once with the given credential. It uses TLS unless the user
// turned that off, or the host is on loopback and turns out to have none.
func (r *Repository) sendAs(req *http.Request, as *credential) (*http.Response, error) {
	over := func(scheme string) (*http.Response, error) {
		req := req.Clone(transport.WithSecrets(req.Context(), as.secrets()...))
		req.URL.Scheme, req.URL.Host, req.Host = scheme, r.host(), ""
		if as.header != "" {
			req.Header.Set("Authorization", as.header)
		}
		return r.followAsUser(req)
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

// followAsUser sends a request to the registry or its token service, with the headers
// from the user's Docker config. These never replace a header of the request's own.
func (r *Repository) followAsUser(req *http.Request) (*http.Response, error) {
	r.client.readHeaders.Do(func() { r.client.headers = configuredHeaders() })
	for name, values := range r.client.headers {
		if req.Header[name] == nil && r.origin == "" {
			req.Header[name] = values
		}
		if len(values[0]) >= minSecretLength {
			req = req.WithContext(transport.WithSecrets(req.Context(), values...))
		}
	}
	if _, _, hasPassword := req.BasicAuth(); hasPassword {
		return r.tryPassword(req)
	}
	return r.follow(req)
}

func (r *Repository) follow(req *http.Request) (*http.Response, error) {
	return r.client.Transport.Follow(cmp.Or(r.origin, r.host()), req)
}
