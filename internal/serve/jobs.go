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

// jobs runs work once for all who want it, and whether or not they stay.
type jobs struct {
	mu      sync.Mutex
	ctx     context.Context
	running map[string]*job
	all     sync.WaitGroup
}

type job struct {
	began time.Time
	// reached is closed when upstream has answered, though work may remain.
	reached, done chan struct{}
	result        *record
	err           error
}

// open lets jobs start, until stop ends them and lets them clean up.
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

// background runs work, which ends with its context, beside the jobs.
func (js *jobs) background(work func(context.Context)) { js.all.Go(func() { work(js.ctx) }) }

// join returns the job for key, which it starts unless it is running.
func (js *jobs) join(key string, work func(ctx context.Context, reached func()) (*record, error)) *job {
	js.mu.Lock()
	defer js.mu.Unlock()
	if j := js.running[key]; j != nil {
		return j
	}
	j := &job{began: time.Now(), reached: make(chan struct{}), done: make(chan struct{})}
	if len(js.running) >= maxJobs || js.ctx.Err() != nil {
		j.err = comeAgain("too many images are being looked up")
		close(j.done)
		return j
	}
	js.running[key] = j
	js.all.Go(func() {
		ctx, cancel := context.WithTimeoutCause(js.ctx, jobTimeout, fmt.Errorf("gave up after %s", jobTimeout))
		defer cancel()
		j.result, j.err = work(ctx, sync.OnceFunc(func() { close(j.reached) }))
		js.mu.Lock()
		delete(js.running, key)
		js.mu.Unlock()
		close(j.done)
	})
	return j
}

// wait returns the job's result, or comeAgain after patience. With a grace
// above zero it also gives up once the job is that old and upstream is silent.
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
			return nil, comeAgain("this is still being prepared")
		case <-silent:
			select {
			case <-j.reached:
			default:
				return nil, comeAgain("upstream is slow to answer")
			}
		}
	}
}
