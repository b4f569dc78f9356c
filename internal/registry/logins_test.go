package registry

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
)

// The other cases are tested through the command, which cannot reach Docker Hub.
func TestDockerHubsManyNames(t *testing.T) {
	repo, _ := name.NewRepository("debian")
	for key, want := range map[string]bool{
		"docker.io": true, "docker.io/library": true, "https://index.docker.io/v1/": true, "registry-1.docker.io": true,
		"docker.io/other": false, "docker.io.example.com": false,
	} {
		login, err := inlineSource("test", `{"auths":{"`+key+`":{"auth":"Y2k6YTpiCg=="}}}`).find(repo, nil)
		if found := login.Username == "ci" && login.Password == "a:b"; err != nil || found != want {
			t.Errorf("%s: found %v, error %v", key, found, err)
		}
	}
}
