package flight

import (
	"context"
	"time"
)

// Await runs work that cannot be interrupted, such as a read of a pipe. If ctx
// ends first, it returns the cause and leaves the work running.
func Await(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// AwaitValue is Await for work that has a result.
func AwaitValue[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var value T
	if err := Await(ctx, func() (err error) { value, err = work(); return err }); err != nil {
		return none, err
	}
	return value, nil
}

// Sleep waits for d, or returns why ctx has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
