package layer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
func (b *Base) Account(ctx context.Context, user string) (Account, error) {
	name, group, hasGroup := strings.Cut(user, ":")
	if name == "" {
		name = "0"
	}
	users, err := b.table(ctx, "/etc/passwd", 6)
	if err != nil {
		return Account{}, err
	}
	groups, err := b.table(ctx, "/etc/group", 4)
	if err != nil {
		return Account{}, err
	}

	account := Account{Home: "/"}
	var row []string
	if account.UID, row, err = lookupID(users, name, "user"); err != nil {
		return Account{}, err
	}
	if row != nil {
		account.GID, _ = strconv.Atoi(row[3])
		account.Home = row[5]
	}
	if hasGroup && group != "" {
		account.GID, _, err = lookupID(groups, group, "group")
		return account, err
	}
	for _, g := range groups {
		if gid, err := strconv.Atoi(g[2]); err == nil && row != nil && slices.Contains(strings.Split(g[3], ","), row[0]) {
			account.Groups = append(account.Groups, gid)
		}
	}
	return account, nil
}

// lookupID finds a name or number in passwd or group. A number needs no row.
func lookupID(table [][]string, name, kind string) (id int, row []string, err error) {
	for _, row := range table {
		if id, err := strconv.Atoi(row[2]); err == nil && (row[0] == name || row[2] == name) {
			return id, row, nil
		}
	}
	if id, err := strconv.Atoi(name); err == nil || name == "root" {
		return id, nil, nil
	}
	return 0, nil, fmt.Errorf("%w: the image's USER names the %s %q, which the image does not define", ErrCannotRun, kind, name)
}

func (b *Base) table(ctx context.Context, file string, columns int) ([][]string, error) {
	_, e, err := b.Stat(ctx, file)
	if errors.Is(err, ErrMissing) || errors.Is(err, ErrBadPath) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var rows [][]string
	for line := range strings.Lines(e.Text) {
		if row := strings.Split(strings.TrimSpace(line), ":"); len(row) >= columns {
			rows = append(rows, row)
		}
	}
	return rows, nil
}
