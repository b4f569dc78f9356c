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
	// loginLifetime is how long a credential helper's answer is reused. It is limited
	// because such logins expire, and `rtk-inject serve` runs for days.
	loginLifetime = time.Minute
	// maxScopes limits how many extra token scopes are remembered from a registry's
	// WWW-Authenticate headers.
	maxScopes = 16
)

// credential is an Authorization header and the login that it was made from. It is
// immutable, so credentials are compared by pointer. The zero value sends no header.
type credential struct {
	header  string
	login   Login
	renewAt time.Time
}

func (c *credential) secrets() []string {
	_, token, _ := strings.Cut(c.header, " ")
	return []string{token, basic(c.login), c.login.Password, c.login.IdentityToken}
}

// basic encodes a login for basic authentication, and returns "" for an empty one.
// An identity token is used as the password if there is no other.
func basic(login Login) string {
	if login.IdentityToken != "" {
		login.Username, login.Password = cmp.Or(login.Username, "<token>"), cmp.Or(login.Password, login.IdentityToken)
	}
	if login.Username == "" && login.Password == "" {
		return ""
	}
	return base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password))
}

// grant holds and renews the credential for one set of scopes. A mount uses a separate
// grant, because some token services refuse all scopes if they must refuse one.
type grant struct {
	repo   *Repository
	scopes []string

	lock      *semaphore.Weighted // protects the fields below; unlike a mutex, it obeys a context
	challenge challenge
	demanded  []string // further scopes, which challenges have named
	held      *credential
}

// grant returns the grant for the repository's own scope and an optional extra scope.
func (r *Repository) grant(ctx context.Context, extra string) *grant {
	scopes := r.name.Scope("pull")
	if r.pushes(ctx) {
		scopes = r.name.Scope("pull,push")
	}
	scopes += " " + extra
	g, ok := r.grants.Load(scopes)
	if !ok {
		g, _ = r.grants.LoadOrStore(scopes, &grant{repo: r, scopes: strings.Fields(scopes), lock: semaphore.NewWeighted(1)})
	}
	return g.(*grant)
}

// current returns the credential for a new request, and renews it first if it is about to expire.
func (g *grant) current(ctx context.Context) (*credential, error) {
	if g.lock.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer g.lock.Release(1)
	if g.held == nil {
		return g.first(ctx)
	}
	if g.challenge.scheme == "" || time.Now().Before(g.held.renewAt) {
		return g.held, nil
	}
	return g.renew(ctx, time.Now())
}

// first returns the credential for the grant's first request. If another repository
// has already found the registry's token service, it asks there at once, which saves
// the round trip of a 401. If that fails, the request is sent without a credential.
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

// replace returns a new credential after the registry answered a request with 401 or
// 403. If there is nothing else to try, it returns the rejected credential itself.
func (g *grant) replace(
	ctx context.Context, rejected *credential, resp *http.Response, began time.Time,
) (*credential, error) {
	if g.lock.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer g.lock.Release(1)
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
	// Renewing with the same login would not help, so retry only if the stored login has
	// changed. That happens on ECR, which answers 403 once a credential helper's password
	// has expired.
	if g.challenge.scheme == "" || g.repo.login(ctx, began).AuthConfig == rejected.login.AuthConfig {
		return rejected, nil
	}
	return g.renew(ctx, began)
}

// accept records a challenge, and any scopes that it asks for beyond the grant's own.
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

// covers reports whether the held scope includes every action of the wanted one. A
// scope has the form TYPE:NAME:ACTIONS.
func covers(held, wanted string) bool {
	resource := wanted[:strings.LastIndex(wanted, ":")+1]
	actions, ok := strings.CutPrefix(held, resource)
	for action := range strings.SplitSeq(wanted[len(resource):], ",") {
		ok = ok && slices.Contains(strings.Split(actions, ","), action)
	}
	return ok
}

// renew gets a new credential. If the token service refuses a login that a credential
// helper gave before the request began, the helper is asked once more.
func (g *grant) renew(ctx context.Context, began time.Time) (*credential, error) {
	login := g.repo.login(ctx, time.Now().Add(-loginLifetime))
	fresh, err := g.exchange(ctx, login)
	if errors.Is(err, ErrDenied) {
		if latest := g.repo.login(ctx, began); latest.AuthConfig != login.AuthConfig {
			fresh, err = g.exchange(ctx, latest)
		}
	}
	if err != nil {
		g.demanded = nil // one of these scopes may be the cause, and would make later requests fail too
		return nil, err
	}
	g.held = fresh
	return fresh, nil
}

// exchange turns a login into a credential: a bearer token or a basic header, as the challenge asks.
func (g *grant) exchange(ctx context.Context, login Login) (*credential, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err // the credential helper was interrupted, so the login may be incomplete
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

// login returns the login for the repository. An answer that a credential helper
// or the keychain gave before the given time is not reused.
func (r *Repository) login(ctx context.Context, since time.Time) Login {
	switch {
	case !r.access.Login.Anonymous():
		return r.access.Login
	case r.client.Keychain != nil:
		return r.client.logins.fromKeychain(ctx, r.client.Keychain, r.name, since)
	}
	return r.client.logins.fromFiles(ctx, r.name, since)
}

// challenge is one scheme of a WWW-Authenticate header. The scheme and the keys are in lower case.
type challenge struct {
	scheme string
	params map[string]string
}

var (
	// challengeItem matches one item of `Scheme key=value, key="value", Scheme ...`.
	challengeItem = regexp.MustCompile(`(?s)([^\s,=]+)(\s*=\s*(?:"((?:\\.|[^"\\])*)"?|([^\s,]*)))?`)
	quotedPair    = regexp.MustCompile(`(?s)\\(.)`)
)

// pickChallenge returns the Bearer challenge, or else the Basic one. Other schemes are ignored.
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
