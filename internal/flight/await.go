package flight

import "context"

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
