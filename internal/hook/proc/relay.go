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

// lingerLimit is how long Relay waits for more output after a signal has ended the
// command. A child of the command may hold the output open for ever.
const lingerLimit = 2 * time.Second

// Relay runs a command with this process's environment, and forwards signals to it. It
// copies the command's stdout and stderr to out until both close. It returns the exit
// status as a shell would report it, which is 128 plus the number of a fatal signal.
func Relay(argv []string, stdin io.Reader, out io.Writer) (status int, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer r.Close()
	defer w.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, w, w

	// The command gets its own process group, so that a signal reaches every stage of a
	// pipeline. If the input is a terminal it stays in our group, because only the
	// foreground group may read from one.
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
		_ = cmd.Wait() // The exit status is read from ProcessState below.
		close(done)
	}(exited)
	go func() {
		_, err := io.Copy(out, r)
		r.Close() // If writing to out failed, the command now gets a broken pipe.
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
			_ = r.SetReadDeadline(time.Now().Add(lingerLimit)) // The pipe may be closed already.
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

// forward sends a signal to the command's process group, or to the command itself if it
// has no group of its own. An error only means that the command has ended.
func forward(s syscall.Signal, command *os.Process, group int) {
	if group != 0 {
		_ = syscall.Kill(-group, s)
	} else if s != syscall.SIGINT && s != syscall.SIGQUIT { // The terminal sends these two to the command itself.
		_ = command.Signal(s)
	}
}

// newGroup creates a process group that is killed if this process dies before calling
// release. Agents stop a command with SIGKILL, which we cannot forward, so a small shell
// leads the group and watches a pipe from us.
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
		_, _ = io.WriteString(lifeline, "\n") // The leader may have been killed already.
		_ = leader.Wait()
	}, nil
}
