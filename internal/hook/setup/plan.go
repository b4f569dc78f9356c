package setup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/google/renameio/v2"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/rtk-inject/rtk-inject/internal/hook/confedit"
)

// BackupSuffix names the copy of a config file as it was without the hook.
const BackupSuffix = ".rtk-hook.bak"

// A Plan lists the changes to make, in order. Nothing is written until Apply.
type Plan struct {
	Changes []Change
	home    string // the agent's folder, which is never removed
}

// A Change is one file's. Nil content means that there is no such file.
type Change struct {
	Path     string
	Old, New []byte
}

// Diff shows the change as a unified diff. That of a backup is left out.
func (c Change) Diff() []byte {
	if strings.HasSuffix(c.Path, BackupSuffix) {
		return nil
	}
	return diff.Diff(c.Path, c.Old, c.Path, c.New)
}

// Verb says what the change does: create, update or remove.
func (c Change) Verb() string {
	switch {
	case c.Old == nil:
		return "create"
	case c.New == nil:
		return "remove"
	}
	return "update"
}

// put plans for path to hold content, or with nil to be gone.
func (p *Plan) put(path string, content []byte) error {
	old, err := confedit.ReadFile(path)
	if err == nil {
		p.change(path, old, content)
	}
	return err
}

// change plans content that was made from old.
func (p *Plan) change(path string, old, content []byte) {
	if !same(old, content) {
		p.Changes = append(p.Changes, Change{path, old, content})
	}
}

func same(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// Apply makes the changes, each one atomically, and calls done after each.
func (p *Plan) Apply(done func(Change)) error {
	for _, c := range p.Changes {
		if err := p.apply(c); err != nil {
			return fmt.Errorf("%s %s: %w", c.Verb(), c.Path, err)
		}
		done(c)
	}
	return nil
}

func (p *Plan) apply(c Change) error {
	// The agent itself, or an editor, takes no lock.
	if now, err := confedit.ReadFile(c.Path); err != nil || !same(now, c.Old) {
		return cmp.Or(err, errors.New("it was changed meanwhile, and is left as it is; run the command again"))
	}
	if c.New != nil {
		return write(c.Path, c.New)
	}
	if err := os.Remove(c.Path); err != nil {
		return err
	}
	// Rmdir fails on a symlink, and on a folder that is not empty, which ends the climb.
	dir := filepath.Dir(c.Path)
	for dir != filepath.Clean(p.home) && syscall.Rmdir(dir) == nil {
		dir = filepath.Dir(dir)
	}
	return nil
}

// write keeps a file's mode and owner, and a symlink to it.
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
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // only root may, and only root needs to
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// followLinks also follows a symlink whose target does not exist yet.
func followLinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	target, err := os.Readlink(path)
	if err != nil {
		return path, nil // a new file
	}
	if !filepath.IsAbs(target) {
		dir, _ := filepath.EvalSymlinks(filepath.Dir(path)) // the link is in it
		target = filepath.Join(dir, target)
	}
	return followLinks(target)
}

// An edit maps a config's text, with LF line ends and no BOM, to its new text.
type edit func(text string) (string, error)

// on runs the edit on a file's bytes, and keeps their BOM and line ends.
func (e edit) on(data []byte) ([]byte, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("not UTF-8 text; save it as UTF-8")
	}
	text, bom := strings.CutPrefix(string(data), "\ufeff")
	crlf := strings.Contains(text, "\r\n") && strings.Count(text, "\r\n") == strings.Count(text, "\n")
	if crlf {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	edited, err := e(text)
	if err != nil || edited == text {
		return data, err
	}
	if crlf {
		edited = strings.ReplaceAll(edited, "\n", "\r\n")
	}
	if bom {
		edited = "\ufeff" + edited
	}
	return []byte(edited), nil
}

// install plans to run add on a config, after a backup. A backup from before
// the first install is not replaced by one that already holds the hook.
func (p *Plan) install(path string, add, remove edit) error {
	old, err := confedit.ReadFile(path)
	if err != nil {
		return err
	}
	edited, err := add.on(old)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if old != nil && string(edited) != string(old) {
		without, _ := remove.on(old)
		if _, err := os.Stat(path + BackupSuffix); err != nil || string(without) == string(old) {
			if err := p.put(path+BackupSuffix, old); err != nil {
				return err
			}
		}
	}
	p.change(path, old, edited)
	return nil
}

// uninstall plans to run remove on a config. If the hook is all that sets the
// file apart from its backup, the backup takes its place, byte for byte.
func (p *Plan) uninstall(path string, add, remove edit) error {
	old, err := confedit.ReadFile(path)
	if err != nil {
		return err
	}
	edited, err := remove.on(old)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	backup, err := confedit.ReadFile(path + BackupSuffix)
	if err != nil || string(edited) == string(old) {
		return err
	}
	without, _ := remove.on(backup)
	with, _ := add.on(backup)
	undone, err := remove.on(with)
	switch {
	case backup != nil && (err != nil || string(undone) != string(edited)):
		p.change(path, old, edited)
		return nil
	case backup != nil && string(without) == string(backup):
		edited = backup
	case slices.Contains([]string{"", "{}"}, strings.TrimSpace(string(edited))) && !isLink(path):
		edited = nil // install made the file
	}
	p.change(path, old, edited)
	p.change(path+BackupSuffix, backup, nil)
	return nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
