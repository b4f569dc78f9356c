package host

import (
	"fmt"
	"sync"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// An Undoer takes back one install in each folder, however many of its hosts
// turn out to be the same machine. It is safe for concurrent use.
type Undoer struct {
	Place Place

	turns sync.Map // of *turn, by a folder's identity
}

// A turn is held while a folder is worked on.
type turn struct {
	sync.Mutex
	undoneFrom int // the folder's steps before it was undone
}

// Undo takes back the last install on h that has not been taken back yet.
func (u *Undoer) Undo(h *Host) (Report, error) {
	sys, err := h.probe()
	if err != nil {
		return Report{}, err
	}
	f, _, err := h.choose(sys, u.Place)
	if err != nil {
		return Report{}, err
	}
	if err := u.once(h, sys, f); err != nil {
		return Report{}, err
	}
	if f, err = h.describe(sys, f.dir); err != nil {
		return Report{}, fmt.Errorf("undid the install, but %w", err)
	} else if f.exists {
		return h.report(sys, f, Restored), nil
	}
	return h.report(sys, f, Removed), nil
}

func (u *Undoer) once(h *Host, sys system, f folder) (err error) {
	stored, _ := u.turns.LoadOrStore(f.identity, &turn{})
	t := stored.(*turn)
	t.Lock()
	defer t.Unlock()
	if t.undoneFrom > 0 {
		// Clones of a running machine share an identity, so look again.
		if f, err = h.describe(sys, f.dir); err != nil || f.steps < t.undoneFrom {
			return err
		}
	}
	if err = h.undo(sys, u.Place, f); err == nil {
		t.undoneFrom = f.steps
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

func (h *Host) noHistory(sys system, dir string) error {
	for _, usual := range []string{systemDir, userDir} {
		if f, _ := h.describe(sys, usual); f.steps > 0 {
			return &NoHistoryError{dir, f.dir, f.writable}
		}
	}
	return &NoHistoryError{Dir: dir}
}
