package layer

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/moby/sys/user"
)

// Account is the identity that an image's USER gives a process.
type Account struct {
	UID, GID int
	Groups   []int // supplementary
	Home     string
}

// CheckAccess returns ErrCannotRun unless user, an image's USER, may enter
// each folder on the way to p and execute what is there. A missing path passes:
// Build makes it open to all.
func (b *Base) CheckAccess(ctx context.Context, user, p string) error {
	steps, err := b.walk(ctx, p)
	if err != nil {
		return err
	}
	for _, s := range steps {
		e := s.entry
		if e == nil || e.Mode&0o111 == 0o111 {
			continue // whoever it is, so /etc/passwd need not be found
		}
		account, err := b.Account(ctx, user)
		if err != nil {
			return err
		}
		if !account.mayExecute(e) {
			return fmt.Errorf("%w: user %d may not use %s (mode %04o, owner %d:%d)", ErrCannotRun, account.UID, s.path, e.Mode, e.UID, e.GID)
		}
	}
	return nil
}

func (a Account) mayExecute(e *Entry) bool {
	switch {
	case a.UID == 0:
		return e.IsDir() || e.Mode&0o111 != 0
	case a.UID == e.UID:
		return e.Mode&0o100 != 0
	case a.GID == e.GID || slices.Contains(a.Groups, e.GID):
		return e.Mode&0o010 != 0
	}
	return e.Mode&0o001 != 0
}

// Account resolves an image's USER, user[:group] by name or number, as
// container runtimes do. The error is ErrCannotRun for an unknown name.
func (b *Base) Account(ctx context.Context, spec string) (Account, error) {
	var tables [2]io.Reader
	for i, file := range []string{"/etc/passwd", "/etc/group"} {
		_, e, err := b.Stat(ctx, file)
		if err == nil {
			tables[i] = strings.NewReader(e.Text)
		} else if !LeadsNowhere(err) {
			return Account{}, err
		}
	}
	if spec == "root" {
		spec = "0" // it needs no row
	}
	u, err := user.GetExecUser(spec, &user.ExecUser{Home: "/"}, tables[0], tables[1])
	if err != nil {
		return Account{}, fmt.Errorf("%w: the image does not define its USER: %w", ErrCannotRun, err)
	}
	return Account{UID: u.Uid, GID: u.Gid, Groups: u.Sgids, Home: u.Home}, nil
}
