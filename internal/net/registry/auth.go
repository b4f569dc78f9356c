package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/net/credentials"
	"github.com/rtk-inject/rtk-inject/internal/net/web"
)

const (
	maxLogins     = 3           // for one request: a first token, an expired one, a wider one
	loginLifetime = time.Minute // helpers hand out logins that expire, and servers run long
	maxScopes     = 16
)

// authorizer is a repository's login state.
type authorizer struct {
	// sent is what was last sent, for errors to name and to scrub.
	sent atomic.Pointer[credential]

	turn      *semaphore.Weighted // guards the rest; unlike a mutex, waiting for it obeys a context
	challenge challenge
	scopes    []string // besides the repository's own
	login     credentials.Login
	loginAt   time.Time
	header    string
	renewAt   time.Time
}

type credential struct {
	login  credentials.Login
	header string
}

// authorization returns the Authorization header, which is empty until the
// registry has asked for one.
func (r *Repository) authorization(ctx context.Context) (string, error) {
	a := &r.auth
	if a.turn.Acquire(ctx, 1) != nil {
		return "", context.Cause(ctx)
	}
	defer a.turn.Release(1)
	if a.challenge.scheme == "bearer" && time.Now().After(a.renewAt) {
		if err := r.renew(ctx); err != nil {
			return "", err
		}
	}
	return a.header, nil
}

// reauthorize answers a 401 to the header rejected, and reports whether
// another attempt makes sense.
func (r *Repository) reauthorize(ctx context.Context, resp *http.Response, rejected string) (bool, error) {
	a := &r.auth
	if a.turn.Acquire(ctx, 1) != nil {
		return false, context.Cause(ctx)
	}
	defer a.turn.Release(1)
	if a.header != rejected {
		return true, nil // a concurrent request has renewed it
	}
	c, ok := pickChallenge(resp.Header.Values("WWW-Authenticate"))
	if !ok {
		return false, nil
	}
	a.challenge = c
	for scope := range strings.FieldsSeq(c.params["scope"]) {
		r.addScope(scope)
	}
	if err := r.renew(ctx); err != nil {
		return false, err
	}
	return a.header != rejected || c.scheme == "bearer", nil
}

// widen asks for scope in the next token. A mount needs to read its source.
func (r *Repository) widen(ctx context.Context, scope string) {
	if r.auth.turn.Acquire(ctx, 1) != nil {
		return // the next request reports it
	}
	defer r.auth.turn.Release(1)
	if r.addScope(scope) {
		r.auth.renewAt = time.Time{}
	}
}

func (r *Repository) addScope(scope string) bool {
	a := &r.auth
	if scope == r.scope() || scope == r.name.Scope("pull") || slices.Contains(a.scopes, scope) {
		return false
	}
	a.scopes = append(a.scopes[max(0, len(a.scopes)-maxScopes):], scope)
	return true
}

func (r *Repository) scope() string {
	if r.access.Push {
		return r.name.Scope("pull,push")
	}
	return r.name.Scope("pull")
}

// renew sets the header. The caller holds the lock.
func (r *Repository) renew(ctx context.Context) error {
	a := &r.auth
	defer func() { a.sent.Store(&credential{a.login, a.header}) }()
	if time.Since(a.loginAt) > loginLifetime {
		if a.login = r.access.Login; a.login.Anonymous() {
			a.login = credentials.Find(ctx, r.name)
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		a.loginAt = time.Now()
		r.client.Transport.Log().Debug(fmt.Sprintf("%s %s: using %s", r.access.Side, r.name, describeLogin(a.login)))
	}
	switch {
	case a.login.RegistryToken != "":
		a.header, a.renewAt = "Bearer "+a.login.RegistryToken, time.Now().Add(loginLifetime)
	case a.challenge.scheme == "basic":
		a.header = basic(a.login)
	default:
		return r.client.Transport.Retry(ctx, r.host(), func() error { return r.fetchToken(ctx) })
	}
	return nil
}

func basic(login credentials.Login) string {
	if login.Username == "" && login.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password))
}

func (r *Repository) fetchToken(ctx context.Context) error {
	a := &r.auth
	req, err := r.tokenRequest(web.Buffered(ctx, maxReply))
	if err != nil {
		return err
	}
	resp, err := r.client.Transport.Follow(r.host(), req)
	if err != nil {
		return fmt.Errorf("get a token: %w", err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		return r.denied(ErrDenied, resp.Status+" from the token service "+req.URL.Host, a.login)
	default: // above all, a 404 here does not mean that the image is missing
		return fmt.Errorf("get a token from %s: %s", req.URL.Host, resp.Status)
	}

	var reply struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		ExpiresIn   int    `json:"expires_in"`
	}
	body, _ := io.ReadAll(resp.Body) // buffered
	err = json.Unmarshal(body, &reply)
	token := cmp.Or(reply.Token, reply.AccessToken)
	if err != nil || token == "" || strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		return web.Retryable(fmt.Errorf("the token service %s sent no usable token", req.URL.Host))
	}
	lifetime := time.Duration(cmp.Or(reply.ExpiresIn, 60)) * time.Second
	a.header, a.renewAt = "Bearer "+token, time.Now().Add(lifetime*3/4)
	return nil
}

func (r *Repository) tokenRequest(ctx context.Context) (*http.Request, error) {
	a := &r.auth
	realm, err := url.Parse(a.challenge.params["realm"])
	if err != nil || realm.Host == "" {
		return nil, errors.New("the registry asks for a token, but names no token service")
	}
	query := realm.Query()
	if service := a.challenge.params["service"]; service != "" {
		query.Set("service", service)
	}
	scopes := append([]string{r.scope()}, a.scopes...)

	if refresh := a.login.IdentityToken; refresh != "" {
		query.Set("scope", strings.Join(scopes, " "))
		query.Set("grant_type", "refresh_token")
		query.Set("refresh_token", refresh)
		query.Set("client_id", "rtk-inject")
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, realm.String(), strings.NewReader(query.Encode()))
		if err == nil {
			req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		}
		return req, err
	}
	query["scope"] = scopes
	realm.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, realm.String(), nil)
	if header := basic(a.login); err == nil && header != "" {
		req.Header.Set("Authorization", header)
	}
	return req, err
}
