package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// watchdog cancels a request when the server keeps us waiting. Time spent on
// our side, producing the request's body or consuming the reply's, is not counted.
type watchdog struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	limit   time.Duration
	replied atomic.Bool
	bodyErr atomic.Pointer[bodyError]
}

func newWatchdog(ctx context.Context, limit time.Duration) *watchdog {
	w := &watchdog{limit: limit}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(limit, func() { w.cancel(fmt.Errorf("%w for %s", ErrStalled, limit)) })
	return w
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// explain returns the real cause of a failed request, if that was a stall or an error
// in reading the request's body. Otherwise it returns the error unchanged.
func (w *watchdog) explain(err error) error {
	if failed := w.bodyErr.Load(); failed != nil {
		return failed
	}
	if cause := context.Cause(w.ctx); errors.Is(cause, ErrStalled) {
		return cause
	}
	return err
}

// bodyError is a failure to read a request's body on our side, so the server is not at fault.
type bodyError struct{ error }

// requestBody wraps the body of a request, so that the timer runs only between reads of it.
func (w *watchdog) requestBody(body io.ReadCloser) io.ReadCloser {
	var sent int64
	return flight.ReadCloser(func(p []byte) (int, error) {
		if w.replied.Load() {
			return body.Read(p)
		}
		w.timer.Stop()
		n, err := body.Read(p)
		sent += int64(n)
		patience := w.limit
		if err == io.EOF {
			// Allow one more timeout period for each 256 MiB sent, because a registry hashes and
			// moves a blob before it answers.
			patience += w.limit * time.Duration(sent>>28)
		} else if err != nil {
			w.bodyErr.Store(&bodyError{err})
		}
		if !w.replied.Load() {
			w.timer.Reset(patience)
		}
		return n, err
	}, body.Close)
}

// responseBody wraps the body of a reply, so that the timer runs only during reads of it.
func (w *watchdog) responseBody(req *http.Request, body io.ReadCloser) io.ReadCloser {
	w.replied.Store(true)
	w.timer.Stop()
	return flight.ReadCloser(func(p []byte) (int, error) {
		w.timer.Reset(w.limit)
		n, err := body.Read(p)
		w.timer.Stop()
		if err != nil && err != io.EOF { //nolint:errorlint // a Reader returns io.EOF unwrapped
			err = classify(req, w.explain(err))
		}
		return n, err
	}, func() error { defer w.stop(); return body.Close() })
}
