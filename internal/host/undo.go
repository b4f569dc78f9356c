package host

import (
	"errors"
	"fmt"
	"sync"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// ErrChanged means that the rtk on a target is not the one that was installed.
var ErrChanged = errors.New("has changed since it was installed")

// An Undoer undoes the last install on several hosts. If some of them turn out to
// be the same machine, that machine still goes back only one step. It is safe for
// concurrent use.
type Undoer struct {
	Place Place

	folders sync.Map // maps the identity of a folder to its *folderLock
}

// A folderLock is held while an install is undone in a folder.
type folderLock struct {
	sync.Mutex
	undoneFrom int // the length of the folder's history before the undo, or 0
}

// Undo undoes the most recent install on the host that has not been undone yet.
func (u *Undoer) Undo(h *Host) (Report, error) {
	sys, err := h.probe()
	if err != nil {
		return Report{}, err
	}
	f, _, err := h.choose(sys, u.Place)
	if err != nil {
		return Report{}, err
	}
	if err := u.undoOnce(h, sys, f); err != nil {
		return Report{}, err
	}
	if f, err = h.describe(sys, f.dir); err != nil {
		return Report{}, fmt.Errorf("undid the install, but %w", err)
	} else if f.exists {
		return h.report(sys, f, Restored), nil
	}
	return h.report(sys, f, Removed), nil
}

// undoOnce undoes the last install in a folder, unless this Undoer has already done so through
// another name of the same machine.
func (u *Undoer) undoOnce(h *Host, sys system, f folder) (err error) {
	stored, _ := u.folders.LoadOrStore(f.identity, &folderLock{})
	lock := stored.(*folderLock)
	lock.Lock()
	defer lock.Unlock()
	if lock.undoneFrom > 0 {
		// Clones of a running machine share an identity, so check that this
		// folder's history really has become shorter.
		if f, err = h.describe(sys, f.dir); err != nil || f.steps < lock.undoneFrom {
			return err
		}
	}
	if err = h.undo(sys, u.Place, f); err == nil {
		lock.undoneFrom = f.steps
	}
	return err
}

func (h *Host) undo(sys system, place Place, f folder) error {
	prefix, err := h.writeAccess(sys, place, f)
	if err != nil {
		return err
	}
	switch result, err := h.call(prefix, "undo", f.dir); {
	case err != nil:
		return text.WithLines(fmt.Errorf("cannot restore %s: %w", f.rtk(), err), "`rtk-inject host status` shows what is there")
	case result["outcome"] == "empty":
		return h.noHistory(sys, f.dir)
	case result["outcome"] == "foreign":
		return fmt.Errorf("%s %w, and undo would lose it; move it away, and undo again", f.rtk(), ErrChanged)
	}
	return nil
}

// noHistory returns the error for a folder that has no install to undo. If one of
// the default folders has one, the advice names it.
func (h *Host) noHistory(sys system, dir string) error {
	err := errors.New("nothing to undo in " + dir)
	for _, usual := range []string{systemDir, userDir} {
		if f, _ := h.describe(sys, usual); f.steps > 0 && f.writable {
			return text.WithLines(err, "to undo the install in "+f.dir+", pass that as --dir")
		} else if f.steps > 0 {
			return text.WithLines(err, "to undo the install in "+f.dir+", pass --sudo")
		}
	}
	return text.WithLines(err, "if rtk was installed in another folder, pass that as --dir")
}
