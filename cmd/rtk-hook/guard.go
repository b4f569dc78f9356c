package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"

	"github.com/rtk-inject/rtk-inject/internal/hook/output"
	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/hook/settings"
)

// The exit codes with which a shell reports a command that it cannot start.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// An exitStatus is an error that sets the exit code and prints nothing.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// runGuard runs a command under the output limiter, and exits as that command did.
func runGuard(inv *invocation) error {
	argv := inv.operands
	switch {
	case len(argv) == 0 || argv[0] == "":
		return usagef("name the command to run")
	case len(argv) == 1:
		bash, _ := proc.Bash(os.Getenv("PATH"))
		argv = []string{cmp.Or(bash, "/bin/sh"), "-c", "--", argv[0]}
	}
	s, _ := settings.Load(os.Getenv, nil) // a broken setting must not stop the command
	program, _ := self()
	stream := &output.Stream{Out: inv.stdout, Store: output.Open(os.Getenv, s), Program: cmp.Or(program, "rtk-hook")}

	status, err := proc.Relay(argv, inv.stdin, stream)
	if err = cmp.Or(err, stream.Close()); err == nil {
		return exitStatus(status)
	}
	fmt.Fprintf(inv.stderr, "rtk-hook guard: %v\n", err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitStatus(exitNotFound)
	}
	return exitStatus(cmp.Or(status, exitCannotRun))
}
