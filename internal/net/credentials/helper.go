package credentials

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
)

const helperTimeout = time.Minute

// askHelper runs a Docker credential program. Docker's own client for them
// takes no context, and puts the program's output, which may be secret, into
// its errors.
func askHelper(ctx context.Context, helper, host string) (Login, error) {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	if host == "docker.io" {
		host = authn.DefaultAuthKey
	}
	program := "docker-credential-" + helper
	cmd := exec.CommandContext(ctx, program, "get")
	cmd.Stdin = strings.NewReader(host)
	cmd.WaitDelay = 200 * time.Millisecond
	out, err := cmd.Output()
	if err != nil {
		if strings.Contains(string(out), "credentials not found") { // the protocol's way to say so
			return Login{}, nil
		}
		return Login{}, fmt.Errorf("%s: %w", program, err)
	}
	var reply struct{ Username, Secret string }
	switch {
	case json.Unmarshal(out, &reply) != nil:
		return Login{}, fmt.Errorf("%s did not answer in JSON", program)
	case reply.Secret == "":
		return Login{}, nil
	case reply.Username == "<token>":
		return Login{AuthConfig: authn.AuthConfig{IdentityToken: reply.Secret}, Origin: program}, nil
	}
	return Login{AuthConfig: authn.AuthConfig{Username: reply.Username, Password: reply.Secret}, Origin: program}, nil
}
