package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/rtk-inject/rtk-inject/internal/agentconf"
)

// ErrNotWritable means that a settings file is read-only or a mount. Its owner has to
// make the change wherever that file is managed.
var ErrNotWritable = errors.New("cannot be changed")

// Apply makes all of the changes, or none: if one fails, it undoes the earlier ones.
func (p *Plan) Apply() error {
	for _, c := range p.Changes {
		if err := checkWritable(c.Path); err != nil {
			return err
		}
	}
	for i, c := range p.Changes {
		err := describeFailure(c.Path, p.apply(c))
		if err == nil {
			continue
		}
		for _, done := range slices.Backward(p.Changes[:i]) {
			err = errors.Join(err, p.apply(Change{Path: done.Path, Old: done.New, New: done.Old}))
		}
		return err
	}
	return nil
}

// checkWritable refuses a read-only file. Files are replaced by renaming, which would
// succeed in spite of the file's mode.
func checkWritable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil // The file is new, or writing it will give a better error.
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s %w, because it is not a regular file", path, ErrNotWritable)
	case info.Mode().Perm()&0o222 == 0:
		return describeFailure(path, fs.ErrPermission)
	}
	return describeFailure(path, unix.Access(path, unix.W_OK))
}

// describeFailure wraps an error from changing a file. For a mount or a read-only file, the
// result is ErrNotWritable with the cause in plain words.
func describeFailure(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.EBUSY):
		return fmt.Errorf("%s %w, because it is a mount", path, ErrNotWritable)
	case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s %w, because it or its folder is read-only", path, ErrNotWritable)
	}
	return fmt.Errorf("change %s: %w", path, err)
}

func (p *Plan) apply(c Change) error {
	// The agent and the user's editor do not take our lock, so check that the file is unchanged.
	if now, err := agentconf.ReadFile(c.Path); err != nil || !same(now, c.Old) {
		return cmp.Or(err, errors.New("another program has just changed it; run the command again"))
	}
	if c.New != nil {
		return write(c.Path, c.New)
	}
	if err := os.Remove(c.Path); err != nil {
		return err
	}
	// Remove the parent folders that are now empty. Rmdir fails on a folder that still has
	// files or is a symlink, which ends the loop.
	dir := filepath.Dir(c.Path)
	for dir != filepath.Clean(p.home) && syscall.Rmdir(dir) == nil {
		dir = filepath.Dir(dir)
	}
	return nil
}

// write replaces a file atomically. It keeps the file's mode and owner, and follows a symlink.
func write(path string, content []byte) error {
	path, err := followLinks(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if info, err := os.Stat(path); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // This keeps the user's ownership under sudo. For other users it may fail.
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// followLinks is like filepath.EvalSymlinks, but also follows a link whose target does not exist yet.
func followLinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	target, err := os.Readlink(path)
	if err != nil {
		return path, nil // It is a new file, not a link.
	}
	if !filepath.IsAbs(target) {
		dir, _ := filepath.EvalSymlinks(filepath.Dir(path)) // The folder exists, since the link is in it.
		target = filepath.Join(dir, target)
	}
	return followLinks(target)
}
