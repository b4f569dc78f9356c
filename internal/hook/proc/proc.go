// Package proc finds and runs other programs for the hook, with limits on their time and
// output. It also reads the command line of the agent that started the hook.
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

// MaxOutput is the number of bytes that [Run] accepts from a program.
const MaxOutput = 1 << 20

// LookPath finds a program in a PATH. It skips relative entries, because they would let
// a checked-out project supply the program.
func LookPath(name, pathList string) (string, bool) {
	for _, dir := range filepath.SplitList(pathList) {
		if file := filepath.Join(dir, name); filepath.IsAbs(dir) && IsProgram(file) {
			return file, true
		}
	}
	return "", false
}

// Bash returns the path of bash. It searches pathList, and then /usr/bin and /bin.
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

// Run starts the program at the path argv[0], with no input and in its own process
// group. It returns the program's standard output and exit code. If ctx ends first, Run
// kills the whole group and returns, even if some process still holds the output open.
func Run(ctx context.Context, dir string, env []string, argv ...string) (stdout string, exit int, err error) {
	pid, pipe, err := start(dir, env, argv)
	if err != nil {
		return "", 0, err
	}
	kill := func() {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // The group may have exited already.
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

// start launches a program, and returns a pipe from its standard output. It avoids
// os/exec, which forks an extra process on first use to probe for pidfd support. The
// hook is a new process on every call, so it would pay for that each time.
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
