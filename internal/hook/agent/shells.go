package agent

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

// unknownShell returns an objection if one of the shells might not understand the POSIX
// syntax of a rewrite, and otherwise "". Each shell is given by its path or its name, and
// empty strings are skipped.
func unknownShell(site Site, shells ...string) string {
	for _, name := range shells {
		path := name
		if !strings.Contains(name, "/") {
			path, _ = proc.LookPath(name, site.Getenv("PATH"))
		}
		if name != "" && !isPOSIXShell(path) {
			return "the shell " + name + " is not known to take POSIX syntax"
		}
	}
	return ""
}

// isPOSIXShell reports whether a path leads to the executable of a well-known shell.
// A script does not count, whatever its name, because it may start any other shell.
func isPOSIXShell(path string) bool {
	path, err := filepath.EvalSymlinks(path)
	name := strings.TrimRight(filepath.Base(path), "0123456789.-") // Drop a version suffix, as in zsh-5.9 or ksh93.
	if err != nil || !shell.OneOf(name, "ash bash busybox dash ksh mksh sh zsh") || !proc.IsProgram(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	magic := make([]byte, 4)
	_, err = io.ReadFull(file, magic)
	const elf, machO, universalMachO = "\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"
	return err == nil && (string(magic) == elf || string(magic) == machO || string(magic) == universalMachO)
}
