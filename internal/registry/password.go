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

// wrongPasswordPause is how long a refused password is not sent again. It ends, so
// that serve recovers once an administrator has repaired the account.
const wrongPasswordPause = 5 * time.Minute

// passwordTrial keeps a wrong password from being sent again and again. Nexus and many
// company directories lock an account after three failures, which parallel requests
// would use up at once. Until the password is accepted, a registry gets it in one
// request, and a token service in at most two.
type passwordTrial struct {
	accepted  atomic.Bool
	sentTwice atomic.Bool

	turn      *semaphore.Weighted // a lock on the fields below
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
	stored, _ := r.state.passwords.LoadOrStore(key, &passwordTrial{turn: semaphore.NewWeighted(1)})
	t := stored.(*passwordTrial)
	if !t.accepted.Load() {
		if !t.turn.TryAcquire(1) {
			// The tokens of a source and a destination are fetched together, which saves a round trip.
			if asksForToken(req) && !t.sentTwice.Swap(true) {
				return t.send(req, r.follow)
			} else if t.turn.Acquire(req.Context(), 1) != nil {
				return nil, context.Cause(req.Context())
			}
		}
		if !t.accepted.Load() {
			defer t.turn.Release(1)
			return t.run(req, r.follow)
		}
		t.turn.Release(1)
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

// passesWithoutScope reports whether a token service accepts the refused password after
// all. Some also answer 401 when a good login asks for the wrong repository, and that must
// not shut out the others. So when another scope is wanted, it asks once with no scope.
func (t *passwordTrial) passesWithoutScope(req *http.Request, follow sender) bool {
	if !asksForToken(req) || req.URL.RawQuery == t.refusal.Request.URL.RawQuery || t.sentTwice.Swap(true) {
		return false
	}
	if resp, err := t.send(bareLogin(req), follow); err == nil {
		resp.Body.Close()
	}
	return t.accepted.Load()
}

// checkStillValid follows a 401 for a password that was accepted before. Either the
// password has been changed since, or only that request is not allowed.
func (t *passwordTrial) checkStillValid(req *http.Request, follow sender) {
	if t.turn.Acquire(req.Context(), 1) != nil {
		return
	}
	defer t.turn.Release(1)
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
