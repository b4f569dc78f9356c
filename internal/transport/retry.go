package transport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

const (
	maxAttempts   = 8 // the pauses add up to about ten seconds
	maxStalls     = 3
	firstPause    = 100 * time.Millisecond
	maxPause      = 5 * time.Second
	maxRetryAfter = time.Minute

	// These are the limits on attempts when no connection can be made. A host that has
	// answered before is probably restarting, so it gets about half a minute. A host that
	// has never answered is probably misspelt, so it gets only a few attempts.
	restartAttempts = 14
	unknownAttempts = 3
)

// Retries counts the attempts at one operation, and pauses between them.
type Retries struct {
	t                *Transport
	name             string
	attempts, stalls int
}

// Retries starts counting attempts at an operation on the host.
func (t *Transport) Retries(host string) *Retries { return &Retries{t: t, name: host} }

// Retry calls attempt until it succeeds, returns an error that is not retryable, or has
// been called too often.
func (t *Transport) Retry(ctx context.Context, host string, attempt func() error) error {
	for retries := t.Retries(host); ; {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := retries.Wait(ctx, err); err != nil {
			return err
		}
	}
}

// Wait pauses before the next attempt. It returns an error if there should be no more.
func (r *Retries) Wait(ctx context.Context, err error) error {
	f, ok := err.(*retryable) //nolint:errorlint // a wrapped error is final, as IsRetryable explains
	if !ok {
		return err
	}
	h := r.t.host(r.name)
	r.attempts++
	if errors.Is(f, ErrStalled) {
		r.stalls++
	}
	switch {
	case r.stalls >= maxStalls:
		return fmt.Errorf("%w (%d times)", f, r.stalls)
	case r.attempts >= attemptLimit(f, h.answered.Load()):
		err = fmt.Errorf("%w (gave up after %d attempts)", f, r.attempts)
		if h.asksCert.Load() && !h.answered.Load() {
			// The host asked for a client certificate and never replied, so it probably requires
			// one. In TLS 1.3 the rejection comes after the handshake, and may look like a dropped
			// connection.
			return suggestClientCert(err, r.name)
		}
		return err
	}

	pause := min(firstPause<<(r.attempts-1), maxPause)
	pause = max(pause/2+rand.N(pause/2), f.after)
	if f.status == http.StatusTooManyRequests {
		h.pauseAll(pause)
	}
	if f.status == 0 && !h.answered.Load() && r.stalls == 0 {
		r.t.opts.Log.Debug(f.Error()) // a warning would only repeat the final error
	} else {
		r.t.opts.Log.Warn(fmt.Sprintf("%v; retrying in %s", f, pause.Round(10*time.Millisecond)))
	}
	return flight.Sleep(ctx, pause)
}

func attemptLimit(err error, answered bool) int {
	op, ok := errors.AsType[*net.OpError](err)
	switch {
	case !ok || op.Op == "read" || op.Op == "write" || errors.Is(err, syscall.ECONNRESET):
		return maxAttempts
	case answered:
		return restartAttempts
	}
	return unknownAttempts
}

// pauseAll delays every request to the host, because a rate limit applies to them all.
func (h *host) pauseAll(d time.Duration) {
	until := time.Now().Add(d).UnixNano()
	for old := h.pause.Load(); old < until && !h.pause.CompareAndSwap(old, until); {
		old = h.pause.Load()
	}
}

// awaitTurn waits until the pause that pauseAll has set is over.
func (h *host) awaitTurn(ctx context.Context) error {
	for {
		wait := time.Until(time.Unix(0, h.pause.Load()))
		if wait <= 0 {
			return nil
		}
		// The jitter keeps the waiting requests from all arriving at once.
		if err := flight.Sleep(ctx, wait+rand.N(firstPause)); err != nil {
			return err
		}
	}
}
