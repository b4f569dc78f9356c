package store

import (
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/rtk-inject/rtk-inject/internal/net/registry"
)

// Beside opens a repository that is neither a source nor a destination, such as
// a cache. It gets DestinationLogin, or else SourceLogin, only if that has gone
// to the same registry already. Otherwise the stored logins apply.
func (c *Client) Beside(ref Ref, push bool) (Store, error) {
	repo, err := parseRepository(ref.Location)
	if err != nil {
		return nil, fmt.Errorf("invalid repository %q: %w", ref.Location, err)
	}
	if host, _ := c.loginHosts.Load("destination"); host == repo.RegistryStr() {
		return c.openRegistry(ref, registry.Access{Side: "destination", Push: push}, c.opts.DestinationLogin)
	}
	if host, _ := c.loginHosts.Load("source"); host == repo.RegistryStr() {
		return c.openRegistry(ref, registry.Access{Side: "source", Push: push}, c.opts.SourceLogin)
	}
	return c.openRegistry(ref, registry.Access{Side: "repository", Push: push}, authn.AuthConfig{})
}
