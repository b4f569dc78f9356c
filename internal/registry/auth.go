package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/transport"
)

const (
	loginLifetime = time.Minute // helpers hand out logins that expire, and servers run long
	maxScopes     = 16
)

// credential is an Authorization header and the login behind it. It is never
// changed, so two are compared by address. The zero one sends no header.
type credential struct {
	header  string
	login   Login
	renewAt time.Time
}

func (c *credential) secrets() []string {
	_, token, _ := strings.Cut(c.header, " ")
	return []string{token, basic(c.login), c.login.Password, c.login.IdentityToken}
}

// basic returns a login as basic authentication spells it, or "". An identity
// token stands in for a password.
func basic(login Login) string {
	if login.IdentityToken != "" {
		login.Username, login.Password = cmp.Or(login.Username, "<token>"), cmp.Or(login.Password, login.IdentityToken)
	}
	if login.Username == "" && login.Password == "" {
		return ""
	}
	return base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
}

// grant keeps a credential for one set of scopes fresh. A mount has a grant of
// its own, as some token services refuse the whole request for one scope.
type grant struct {
	repo   *Repository
	scopes []string

	turn      *semaphore.Weighted // guards the rest; unlike a mutex, waiting for it obeys a context
	challenge challenge
	demanded  []string // further scopes, which challenges have named
	held      *credential
}

// grant returns the grant for the repository's own scope, and extra if set.
func (r *Repository) grant(ctx context.Context, extra string) *grant {
	scopes := r.name.Scope("pull")
	if r.pushes(ctx) {
		scopes = r.name.Scope("pull,push")
	}
	scopes += " " + extra
	g, ok := r.grants.Load(scopes)
	if !ok {
		g, _ = r.grants.LoadOrStore(scopes, &grant{repo: r, scopes: strings.Fields(scopes), turn: semaphore.NewWeighted(1)})
	}
	return g.(*grant)
}

// current returns the credential to send first.
func (g *grant) current(ctx context.Context) (*credential, error) {
	if g.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer g.turn.Release(1)
	if g.held == nil {
		return g.first(ctx)
	}
	if g.challenge.scheme == "" || time.Now().Before(g.held.renewAt) {
		return g.held, nil
	}
	return g.renew(ctx, time.Now())
}

// first saves the round trip of a 401, if another repository has shown where
// this registry's tokens come from. Should that service refuse, the registry is
// asked after all: this repository may have another, or need none.
func (g *grant) first(ctx context.Context) (*credential, error) {
	if known := g.repo.state.bearer.Load(); known != nil {
		g.challenge = *known
		held, err := g.renew(ctx, time.Now())
		if !errors.Is(err, ErrDenied) && !errors.Is(err, errNoToken) {
			return held, err
		}
	}
	g.challenge, g.held = challenge{}, new(credential)
	return g.held, nil
}

// replace answers a 401 or 403 to a request that began with rejected. It
// returns rejected itself if nothing better is to be had.
func (g *grant) replace(
	ctx context.Context, rejected *credential, resp *http.Response, began time.Time,
) (*credential, error) {
	if g.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer g.turn.Release(1)
	if g.held != rejected {
		return g.held, nil // a concurrent request has replaced it
	}
	asked, challenged := pickChallenge(resp.Header.Values("WWW-Authenticate"))
	if challenged && resp.StatusCode == http.StatusUnauthorized {
		first := g.challenge.scheme != asked.scheme
		g.accept(asked)
		if first || asked.scheme == "bearer" && rejected.login.RegistryToken == "" {
			return g.renew(ctx, began)
		}
	}
	// Only another login can help. ECR answers 403 once a helper's password has expired.
	if g.challenge.scheme == "" || g.repo.login(ctx, began).AuthConfig == rejected.login.AuthConfig {
		return rejected, nil
	}
	return g.renew(ctx, began)
}

