package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// Login is a credential and where it came from. The zero Login is anonymous.
type Login struct {
	authn.AuthConfig
	// Origin says, for messages, where the login was found.
	Origin string
	// Problems are the files and helpers that could not be used. They matter
	// only if access is then refused: a public image needs no login.
	Problems []string
}

// Anonymous reports whether no login was found.
func (l Login) Anonymous() bool { return l.Origin == "" }

// loginFinder finds the user's stored logins. It caches the answers of credential
// helpers, because one can take a second to run and serves all repositories of a registry.
//
// The zero loginFinder is ready for use, and safe for concurrent use.
type loginFinder struct {
	answers sync.Map // maps a helperCall, or a repository's name for the keychain, to its *cachedLogin

	// The list of sources is made once. The sources themselves are read for every login, so
	// that a renewed password is seen.
	listing sync.Once
	sources []source
}

// fromFiles returns the first login for the repository in the files of Docker and
// Podman. A credential helper is run again if it last answered before the given time.
func (f *loginFinder) fromFiles(ctx context.Context, repo name.Repository, since time.Time) Login {
	ask := func(helper, host string) (Login, error) {
		return f.cached(ctx, helperCall{helper, host}, since, func() (Login, error) { return askHelper(ctx, helper, host) })
	}
	f.listing.Do(func() { f.sources = slices.Concat(dockerSources(), podmanSources()) })
	var problems []string
	for _, source := range f.sources {
		login, err := source.find(repo, ask)
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", source.name, err))
		} else if !login.Anonymous() {
			login.Problems = problems
			return login
		}
	}
	return Login{Problems: problems}
}

// find returns this config's login for the repository. It asks the config's credential
// helper first, and then looks in its "auths" entries.
func (s source) find(repo name.Repository, ask func(helper, host string) (Login, error)) (Login, error) {
	c, err := s.read()
	if err != nil {
		return Login{}, err
	}
	host := canonical(repo.RegistryStr())
	var helperErr error
	if helper := cmp.Or(lookup(c.CredHelpers, host), c.CredsStore); helper != "" {
		var login Login
		if login, helperErr = ask(helper, host); !login.Anonymous() {
			login.Origin += ", named in " + s.name
			return login, nil
		}
	}
	// The entry with the longest matching path wins, as containers-auth.json(5) says.
	for key := host + "/" + repo.RepositoryStr(); key != "."; key = path.Dir(key) {
		entry := lookup(c.Auths, key)
		auth := authn.AuthConfig{
			Username: entry.Username, Password: entry.Password,
			IdentityToken: entry.IdentityToken, RegistryToken: entry.RegistryToken,
		}
		if entry.Auth != "" {
			var ok bool
			if auth.Username, auth.Password, ok = decodeAuth(entry.Auth); !ok {
				return Login{}, fmt.Errorf("the auth value for %s is not base64 of USER:PASSWORD", key)
			}
		}
		if auth != (authn.AuthConfig{}) {
			return Login{AuthConfig: auth, Origin: fmt.Sprintf("the entry %s in %s", key, s.name)}, nil
		}
	}
	return Login{}, helperErr
}

// decodeAuth decodes the base64 form of USER:PASSWORD. It drops the newline that
// `echo user:password | base64` leaves after the password.
func decodeAuth(encoded string) (username, password string, ok bool) {
	pair, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(encoded), "="))
	username, password, ok = strings.Cut(strings.TrimRight(string(pair), "\r\n"), ":")
	return username, password, ok && err == nil
}

// lookup returns the entry with exactly this key, or else one whose key is another
// spelling of the same host and path.
func lookup[V any](entries map[string]V, key string) V {
	if v, ok := entries[key]; ok {
		return v
	}
	for _, spelling := range slices.Sorted(maps.Keys(entries)) {
		if withoutDefaultPort(canonical(spelling)) == withoutDefaultPort(key) {
			return entries[spelling]
		}
	}
	var none V
	return none
}

func withoutDefaultPort(key string) string {
	host, namespace, _ := strings.Cut(key, "/")
	return path.Join(strings.TrimSuffix(host, ":443"), namespace)
}

// canonical reduces a key of a config file to HOST[/PATH]. Docker's old keys are URLs,
// whose path is an API version and is dropped.
func canonical(key string) string {
	_, rest, isURL := strings.Cut(key, "://")
	if isURL {
		key, _, _ = strings.Cut(rest, "/")
	}
	host, namespace, _ := strings.Cut(strings.ToLower(key), "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return path.Join(host, namespace)
}
