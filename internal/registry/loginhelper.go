package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/sync/semaphore"
)

const helperTimeout = time.Minute

type helperCall struct{ helper, host string }

type helperAnswer struct {
	turn  *semaphore.Weighted // guards the rest
	asked time.Time
	login Login
	err   error
}

// ask shares one run of a program among all who can use its answer.
func (f *loginFinder) ask(ctx context.Context, call helperCall, since time.Time) (Login, error) {
	kept, _ := f.answers.LoadOrStore(call, &helperAnswer{turn: semaphore.NewWeighted(1)})
	a := kept.(*helperAnswer)
	if err := a.turn.Acquire(ctx, 1); err != nil {
		return Login{}, err
	}
	defer a.turn.Release(1)
	if a.asked.After(since) {
		return a.login, a.err
	}
	began := time.Now()
	login, err := askHelper(ctx, call.helper, call.host)
	if ctx.Err() == nil {
		a.asked, a.login, a.err = began, login, err
	}
	return login, err
}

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
