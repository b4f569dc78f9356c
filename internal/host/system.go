package host

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/rtk-inject/rtk-inject/verify"
)

// system describes a target, and the account that we use on it.
type system struct {
	arch        string // as in an OCI platform
	libc        string // "glibc 2.36", "musl", or "" if unknown
	home, cwd   string
	shell, bash string
	root        bool
}

func (s system) platform() string { return "linux/" + s.arch }

var architectures = map[string]string{
	"x86_64": "amd64", "aarch64": "arm64", "i386": "386", "i586": "386", "i686": "386",
	"armv6l": "arm", "armv7l": "arm", "armv8l": "arm", "loongarch64": "loong64",
}

func (h *Host) probe() (system, error) {
	f, err := h.call("", "probe")
	if os := f["os"]; os != "" && os != "Linux" {
		return system{}, fmt.Errorf("it runs %s, and targets must run Linux; install rtk there from its own releases", os)
	} else if err != nil {
		return system{}, fmt.Errorf("cannot tell what system it runs: %w", err)
	}
	return system{
		arch: cmp.Or(architectures[f["machine"]], f["machine"]), libc: f["libc"],
		home: f["home"], cwd: f["cwd"], shell: f["shell"], bash: f["bash"], root: f["uid"] == "0",
	}, nil
}

// checkLibc returns an error if the target lacks the program's loader, or if its
// glibc is too old. Other missing libraries show up when rtk is run after the upload.
func (h *Host) checkLibc(sys system, program verify.ELF) error {
	if program.Static() {
		return nil
	}
	f, err := h.call("", "present", program.Loader)
	if err != nil {
		return err
	} else if f["present"] == "" {
		return fmt.Errorf("it is dynamically linked, and the target (%s) lacks the loader %s", cmp.Or(sys.libc, "unknown libc"), program.Loader)
	}
	glibc := versionAfter("glibc ", sys.libc)
	if glibc == nil {
		return nil
	}
	newest := glibc
	for _, name := range slices.Concat(slices.Collect(maps.Values(program.Needs))...) {
		if v := versionAfter("GLIBC_", name); v != nil && v.GreaterThan(newest) {
			newest = v
		}
	}
	if newest != glibc {
		return fmt.Errorf("it needs glibc %s, and the target has %s", newest.Original(), sys.libc)
	}
	return nil
}

// versionAfter parses the version that follows the prefix, or returns nil.
func versionAfter(prefix, s string) *semver.Version {
	rest, ok := strings.CutPrefix(s, prefix)
	if v, err := semver.NewVersion(rest); ok && err == nil {
		return v
	}
	return nil
}
