package box

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

const memoryInterval = 100 * time.Millisecond

// initProcess is a box's process 1. The command inherits its limits, and when
// it ends, the kernel ends all the others.
type initProcess struct{ *os.Process }

// limit works from outside, and late. Set before the user namespace is made,
// the process limit would count all that the user runs on the host too.
func (p initProcess) limit(limits Limits, guest *syscall.Credential) error {
	if guest != nil {
		// Only a process's own user may limit it without CAP_SYS_RESOURCE, which
		// root in a container lacks.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer setRealIDs(os.Getuid(), os.Getgid())
		setRealIDs(int(guest.Uid), int(guest.Gid))
	}
	lower := func(resource int, to uint64) error {
		var now unix.Rlimit
		if err := unix.Prlimit(p.Pid, resource, nil, &now); err != nil {
			return err
		}
		return unix.Prlimit(p.Pid, resource, &unix.Rlimit{Cur: min(to, now.Cur), Max: min(to, now.Max)}, nil)
	}
	err := lower(unix.RLIMIT_CORE, 0)
	if limits.Processes > 0 {
		err = cmp.Or(err, lower(unix.RLIMIT_NPROC, uint64(limits.Processes)+1)) // p itself is one
	}
	if limits.Memory > 0 {
		// Not RLIMIT_AS: Go, Java and Node reserve far more than they use.
		err = cmp.Or(err, lower(unix.RLIMIT_DATA, uint64(limits.Memory)))
	}
	return err
}

// setRealIDs changes this thread alone. If it fails, so does what needed it.
func setRealIDs(uid, gid int) {
	const keep = ^uintptr(0)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESGID, uintptr(gid), keep, keep)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, uintptr(uid), keep, keep)
}

// end returns once nothing in the box runs, so that its files can be removed.
func (p initProcess) end() {
	defer p.Release() //nolint:errcheck // it only closes a descriptor
	_ = p.Kill()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
		if err != nil || bytes.Contains(stat, []byte(") Z ")) {
			return
		}
	}
}

// watchMemory calls over if the box's processes together use more than limit.
// The kernel would do that only in a cgroup, which few users may make.
func watchMemory(ctx context.Context, pid int, limit int64, over func()) {
	proc := fmt.Sprintf("/proc/%d/root/proc/", pid)
	for limit > 0 && flight.Sleep(ctx, memoryInterval) == nil {
		// Until the box is set up this is the host's, in which we see ourselves.
		if _, err := os.Readlink(proc + "self"); err == nil {
			continue
		}
		if memoryOf(proc, false) > limit && memoryOf(proc, true) > limit {
			over()
			return
		}
	}
}

// memoryOf sums the memory that no file backs. The exact figure counts a page
// once however many processes share it, and is slow to get.
func memoryOf(proc string, exact bool) (total int64) {
	entries, _ := os.ReadDir(proc)
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		var size int64
		if exact {
			size = sumFields(proc+entry.Name()+"/smaps_rollup", "Pss_Anon:", "Pss_Shmem:")
		}
		if size == 0 {
			size = sumFields(proc+entry.Name()+"/status", "RssAnon:", "RssShmem:")
		}
		total += size
	}
	return total
}

// sumFields adds up lines of the form "NAME: N kB".
func sumFields(file string, names ...string) (total int64) {
	data, _ := os.ReadFile(file) // the process may have ended
	for line := range strings.Lines(string(data)) {
		for _, name := range names {
			if rest, ok := strings.CutPrefix(line, name); ok {
				kB, _ := strconv.ParseInt(strings.Trim(rest, " \tkB\n"), 10, 64)
				total += kB << 10
			}
		}
	}
	return total
}
