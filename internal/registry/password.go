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

// passwordTrial sends a password in only one request until a server has accepted it.
// Nexus and many company directories lock an account after three wrong passwords,
// which parallel requests would use up at once.
type passwordTrial struct {
	accepted atomic.Bool

	turn      *semaphore.Weighted // a lock on the fields below
	refusal   *http.Response
	reason    []byte // the body of the refusal
	refusedAt time.Time
	rechecked bool // the password has been tried without a scope since the refusal
}

// passwordAt identifies one password at one server.
type passwordAt struct{ host, authorization string }

// tryPassword sends a request that has basic authentication. If the server has
// recently refused that password, it returns a copy of the refusal and sends nothing.
func (r *Repository) tryPassword(req *http.Request) (*http.Response, error) {
	key := passwordAt{req.URL.Host, req.Header.Get("Authorization")}
	stored, _ := r.state.passwords.LoadOrStore(key, &passwordTrial{turn: semaphore.NewWeighted(1)})
	t := stored.(*passwordTrial)
	if !t.accepted.Load() {
		if t.turn.Acquire(req.Context(), 1) != nil {
			return nil, context.Cause(req.Context())
		}
		if !t.accepted.Load() {
			defer t.turn.Release(1)
			return t.run(req, r.follow)
		}
		t.turn.Release(1)
	}
	return r.follow(req)
}

type sender = func(*http.Request) (*http.Response, error)

// run sends the request unless the password is known to be wrong, and records the verdict.
func (t *passwordTrial) run(req *http.Request, send sender) (*http.Response, error) {
	if time.Since(t.refusedAt) > wrongPasswordPause || t.passesWithoutScope(req, send) {
		resp, err := send(req)
		if err != nil {
			return nil, err
		} else if resp.StatusCode != http.StatusUnauthorized || !transport.SameHost(resp.Request.URL.Host, req.URL.Host) {
			t.accepted.Store(true)
			return resp, nil
		}
		defer resp.Body.Close()
		t.reason, _ = io.ReadAll(io.LimitReader(resp.Body, maxReply)) // part of the reason is better than none
		t.refusal, t.refusedAt, t.rechecked = resp, time.Now(), false
	}
	refusal := *t.refusal
	refusal.Request, refusal.Body = req, io.NopCloser(bytes.NewReader(t.reason))
	return &refusal, nil
}

// passesWithoutScope reports whether a token service accepts the refused password after
// all. Some also answer 401 when a good login asks for the wrong repository, and that must
// not shut out the others. So when another scope is wanted, it asks once with no scope.
func (t *passwordTrial) passesWithoutScope(req *http.Request, send sender) bool {
	query := req.URL.Query()
	if t.rechecked || !query.Has("scope") || req.URL.RawQuery == t.refusal.Request.URL.RawQuery {
		return false
	}
	query.Del("scope")
	login := req.Clone(req.Context())
	login.URL.RawQuery = query.Encode()
	resp, err := send(login)
	if err != nil {
		return false
	}
	resp.Body.Close()
	t.rechecked = true
	t.accepted.Store(resp.StatusCode == http.StatusOK)
	return t.accepted.Load()
}
