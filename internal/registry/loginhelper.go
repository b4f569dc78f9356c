package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/sync/semaphore"
)

const helperTimeout = time.Minute

type helperCall struct{ helper, host string }

// cachedLogin is the last answer of a credential helper or a keychain.
type cachedLogin struct {
	lock  *semaphore.Weighted // protects the other fields
	asked time.Time
	login Login
	err   error
}

// cached returns the answer stored under the key if it was given after the given
// time, and otherwise calls ask. Concurrent callers share one call.
func (f *loginFinder) cached(ctx context.Context, key any, since time.Time, ask func() (Login, error)) (Login, error) {
	stored, _ := f.answers.LoadOrStore(key, &cachedLogin{lock: semaphore.NewWeighted(1)})
	a := stored.(*cachedLogin)
	if err := a.lock.Acquire(ctx, 1); err != nil {
		return Login{}, err
	}
	defer a.lock.Release(1)
	if a.asked.After(since) {
		return a.login, a.err
	}
	began := time.Now()
	login, err := ask()
	if ctx.Err() == nil {
		a.asked, a.login, a.err = began, login, err
	}
	return login, err
}

// fromKeychain returns the keychain's login for the repository. If the keychain
// fails, the login is anonymous and lists the failure among its Problems.
func (f *loginFinder) fromKeychain(ctx context.Context, keychain authn.Keychain, repo name.Repository, since time.Time) Login {
	login, err := f.cached(ctx, repo.Name(), since, func() (Login, error) {
		authenticator, err := authn.Resolve(ctx, keychain, repo)
		if err != nil {
			return Login{}, err
		}
		auth, err := authn.Authorization(ctx, authenticator)
		if err != nil || *auth == (authn.AuthConfig{}) {
			return Login{}, err
		}
		login := Login{AuthConfig: *auth, Origin: "the keychain"}
		if username, password, ok := decodeAuth(auth.Auth); ok {
			login.Username, login.Password = username, password
		}
		return login, nil
	})
	if err != nil {
		login.Problems = []string{"the keychain: " + err.Error()}
	}
	return login
}

// askHelper runs a Docker credential helper. Docker's library for that is not used,
// because it takes no context and puts the helper's output, which may be secret, into errors.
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
	stdout := &cappedBuffer{}
	cmd.Stdout = stdout
	err := cmd.Run()
	out := stdout.data
	if stdout.overflowed {
		return Login{}, fmt.Errorf("the answer of %s is larger than the limit of %d MiB", program, maxReply>>20)
	} else if err != nil {
		if strings.Contains(string(out), "credentials not found") { // the protocol's answer when there is no login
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

// cappedBuffer collects a program's output, and fails once that is larger than maxReply.
type cappedBuffer struct {
	data       []byte
	overflowed bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.overflowed = len(b.data)+len(p) > maxReply; b.overflowed {
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