func (g *grant) accept(c challenge) {
	g.challenge = c
	if c.scheme == "bearer" {
		g.repo.state.bearer.Store(&c)
	}
	for scope := range strings.FieldsSeq(c.params["scope"]) {
		covered := func(held string) bool { return covers(held, scope) }
		if !slices.ContainsFunc(slices.Concat(g.scopes, g.demanded), covered) {
			g.demanded = append(g.demanded[max(0, len(g.demanded)-maxScopes):], scope)
		}
	}
}

// covers reports whether one TYPE:NAME:ACTIONS has every action of another.
func covers(held, wanted string) bool {
	resource := wanted[:strings.LastIndex(wanted, ":")+1]
	actions, ok := strings.CutPrefix(held, resource)
	for action := range strings.SplitSeq(wanted[len(resource):], ",") {
		ok = ok && slices.Contains(strings.Split(actions, ","), action)
	}
	return ok
}

// renew gets a new credential. If the token service refuses a login that a
// helper gave before began, the helper is asked once more.
func (g *grant) renew(ctx context.Context, began time.Time) (*credential, error) {
	login := g.repo.login(ctx, time.Now().Add(-loginLifetime))
	fresh, err := g.exchange(ctx, login)
	if errors.Is(err, ErrDenied) {
		if latest := g.repo.login(ctx, began); latest.AuthConfig != login.AuthConfig {
			fresh, err = g.exchange(ctx, latest)
		}
	}
	if err != nil {
		g.demanded = nil // one of them may be why, and must not spoil other requests
		return nil, err
	}
	g.held = fresh
	return fresh, nil
}

// exchange turns a login into what the challenge asks for.
func (g *grant) exchange(ctx context.Context, login Login) (*credential, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err // a helper was cut short, so the login means nothing
	}
	r := g.repo
	r.client.Transport.Log().Debug(fmt.Sprintf("%s %s: using %s", r.access.Side, r.name, describeLogin(login)))
	c := &credential{login: login, renewAt: time.Now().Add(loginLifetime)}
	switch {
	case login.RegistryToken != "":
		c.header = "Bearer " + login.RegistryToken
	case g.challenge.scheme == "bearer":
		ask := tokenRequest{r, g.challenge, slices.Concat(g.scopes, g.demanded), login}
		return ask.fetch(transport.WithSecrets(ctx, c.secrets()...))
	case basic(login) != "":
		c.header = "Basic " + basic(login)
	}
	return c, nil
}

// login returns the login to use. A helper's answer must be no older than since.
func (r *Repository) login(ctx context.Context, since time.Time) Login {
	if !r.access.Login.Anonymous() {
		return r.access.Login
	}
	return r.client.logins.Find(ctx, r.name, since)
}

// challenge is one scheme of a WWW-Authenticate header, in lower case.
type challenge struct {
	scheme string
	params map[string]string
}

var (
	// challengeItem matches one item of `Scheme key=value, key="value", Scheme ...`.
	challengeItem = regexp.MustCompile(`(?s)([^\s,=]+)(\s*=\s*(?:"((?:\\.|[^"\\])*)"?|([^\s,]*)))?`)
	quotedPair    = regexp.MustCompile(`(?s)\\(.)`)
)

// pickChallenge prefers Bearer to Basic, and knows no other.
func pickChallenge(headers []string) (challenge, bool) {
	offered, params := map[string]map[string]string{}, map[string]string{}
	for _, item := range challengeItem.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		word, assignment, quoted, bare := strings.ToLower(item[1]), item[2], item[3], item[4]
		if assignment != "" {
			params[word] = quotedPair.ReplaceAllString(quoted, "$1") + bare
			continue
		}
		params = map[string]string{}
		if offered[word] == nil {
			offered[word] = params
		}
	}
	if params, ok := offered["bearer"]; ok {
		return challenge{"bearer", params}, true
	}
	return challenge{"basic", offered["basic"]}, offered["basic"] != nil
}
