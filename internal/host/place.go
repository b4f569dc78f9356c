package host

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
)

const (
	systemDir = "/usr/local/bin"
	userDir   = "~/.local/bin"
)

// Place says where rtk belongs. The zero value is /usr/local/bin if that is
// writable, and else ~/.local/bin.
type Place struct {
	Dir  string // on the target, where ~ is the account's home
	Sudo bool   // write through sudo; without Dir, to /usr/local/bin
}

// CheckDir refuses a name that cannot serve as Place.Dir.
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

// A folder is a place for rtk on a target, as it stood when it was described.
type folder struct {
	dir      string
	identity string // the same under every name of the machine
	writable bool
	steps    int // that undo can take
	exists   bool
	digest   string // "" if rtk cannot be read
	runs     bool
	version  string
}

func (f folder) rtk() string { return path.Join(f.dir, "rtk") }

func (h *Host) describe(sys system, dir string) (folder, error) {
	if rest, ok := strings.CutPrefix(dir, "~"); ok {
		if !path.IsAbs(sys.home) {
			return folder{}, ErrNoHome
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
	found.version, found.runs = f["version"]
	found.version = strings.TrimPrefix(found.version, "rtk ")
	if sum := f["sha256"]; sum != "" {
		found.digest = "sha256:" + sum
	}
	return found, nil
}

// choose returns the folder that place means. If that is the user's for want of
// rights, passed is the system's.
func (h *Host) choose(sys system, place Place) (chosen, passed folder, err error) {
	if place.Dir != "" {
		chosen, err = h.describe(sys, place.Dir)
		return chosen, folder{}, err
	}
	if chosen, err = h.describe(sys, systemDir); err != nil || chosen.writable || place.Sudo {
		return chosen, folder{}, err
	}
	passed = chosen
	chosen, err = h.describe(sys, userDir)
	return chosen, passed, err
}

// writeAccess returns what goes before a step that writes to f.
func (h *Host) writeAccess(sys system, place Place, f folder) (prefix string, err error) {
	switch {
	case place.Sudo && !sys.root:
		if prefix = "sudo -n"; h.local() {
			prefix = "sudo" // here it has the terminal, and can ask
		}
		if _, err := h.call(prefix, "true"); err != nil {
			return "", fmt.Errorf("%w: %w", ErrSudo, err)
		}
	case !f.writable:
		return "", fmt.Errorf("%s %w", f.dir, ErrNotWritable)
	}
	return prefix, nil
}
