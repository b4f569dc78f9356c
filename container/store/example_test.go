package store_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// vault is a keychain with one login. A real program would more often use
// authn.DefaultKeychain, or the keychain of its cloud provider.
type vault struct{}

func (vault) Resolve(authn.Resource) (authn.Authenticator, error) {
	return &authn.Basic{Username: "ci", Password: "secret"}, nil
}

func ExampleOptions_keychain() {
	host, stop := startRegistry("ci", "secret")
	defer stop()
	ctx := context.Background()

	client, err := store.NewClient(store.Options{Keychain: vault{}})
	if err != nil {
		log.Fatal(err)
	}
	ref, err := store.ParseRef(host + "/app")
	if err != nil {
		log.Fatal(err)
	}
	repository, err := client.Source(ctx, ref)
	if err != nil {
		log.Fatal(err)
	}
	defer repository.Close()
	fmt.Println(repository.Names(ctx))
	// Output: [1.0] <nil>
}

// startRegistry starts a registry on loopback that requires the login and holds app:1.0.
func startRegistry(username, password string) (host string, stop func()) {
	registry := &kit.Registry{Username: username, Password: password}
	registry.Put("app:1.0", kit.Image{}.Build())
	server := httptest.NewServer(registry)
	return server.Listener.Addr().String(), server.Close
}
