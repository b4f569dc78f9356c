package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// lockPoll is how often a lock that another writer holds is tried.
const lockPoll = 5 * time.Millisecond

// readFile reads a small file, and does not wait on a pipe in its place.
func readFile(path string, limit int64) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (info.Size() > limit || !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("%s is no regular file within the limit of %d MiB", filepath.Base(path), limit>>20)
	}
	return os.ReadFile(path)
}

// writeAtomically makes the file at path appear whole, or leaves it as it was.
func writeAtomically(path, tempDir string, write func(io.Writer) error) error {
	f, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(tempDir), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // it only removes the temporary
	if err := write(f); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}

// lockFile takes an exclusive lock for a file that need not exist yet. It locks a
// hidden file in the same folder, which unlock removes.
func lockFile(ctx context.Context, path string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"), flock.SetPermissions(0o666))
	for {
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return nil, fmt.Errorf("lock it: %w", err)
		}
		held, err := lock.Stat()
		// The last holder may have removed the file that was opened here.
		if named, _ := os.Stat(lock.Path()); err != nil || os.SameFile(held, named) {
			return func() { os.Remove(lock.Path()); lock.Close() }, nil
		}
		lock.Close()
	}
}
