package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	exitFailed  = 1
	exitUsage   = 2
	exitRefused = 3 // a check said no
)

// ownFailureCode is a command annotation. A command that passes another
// program's exit code on gives here the one code for its own failures.
const ownFailureCode = "own-failure-code"

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitError sets the exit code. If err is nil, nothing is printed.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

// report prints err, and returns the exit code for it.
func (a *app) report(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		if exit.err != nil {
			a.console.fail(withHints(exit.err))
		}
		return exit.code
	}

	code := exitFailed
	err = withHints(err)
	_, isUsage := errors.AsType[usageError](err)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx) // whatever broke, broke because of this
	case isUsage || errors.Is(err, verify.ErrOptions):
		code, err = exitUsage, fmt.Errorf("%w\nsee `%s --help`", err, cmd.CommandPath())
	case errors.Is(err, verify.ErrChecksum), errors.Is(err, container.ErrUnexpectedDigest), errors.Is(err, container.ErrExists):
		code = exitRefused
	}
	a.console.fail(err)
	if own, err := strconv.Atoi(cmd.Annotations[ownFailureCode]); err == nil {
		return own
	}
	return code
}

// arguments is cobra.RangeArgs with a message that shows the usage.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("an argument is missing: %s", cmd.UseLine())
		} else if len(args) > most {
			return fmt.Errorf("%q is one argument too many: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
