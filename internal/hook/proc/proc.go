// Package proc runs the hook's helper programs within limits of time and size.
package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// MaxOutput is the most that a program may print.
const MaxOutput = 1 << 20

// LookPath finds a program in a PATH. It passes over relative entries, through
// which a checked-out project could supply the program.
func LookPath(name, pathList string) (string, bool) {
	for _, dir := range filepath.SplitList(pathList) {
		if file := filepath.Join(dir, name); filepath.IsAbs(dir) && IsProgram(file) {
			return file, true
		}
	}
	return "", false
}

// Bash finds bash, as which the hook reads every command.
func Bash(pathList string) (string, bool) { return LookPath("bash", pathList+":/usr/bin:/bin") }

// IsProgram reports whether file is an executable file.
func IsProgram(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Environ returns those of the named variables that are set, as NAME=value.
func Environ(getenv func(string) string, names ...string) []string {
	var env []string
	for _, name := range names {
		if value := getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Run starts argv[0], a path, in a process group of its own and with no input,
// and returns its standard output and exit code. When ctx ends first, the whole
// group is killed, and Run returns even if some process still holds the pipe.
func Run(ctx context.Context, dir string, env []string, argv ...string) (stdout string, exit int, err error) {
	pid, pipe, err := start(dir, env, argv)
	if err != nil {
		return "", 0, err
	}
	kill := func() {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // the group may be gone
		pipe.Close()
	}
	defer pipe.Close()
	stop := context.AfterFunc(ctx, kill)
	out, readErr := io.ReadAll(io.LimitReader(pipe, MaxOutput+1))
	if len(out) > MaxOutput {
		readErr = errors.New("printed more than 1 MiB")
		kill()
	}
	status, waitErr := wait(pid)
	switch {
	case !stop():
		return "", 0, context.Cause(ctx)
	case readErr != nil || waitErr != nil:
		return "", 0, errors.Join(readErr, waitErr)
	case status.Signaled():
		return "", 0, fmt.Errorf("ended by signal: %s", status.Signal())
	}
	return string(out), status.ExitStatus(), nil
}

// start forks directly, because os/exec forks one more process on first use, to
// probe for pidfd support, and every call of the hook is a first use.
func start(dir string, env, argv []string) (pid int, stdout *os.File, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, nil, err
	}
	defer null.Close()
	r, w, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer w.Close()
	pid, err = syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
		Dir:   dir,
		Env:   env,
		Files: []uintptr{null.Fd(), w.Fd(), null.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		r.Close()
		return 0, nil, err
	}
	return pid, r, nil
}

func wait(pid int) (status syscall.WaitStatus, err error) {
	for {
		if _, err = syscall.Wait4(pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}
