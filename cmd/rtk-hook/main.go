// Command rtk-hook is a hook for coding agents. It saves tokens by leaving progress
// lines out of a command's output, and by running some commands through rtk.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// These are the exit codes. The commands that agents call always exit 0.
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
		fmt.Fprintf(stderr, "rtk-hook %s: %s\nUsage: %s\n", cmd.name, text.Message(err), cmd.usage())
		return exitUsage
	}
	fmt.Fprintf(stderr, "rtk-hook %s: %s\n", cmd.name, text.Message(err))
	return exitFailed
}

// choose finds the subcommand and its arguments, even after leading flags. Otherwise a
// hook written as `rtk-hook --flag claude` would exit 2, and block the agent's commands.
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
