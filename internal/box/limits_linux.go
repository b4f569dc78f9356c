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

// memoryInterval is the time between two measurements of a box's memory.
const memoryInterval = 100 * time.Millisecond

// initProcess is a box's process 1. The command inherits its limits, and when
// it ends, the kernel ends all the others.
type initProcess struct{ *os.Process }

// limit sets the resource limits of the running process. They cannot be set before
// bubblewrap starts, because outside the new user namespace the process limit would
// also count everything else that the user runs.
func (p initProcess) limit(limits Limits, guest *syscall.Credential) error {
	if guest != nil {
		// Changing the limits of another user's process needs CAP_SYS_RESOURCE, which
		// root in a container lacks. So this thread becomes the guest for a moment.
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
		err = cmp.Or(err, lower(unix.RLIMIT_NPROC, uint64(limits.Processes)+1)) // process 1 itself counts
	}
	if limits.Memory > 0 {
		// RLIMIT_AS would break Go, Java and Node, which reserve far more address space than they use.
		err = cmp.Or(err, lower(unix.RLIMIT_DATA, uint64(limits.Memory)))
	}
	return err
}

// setRealIDs sets the real user and group of the calling thread only. It ignores
// errors, because the call of Prlimit that depends on it then fails.
func setRealIDs(uid, gid int) {
	const keep = ^uintptr(0)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESGID, uintptr(gid), keep, keep)
	_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, uintptr(uid), keep, keep)
}

// killAndWait ends every process in the box, and waits for that so that its files can be removed.
func (p initProcess) killAndWait() {
	defer p.Release() //nolint:errcheck // it only closes a descriptor
	_ = p.Kill()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
		if err != nil || bytes.Contains(stat, []byte(") Z ")) {
			return
		}
	}
}

// watchMemory calls a function if the processes in a box together use more memory than the
// limit. It has to poll, because the kernel enforces a total only for a cgroup, and few users
// may create one.
func watchMemory(ctx context.Context, pid int, limit int64, over func()) {
	proc := fmt.Sprintf("/proc/%d/root/proc/", pid)
	for limit > 0 && flight.Sleep(ctx, memoryInterval) == nil {
		// Until bubblewrap has changed its root, this path leads to the host's /proc, which must
		// not be measured. The link "self" resolves for us only in the host's.
		if _, err := os.Readlink(proc + "self"); err == nil {
			continue
		}
		if memoryOf(proc, false) > limit && memoryOf(proc, true) > limit {
			over()
			return
		}
	}
}

// memoryOf sums the anonymous and shared memory of the processes in a /proc folder.
// If exact is set, a page that several processes share counts once, which is slower.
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

// sumFields returns, in bytes, the sum of the named "NAME: N kB" lines of a file.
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
