package layer

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/moby/sys/user"
	"github.com/opencontainers/go-digest"
)

const (
	passwdFile, groupFile = "/etc/passwd", "/etc/group"

	aclXattr = "system.posix_acl_access"
)

// Account is the identity that an image's USER gives a process.
type Account struct {
	UID, GID int
	Groups   []int // supplementary
}

// Account resolves an image's USER, user[:group] by name or number, as
// container runtimes do. The error is ErrCannotRun for an unknown name.
func (b *Base) Account(ctx context.Context, spec string) (Account, error) {
	var tables [2]io.Reader
	var unread string
	for i, file := range []string{passwdFile, groupFile} {
		_, e, err := b.Stat(ctx, file)
		if LeadsNowhere(err) {
			continue
		} else if err != nil {
			return Account{}, err
		}
		if tables[i] = strings.NewReader(e.Text); e.Text == "" && e.Digest != digest.FromString("") {
			unread = fmt.Sprintf("; %s is no table of accounts, or is over the limit of %d MiB", file, maxTextSize>>20)
		}
	}
	u, err := user.GetExecUser(spec, nil, tables[0], tables[1])
	if err != nil {
		return Account{}, fmt.Errorf("%w: the image does not define its USER %q: %w%s", ErrCannotRun, spec, err, unread)
	}
	return Account{UID: u.Uid, GID: u.Gid, Groups: u.Sgids}, nil
}

// CheckAccess returns ErrCannotRun unless user, an image's USER, may enter
// each folder on the way to p and execute what is there. A missing path passes:
// Build makes it open to all.
func (b *Base) CheckAccess(ctx context.Context, user, p string) error {
	steps, err := b.walk(ctx, p)
	if err != nil {
		return err
	}
	for _, s := range slices.Insert(steps, 0, step{"/", b.root()}) {
		e := s.entry
		if e == nil || e.Mode&0o111 == 0o111 && e.Xattrs[aclXattr] == nil {
			continue // whoever it is, so /etc/passwd need not be found
		}
		account, err := b.Account(ctx, user)
		if err != nil {
			return err
		}
		if !account.mayExecute(e) {
			return fmt.Errorf("%w: user %d may not use %s (%s)", ErrCannotRun, account.UID, s.path, describeAccess(e))
		}
	}
	return nil
}

func describeAccess(e *Entry) string {
	text := fmt.Sprintf("mode %04o, owner %d:%d", e.Mode, e.UID, e.GID)
	if e.Xattrs[aclXattr] != nil {
		text += ", and an ACL"
	}
	if e.relinked {
		text += ", from a hard link's header, which podman and Docker apply and umoci does not"
	}
	return text
}

// aclEntry is a rule of a POSIX ACL, as Linux stores it.
type aclEntry struct {
	Tag, Permissions uint16
	ID               uint32
}

// The tags of an aclEntry.
const (
	aclOwner = 1 << iota
	aclUser
	aclOwningGroup
	aclGroup
	aclMask
	aclOther
)

// acl returns e's access rules: its ACL, which unpackers set last, or else its mode.
func (e *Entry) acl() []aclEntry {
	const headerSize, entrySize = 4, 8
	if raw := e.Xattrs[aclXattr]; len(raw) > headerSize {
		rules := make([]aclEntry, (len(raw)-headerSize)/entrySize)
		_, _ = binary.Decode(raw[headerSize:], binary.LittleEndian, rules) // they fit
		return rules
	}
	mode := uint16(e.Mode)
	return []aclEntry{{aclOwner, mode >> 6, 0}, {aclOwningGroup, mode >> 3, 0}, {aclOther, mode, 0}}
}

// mayExecute follows acl(5): the first class that the account is in decides.
func (a Account) mayExecute(e *Entry) bool {
	inGroup := func(gid int) bool { return a.GID == gid || slices.Contains(a.Groups, gid) }
	allows := map[uint16]bool{} // by tag, for the rules that apply
	anyone, mask := false, true
	for _, rule := range e.acl() {
		tag, executes, applies := rule.Tag, rule.Permissions&1 != 0, true
		switch tag {
		case aclOwner:
			applies = a.UID == e.UID
		case aclUser:
			applies = a.UID == int(rule.ID)
		case aclOwningGroup:
			tag, applies = aclGroup, inGroup(e.GID)
		case aclGroup:
			applies = inGroup(int(rule.ID))
		case aclMask:
			mask = executes
		}
		if anyone = anyone || executes; applies {
			allows[tag] = allows[tag] || executes
		}
	}
	if a.UID == 0 {
		return e.IsDir() || anyone
	}
	for _, tag := range []uint16{aclOwner, aclUser, aclGroup} {
		if executes, applies := allows[tag]; applies {
			return executes && (mask || tag == aclOwner)
		}
	}
	return allows[aclOther]
}
