package host

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	systemDir = "/usr/local/bin"
	userDir   = "~/.local/bin"
)

// Place says in which folder of a target rtk is installed, and whether sudo is used. The zero
// value means /usr/local/bin if that is writable, and otherwise ~/.local/bin.
type Place struct {
	Dir  string // on the target, where ~ is the account's home
	Sudo bool   // write through sudo; without Dir, to /usr/local/bin
}

// CheckDir returns an error if dir is not a valid Place.Dir.
func CheckDir(dir string) error {
	switch {
	case dir == "":
		return errors.New("the name is empty")
	case strings.Contains(dir, ":") || printable(dir) != dir:
		return errors.New("a folder on PATH can have no colon or control character in its name")
	case strings.HasPrefix(dir, "~") && !strings.HasPrefix(dir+"/", "~/"):
		return errors.New("write another user's home as a full path")
	}
	return nil
}

// A folder describes a folder on a target, and the file named rtk in it.
type folder struct {
	dir      string
	identity string // boot ID, device and inode, which do not depend on the host name
	writable bool
	steps    int // how many installs can be undone
	exists   bool
	digest   string // "" if rtk cannot be read
	runs     bool
	version  string // "" unless the file is rtk, and runs
	pinned   bool   // its digest is built into rtk-inject
	// isRTK means that the file has a pinned digest, was installed by us, or answers as rtk does.
	isRTK      bool
	executable bool // by anyone
}

func (f folder) rtk() string { return path.Join(f.dir, "rtk") }

func (h *Host) describe(sys system, dir string) (folder, error) {
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		if !path.IsAbs(sys.home) {
			return folder{}, text.WithLines(errors.New("the account has no HOME"), "give --dir a full path")
		}
		dir = sys.home + rest
	} else if !path.IsAbs(dir) {
		dir = sys.cwd + "/" + dir
	}
	dir = path.Clean(dir)
	f, err := h.call("", "describe", dir)
	if err != nil {
		return folder{}, fmt.Errorf("cannot look into %s: %w", dir, err)
	}
	found := folder{dir: dir, identity: f["identity"], writable: f["writable"] != "", exists: f["exists"] != ""}
	found.steps, _ = strconv.Atoi(f["steps"])
	_, found.runs = f["version"]
	found.executable, found.isRTK = f["executable"] != "", f["answers_as_rtk"] != ""
	if sum := f["sha256"]; sum != "" {
		found.digest = "sha256:" + sum
		found.pinned = slices.ContainsFunc(verify.Pins(), func(p verify.Pin) bool { return p.Binary.String() == found.digest })
		found.isRTK = found.isRTK || found.pinned || sum == f["installed"]
	}
	if found.isRTK {
		found.version = strings.TrimPrefix(f["version"], "rtk ")
	}
	return found, nil
}

// choose returns the folder to work in. When it falls back on ~/.local/bin because
// /usr/local/bin is not writable, it also returns the latter as systemWide.
func (h *Host) choose(sys system, place Place) (chosen, systemWide folder, err error) {
	if place.Dir != "" {
		chosen, err = h.describe(sys, place.Dir)
		return chosen, folder{}, err
	}
	if chosen, err = h.describe(sys, systemDir); err != nil || chosen.writable || place.Sudo {
		return chosen, folder{}, err
	}
	systemWide = chosen
	chosen, err = h.describe(sys, userDir)
	return chosen, systemWide, err
}

// writeAccess checks that we can write to the folder. It returns the sudo command
// to put before a step that writes, or "" if none is needed.
func (h *Host) writeAccess(sys system, place Place, f folder) (prefix string, err error) {
	switch {
	case place.Sudo && !sys.root:
		if prefix = "sudo -n"; h.local() {
			prefix = "sudo" // on this machine it can ask for a password at the terminal
		}
		if _, err := h.call(prefix, "true"); err != nil {
			return "", text.WithLines(fmt.Errorf("cannot use sudo: %w", err), "over SSH, sudo must need no password; or leave out --sudo")
		}
	case !f.writable:
		return "", text.WithLines(fmt.Errorf("%s is not writable", f.dir), "pass --sudo, or another --dir")
	}
	return prefix, nil
}
