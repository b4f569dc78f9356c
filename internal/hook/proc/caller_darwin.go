package proc

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

func commandLine(pid int) []string {
	// The data holds the number of arguments, the program's path, NUL padding, the
	// arguments and the environment, in that order.
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return nil
	}
	_, rest, _ := strings.Cut(string(data[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[:min(len(words), int(binary.NativeEndian.Uint32(data)))]
}

// parent returns the ID of a process's parent, or 0 if it cannot be found.
func parent(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}
