package store_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// This copies an image from a registry into an OCI layout.
func Example() {
	host, stop := startRegistry("", "")
	defer stop()
	folder, err := os.MkdirTemp("", "layout")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	ctx := context.Background()

	client, err := store.NewClient(store.Options{})
	if err != nil {
		log.Fatal(err)
	}
	source, err := client.Select(ctx, store.Ref{Kind: store.Registry, Location: host + "/app", Name: "1.0"})
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	image, err := source.One(ctx)
	if err != nil {
		log.Fatal(err)
	}

	layout, err := client.Destination(ctx, store.Ref{Kind: store.Layout, Location: folder}, image.Kind)
	if err != nil {
		log.Fatal(err)
	}
	defer layout.Close()
	if err := store.NewWriter(layout).Write(ctx, image, "1.0", "stable"); err != nil {
		log.Fatal(err)
	}
	if err := layout.Commit(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(layout.Names(ctx))
	// Output: [1.0 stable] <nil>
}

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

// startRegistry starts a registry on loopback that holds app:1.0, and requires the login unless that is empty.
func startRegistry(username, password string) (host string, stop func()) {
	registry := &kit.Registry{Username: username, Password: password}
	registry.Put("app:1.0", kit.Image{}.Build())
	server := httptest.NewServer(registry)
	return server.Listener.Addr().String(), server.Close
}
