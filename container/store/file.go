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

// lockPoll is the pause between attempts to take a lock that another writer holds.
const lockPoll = 5 * time.Millisecond

// readFile reads a small file. It refuses a pipe in the file's place, which could block forever.
func readFile(path string, limit int64) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", filepath.Base(path))
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", filepath.Base(path), limit>>20)
	}
	return os.ReadFile(path)
}

// writeAtomically replaces the file with a complete new one, or leaves it as it was.
// An existing file keeps its permissions, except that the group or others lose all
// access if the mask denies them reading.
func writeAtomically(path, tempDir string, m mask, write func(io.Writer) error) error {
	permissions := renameio.WithPermissions(m.file())
	if old, err := os.Stat(path); err == nil {
		permissions = renameio.WithStaticPermissions(m.narrow(old.Mode().Perm()))
	}
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(tempDir), permissions)
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // it only removes the temporary file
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
		// The previous holder removes the lock file when it unlocks. If the path now names
		// another file than the one that was locked, try again.
		if named, _ := os.Stat(lock.Path()); err != nil || os.SameFile(held, named) {
			return func() { os.Remove(lock.Path()); lock.Close() }, nil
		}
		lock.Close()
	}
}
