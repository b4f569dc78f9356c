// Command rtk-hook is the hook through which coding agents have their
// shell commands rewritten by rtk, where that changes no answer.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// The exit codes of every command but the hooks, which always exit 0.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitFinding = 3
)

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		printOverview(stderr)
		return exitUsage
	}
	cmd, args, found := choose(args)
	if !found {
		fmt.Fprintf(stderr, "rtk-hook: unknown command %q; `rtk-hook help` lists them\n", args[0])
		return exitUsage
	}
	inv := &invocation{command: cmd, stdin: stdin, stdout: stdout, stderr: stderr}
	if cmd.isHook {
		inv.serveHook(args)
		return 0
	}
	err := inv.run(args)
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "rtk-hook %s: %v\nUsage: %s\n", cmd.name, err, cmd.usage())
		return exitUsage
	}
	fmt.Fprintf(stderr, "rtk-hook %s: %v\n", cmd.name, err)
	return exitFailed
}

// choose finds the command and its arguments. It looks past leading flags, so
// that a bad one before a hook's name does not turn into exit 2.
func choose(args []string) (command, []string, bool) {
	name := cmp.Or(map[string]string{"-h": "help", "--help": "help", "--version": "version"}[args[0]], args[0])
	if cmd, found := lookup(name); found {
		return cmd, args[1:], true
	}
	for i, arg := range args {
		if cmd, found := lookup(arg); found && strings.HasPrefix(name, "-") {
			return cmd, slices.Delete(slices.Clone(args), i, i+1), true
		}
	}
	return command{}, args, false
}
