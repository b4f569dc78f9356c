package setup

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits until no other install or uninstall is at work in the agent's
// folder, which it creates. A Target reads files when it is opened, so open it
// again while the lock is held.
func (t *Target) Lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(t.Home(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(t.Home(), flock.SetFlag(os.O_RDONLY)) // the folder itself: no file to leave behind
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("wait for another rtk-hook in %s: %w", t.Home(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}
