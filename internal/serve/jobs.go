package serve

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

const (
	maxJobs    = 1024
	jobTimeout = 30 * time.Minute
	// cleanUpTimeout bounds the wait for a cancelled job, which may be stuck in a read of a file.
	cleanUpTimeout = 2 * time.Second
)

// jobs runs look-ups and builds in the background. Requests for the same thing share
// one job, which goes on even if all of their clients disconnect.
type jobs struct {
	mu      sync.Mutex
	ctx     context.Context
	running map[string]*job
	all     sync.WaitGroup
}

type job struct {
	began time.Time
	// answered is closed when upstream has answered, though work may remain.
	answered, done chan struct{}
	result         *record
	err            error
}

// open must be called before any job starts. The function that it returns cancels all jobs,
// and waits briefly for them to clean up.
func (js *jobs) open(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	js.ctx, js.running = ctx, map[string]*job{}
	return func() {
		js.mu.Lock()
		cancel()
		js.mu.Unlock()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		_ = flight.Await(ctx, func() error { js.all.Wait(); return nil })
	}
}

// background runs a task that lasts until the jobs are cancelled.
func (js *jobs) background(work func(context.Context)) { js.all.Go(func() { work(js.ctx) }) }

// join returns the running job with that key, or else starts a new one.
func (js *jobs) join(key string, work func(ctx context.Context, answered func()) (*record, error)) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	if j := js.running[key]; j != nil {
		return j
	}
	j := &job{began: time.Now(), answered: make(chan struct{}), done: make(chan struct{})}
	if len(js.running) >= maxJobs || js.ctx.Err() != nil {
		j.err = retryLater("too many images are being looked up")
		close(j.done)
		return j
	}
	js.running[key] = j
	js.all.Go(func() {
		ctx, cancel := context.WithTimeoutCause(js.ctx, jobTimeout, fmt.Errorf("gave up after %s", jobTimeout))
		defer cancel()
		j.result, j.err = work(ctx, sync.OnceFunc(func() { close(j.answered) }))
		js.mu.Lock()
		delete(js.running, key)
		js.mu.Unlock()
		close(j.done)
	})
	return j
}

// wait returns the job's result, or a 429 if the job does not finish within the time given as
// patience. If the grace period is above zero, wait also returns a 429 once the job has run
// for that long without any answer from upstream.
func (j *job) wait(ctx context.Context, patience, grace time.Duration) (*record, error) {
	var silent <-chan time.Time
	if grace > 0 {
		silent = time.After(time.Until(j.began.Add(grace)))
	}
	for exhausted := time.After(patience); ; {
		select {
		case <-j.done:
			return j.result, j.err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-exhausted:
			return nil, retryLater("this is still being prepared")
		case <-silent:
			select {
			case <-j.answered:
			default:
				return nil, retryLater("upstream is slow to answer")
			}
		}
	}
}
