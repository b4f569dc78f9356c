package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// lingerLimit is how long the output may stay open once a signal has ended the command.
const lingerLimit = 2 * time.Second

// Relay runs a command in this process's stead: with its input, environment and
// signals. It copies both output streams to out until they close, and returns
// the status as a shell would give it.
func Relay(argv []string, stdin io.Reader, out io.Writer) (status int, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	defer w.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, w, w

	// In a group of its own, every stage of a pipeline gets a signal. At a
	// terminal the command stays in ours, or it could not read.
	group := 0
	if !text.IsTerminal(stdin) {
		var release func()
		if group, release, err = newGroup(); err != nil {
			return 0, err
		}
		defer release()
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	}
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	w.Close()

	exited, copied := make(chan struct{}), make(chan error, 1)
	go func(done chan<- struct{}) {
		_ = cmd.Wait() // ProcessState tells how it ended
		close(done)
	}(exited)
	go func() {
		_, err := io.Copy(out, r)
		r.Close() // if out has failed, so shall the command's writes
		copied <- err
	}()
	for signalled := false; exited != nil || copied != nil; {
		select {
		case s := <-signals:
			signalled = true
			forward(s.(syscall.Signal), cmd.Process, group)
		case <-exited:
			exited = nil
		case err = <-copied:
			copied = nil
		}
		if signalled && exited == nil {
			_ = r.SetReadDeadline(time.Now().Add(lingerLimit)) // it may be closed
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	}
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		return 128 + int(wait.Signal()), err
	}
	return cmd.ProcessState.ExitCode(), err
}

// forward ignores errors, which mean that the command has ended.
func forward(s syscall.Signal, command *os.Process, group int) {
	if group != 0 {
		_ = syscall.Kill(-group, s)
	} else if s != syscall.SIGINT && s != syscall.SIGQUIT { // the terminal has sent those
		_ = command.Signal(s)
	}
}

// newGroup starts a process group whose leader kills it if this process dies
// before release. Agents end a command with SIGKILL, which cannot be passed on.
func newGroup() (id int, release func(), err error) {
	leader := exec.Command("/bin/sh", "-c", `trap '' HUP INT QUIT TERM USR1 USR2; read -r line || kill -s KILL 0`)
	leader.Env, leader.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return 0, nil, err
	}
	if err := leader.Start(); err != nil {
		return 0, nil, err
	}
	return leader.Process.Pid, func() {
		_, _ = io.WriteString(lifeline, "\n") // the leader may have been killed
		_ = leader.Wait()
	}, nil
}
