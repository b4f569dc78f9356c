package store_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

type keychainFunc func(authn.Resource) (authn.Authenticator, error)

func (f keychainFunc) Resolve(r authn.Resource) (authn.Authenticator, error) { return f(r) }

func TestAKeychainReplacesTheStoredLogins(t *testing.T) {
	for _, realm := range []string{"", "/token"} {
		server := kit.Serve(t, &kit.Registry{Username: "ci", Password: "right", Realm: realm})
		server.Put("team/app:1", kit.Image{}.Build())
		t.Setenv("DOCKER_AUTH_CONFIG", `{"auths":{"`+server.Host+`":{"username":"ci","password":"right"}}}`)
		right := authn.AuthConfig{Username: "ci", Password: "right"}
		for name, tc := range map[string]struct {
			answer  authn.Authenticator
			failure error
			given   authn.AuthConfig
			denial  string // empty if access is granted
		}{
			"a password":                {answer: authn.FromConfig(right)},
			"an encoded password":       {answer: authn.FromConfig(authn.AuthConfig{Auth: "Y2k6cmlnaHQ="})},
			"a wrong password":          {answer: &authn.Basic{Username: "ci", Password: "wrong"}, denial: "the login from the keychain"},
			"no login":                  {answer: authn.Anonymous, denial: "anonymous"},
			"a failure":                 {failure: errors.New("the vault is sealed"), denial: "the vault is sealed"},
			"a given login comes first": {answer: authn.Anonymous, given: right},
		} {
			keychain := keychainFunc(func(r authn.Resource) (authn.Authenticator, error) {
				if r.String() != server.Ref("team/app") {
					t.Errorf("%s: the keychain was asked about %s", name, r)
				}
				return tc.answer, tc.failure
			})
			client := kit.Must(store.NewClient(store.Options{Keychain: keychain, SourceLogin: tc.given}))
			source := kit.Must(client.Source(t.Context(), kit.Must(store.ParseRef(server.Ref("team/app")))))
			_, err := source.Resolve(t.Context(), "1")
			if tc.denial == "" && err != nil || tc.denial != "" && (!errors.Is(err, store.ErrDenied) || !strings.Contains(err.Error(), tc.denial)) {
				t.Errorf("%s, realm %q: got %v", name, realm, err)
			}
		}
	}
}

func TestAKeychainIsAskedAgainOnceItsLoginExpires(t *testing.T) {
	t.Parallel()
	server := kit.Serve(t, &kit.Registry{Username: "ci", Password: "first"})
	server.Put("app:1", kit.Image{}.Build())
	asked := 0
	client := kit.Must(store.NewClient(store.Options{Keychain: keychainFunc(func(authn.Resource) (authn.Authenticator, error) {
		asked++
		return &authn.Basic{Username: "ci", Password: server.Password}, nil
	})}))
	source := kit.Must(client.Source(t.Context(), kit.Must(store.ParseRef(server.Ref("app")))))
	for _, password := range []string{"first", "first", "second"} {
		server.Change(func() { server.Password = password })
		if _, err := source.Resolve(t.Context(), "1"); err != nil {
			t.Fatal(err)
		}
	}
	if asked != 2 {
		t.Errorf("the keychain was asked %d times, want 2", asked)
	}
}
