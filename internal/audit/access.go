package audit

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/moby/sys/user"

	"github.com/rtk-inject/rtk-inject/internal/rootfs"
)

const aclXattr = "system.posix_acl_access"

// permission is one of the three bits that a mode has for each class of users.
type permission uint16

const execute, read permission = 1, 4

// account is the identity that an image's USER gives a process.
type account struct {
	uid, gid int
	groups   []int // the supplementary ones
}

// account resolves the image's USER, which is user[:group] by name or number, as
// container runtimes do. The error is ErrCannotRun for an unknown name.
func (p Process) account(ctx context.Context) (account, error) {
	if p.User == "" {
		return account{}, nil // the default user is root, whose groups do not affect its access
	}
	var tables [2]io.Reader
	var unread string
	for i, file := range []string{"/etc/passwd", "/etc/group"} {
		content, err := p.Files.Inspect(ctx, file)
		if rootfs.LeadsNowhere(err) {
			continue
		} else if err != nil {
			return account{}, err
		}
		if tables[i] = strings.NewReader(content.Accounts); content.Accounts == "" {
			unread = fmt.Sprintf("; %s lists no accounts, or is over the limit of 4 MiB", file)
		}
	}
	u, err := user.GetExecUser(p.User, nil, tables[0], tables[1])
	if err != nil {
		return account{}, baseFault{fmt.Errorf("%w: the image does not define its USER %q: %w%s", rootfs.ErrCannotRun, p.User, err, unread)}
	}
	return account{u.Uid, u.Gid, u.Sgids}, nil
}

// checkPermissions returns ErrCannotRun unless the image's USER may enter each folder on the
// way to a path, and has the given permission on the file or folder at its end. A missing
// folder passes, because the layer that adds it makes it open to all.
func (p Process) checkPermissions(ctx context.Context, target string, last permission) error {
	steps, err := p.Files.Walk(ctx, target)
	if err != nil {
		return err
	}
	for i, step := range steps {
		e, need, name := step.Entry, execute, "execute"
		if i == len(steps)-1 && last == read {
			need, name = read, "read"
		}
		if all := int64(need) * 0o111; e == nil || e.Mode&all == all && !e.HasXattr(aclXattr) {
			continue // every user has the permission, so the USER need not be resolved
		}
		account, err := p.account(ctx)
		if err != nil {
			return err
		} else if account.may(need, e) {
			continue
		}
		err = fmt.Errorf("%w: user %d may not use %s (%s)", rootfs.ErrCannotRun, account.uid, step.Path, describeAccess(e))
		if step.Path == "/" {
			return baseFault{err}
		}
		return fmt.Errorf("%w; give that user %s permission there, or change the image's USER", err, name)
	}
	return nil
}

func describeAccess(e *rootfs.Entry) string {
	text := fmt.Sprintf("mode %04o, owner %d:%d", e.Mode, e.UID, e.GID)
	if e.HasXattr(aclXattr) {
		text += ", and an ACL"
	}
	if e.Relinked {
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

// accessRules returns e's ACL, which overrides the mode, or else the mode as an ACL.
func accessRules(e *rootfs.Entry) []aclEntry {
	const headerSize, entrySize = 4, 8
	if raw := e.Xattrs[aclXattr]; len(raw) > headerSize {
		rules := make([]aclEntry, (len(raw)-headerSize)/entrySize)
		_, _ = binary.Decode(raw[headerSize:], binary.LittleEndian, rules) // rules has just as many as raw holds
		return rules
	}
	mode := uint16(e.Mode)
	return []aclEntry{{aclOwner, mode >> 6, 0}, {aclOwningGroup, mode >> 3, 0}, {aclOther, mode, 0}}
}

// may reports whether the account has a permission on a file or folder. As
// in acl(5), the first of owner, named user, group and other that applies decides.
func (a account) may(need permission, e *rootfs.Entry) bool {
	inGroup := func(gid int) bool { return a.gid == gid || slices.Contains(a.groups, gid) }
	allows := map[uint16]bool{} // by tag, for the rules that apply
	anyone, mask := false, true
	for _, rule := range accessRules(e) {
		tag, grants, applies := rule.Tag, permission(rule.Permissions)&need != 0, true
		switch tag {
		case aclOwner:
			applies = a.uid == e.UID
		case aclUser:
			applies = a.uid == int(rule.ID)
		case aclOwningGroup:
			tag, applies = aclGroup, inGroup(e.GID)
		case aclGroup:
			applies = inGroup(int(rule.ID))
		case aclMask:
			mask = grants
		}
		if anyone = anyone || grants; applies {
			allows[tag] = allows[tag] || grants
		}
	}
	if a.uid == 0 {
		return need == read || e.IsDir() || anyone
	}
	for _, tag := range []uint16{aclOwner, aclUser, aclGroup} {
		if grants, applies := allows[tag]; applies {
			return grants && (mask || tag == aclOwner)
		}
	}
	return allows[aclOther]
}
