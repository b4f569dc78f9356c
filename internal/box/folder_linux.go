package box

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/umoci/pkg/unpriv"
)

const (
	folderPrefix = "rtk-inject-box-"
	nobody       = 65534
)

// folder holds a box's files, and is locked for as long as the box lives.
type folder struct {
	path string
	lock *os.File
	// guest is the host's user that commands run as, or nil for our own. If we are root, it is
	// the user "nobody". Even without capabilities, root would own the host's /dev/null and
	// would be exempt from the process limit.
	guest *syscall.Credential
}

// newFolder creates and locks a temporary folder, in a place that the guest can reach.
func newFolder() (f *folder, err error) {
	f = &folder{}
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 && isMapped(nobody) {
		f.guest = &syscall.Credential{Uid: nobody, Gid: nobody}
		if !openToAll(parent) {
			parent = "/tmp"
		}
	}
	sweep(parent)
	if f.path, err = os.MkdirTemp(parent, folderPrefix); err != nil {
		return nil, err
	}
	if f.lock, err = lockFolder(f.path); err == nil {
		err = os.Mkdir(f.root(), 0o755)
	}
	if err != nil {
		return nil, errors.Join(err, f.remove())
	}
	return f, nil
}

func (f *folder) root() string { return filepath.Join(f.path, "root") }

// isMapped reports whether a user ID exists in our user namespace. A rootless
// container may have only root.
func isMapped(uid int) bool {
	table, _ := os.ReadFile("/proc/self/uid_map")
	for line := range strings.Lines(string(table)) {
		var first, outside, count int64
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil && first <= int64(uid) && int64(uid) < first+count {
			return true
		}
	}
	return len(table) == 0
}

// openToAll reports whether every user may enter dir and each folder above it.
func openToAll(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
			return false
		}
	}
	return true
}

func lockFolder(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// sweep removes the folders that this user's killed or crashed runs have left behind.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), folderPrefix) {
			continue
		}
		// A folder that was created just now may not have been locked yet.
		info, err := entry.Info()
		if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		stale := &folder{path: filepath.Join(parent, entry.Name())}
		if stale.lock, err = lockFolder(stale.path); err == nil {
			_ = stale.remove()
		}
	}
}

// chownToGuest makes the guest the owner of the unpacked files. It opens the outer
// folder to the guest last, so that nothing can change the files during the walk.
func (f *folder) chownToGuest(ctx context.Context) error {
	if f.guest == nil {
		return nil
	}
	err := filepath.WalkDir(f.root(), func(path string, _ fs.DirEntry, err error) error {
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	})
	if err != nil {
		return err
	}
	return errors.Join(f.lock.Chown(0, nobody), f.lock.Chmod(0o710))
}

func (f *folder) remove() error {
	defer f.lock.Close()
	err := os.RemoveAll(f.path)
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		err = unpriv.RemoveAll(f.path) // this is slower, but copes with folders that lack write permission
	}
	if err != nil {
		return fmt.Errorf("remove the box %s: %w", f.path, err)
	}
	return nil
}
