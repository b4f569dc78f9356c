package registry

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/transport"
)

// wrongPasswordPause is how long to wait before sending a refused password again. It
// is tried again eventually, so that a long-running `rtk-inject serve` recovers once
// the account has been repaired.
const wrongPasswordPause = 5 * time.Minute

// passwordTrial keeps a wrong password from being sent again and again. Nexus and many
// company directories lock an account after three failures, which parallel requests
// would use up at once. Until the password is accepted, a registry gets it in one
// request, and a token service in at most two.
type passwordTrial struct {
	accepted  atomic.Bool
	sentTwice atomic.Bool

	lock      *semaphore.Weighted // protects the fields below
	refusal   *http.Response
	reason    []byte // the body of the refusal
	refusedAt time.Time
}

// passwordAt identifies one password at one server.
type passwordAt struct{ host, authorization string }

type sender = func(*http.Request) (*http.Response, error)

// tryPassword sends a request that has basic authentication. If the server has
// recently refused that password, it returns a copy of the refusal and sends nothing.
func (r *Repository) tryPassword(req *http.Request) (*http.Response, error) {
	key := passwordAt{req.URL.Host, req.Header.Get("Authorization")}
	stored, _ := r.state.passwords.LoadOrStore(key, &passwordTrial{lock: semaphore.NewWeighted(1)})
	t := stored.(*passwordTrial)
	if !t.accepted.Load() {
		if !t.lock.TryAcquire(1) {
			// Another request is already trying this password. Let one more token request through
			// without waiting, so that the source's and the destination's tokens are fetched in
			// parallel.
			if asksForToken(req) && !t.sentTwice.Swap(true) {
				return t.send(req, r.follow)
			} else if t.lock.Acquire(req.Context(), 1) != nil {
				return nil, context.Cause(req.Context())
			}
		}
		if !t.accepted.Load() {
			defer t.lock.Release(1)
			return t.run(req, r.follow)
		}
		t.lock.Release(1)
	}
	resp, err := r.follow(req)
	if err == nil && refusesLogin(req, resp) {
		t.checkStillValid(req, r.follow)
	}
	return resp, err
}

func asksForToken(req *http.Request) bool { return req.URL.Query().Has("scope") }

func refusesLogin(req *http.Request, resp *http.Response) bool {
	return resp.StatusCode == http.StatusUnauthorized && transport.SameHost(resp.Request.URL.Host, req.URL.Host)
}

// send sends a request, and records it if the password is accepted.
func (t *passwordTrial) send(req *http.Request, follow sender) (*http.Response, error) {
	resp, err := follow(req)
	if err == nil && !refusesLogin(req, resp) {
		t.accepted.Store(true)
	}
	return resp, err
}

// run sends the request, unless the password is known to be wrong. The caller holds the lock.
func (t *passwordTrial) run(req *http.Request, follow sender) (*http.Response, error) {
	if time.Since(t.refusedAt) > wrongPasswordPause || t.passesWithoutScope(req, follow) {
		resp, err := t.send(req, follow)
		if err != nil || !refusesLogin(req, resp) {
			return resp, err
		}
		t.remember(resp)
	}
	refusal := *t.refusal
	refusal.Request, refusal.Body = req, io.NopCloser(bytes.NewReader(t.reason))
	return &refusal, nil
}

func (t *passwordTrial) remember(refusal *http.Response) {
	defer refusal.Body.Close()
	t.reason, _ = io.ReadAll(io.LimitReader(refusal.Body, maxReply)) // part of the reason is better than none
	t.refusal, t.refusedAt = refusal, time.Now()
}

// passesWithoutScope checks whether a password that a token service refused is valid
// after all, by asking once for a token with no scope. Some services answer 401 when a
// valid login asks for a repository that it may not use, and that must not block
// requests for other repositories.
func (t *passwordTrial) passesWithoutScope(req *http.Request, follow sender) bool {
	if !asksForToken(req) || req.URL.RawQuery == t.refusal.Request.URL.RawQuery || t.sentTwice.Swap(true) {
		return false
	}
	if resp, err := t.send(bareLogin(req), follow); err == nil {
		resp.Body.Close()
	}
	return t.accepted.Load()
}

// checkStillValid is called when a password that was accepted before gets a 401. It
// tests the password with a request that needs no permissions. If that is refused too,
// the password has been changed, and is marked as wrong.
func (t *passwordTrial) checkStillValid(req *http.Request, follow sender) {
	if t.lock.Acquire(req.Context(), 1) != nil {
		return
	}
	defer t.lock.Release(1)
	if !t.accepted.Load() {
		return // a concurrent request has already found out
	}
	if resp, err := follow(bareLogin(req)); err == nil && refusesLogin(req, resp) {
		t.remember(resp)
		t.accepted.Store(false)
		t.sentTwice.Store(true)
	} else if err == nil {
		resp.Body.Close()
	}
}

// bareLogin returns a request with the same login that needs no right to any repository.
func bareLogin(req *http.Request) *http.Request {
	login := req.Clone(req.Context())
	if query := req.URL.Query(); asksForToken(req) {
		query.Del("scope")
		login.URL.RawQuery = query.Encode()
		return login
	}
	login.URL.Path, login.URL.RawPath, login.URL.RawQuery = "/v2/", "", ""
	login.Method, login.Body, login.GetBody, login.ContentLength = http.MethodGet, nil, nil, 0
	return login
}
