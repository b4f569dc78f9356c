package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/host"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
	"github.com/rtk-inject/rtk-inject/internal/serve"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	exitFailed  = 1
	exitUsage   = 2
	exitRefused = 3 // a verification or a safety check has failed
)

// ownFailureCode is the key of a cobra annotation, for a command such as run that exits with
// another program's exit code. Its value is the exit code for all of the command's own
// failures.
const ownFailureCode = "own-failure-code"

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitError is an error that makes the process exit with a given code. If its err is nil, no
// message is printed.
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

	code := exitCode(err)
	err = withHints(err)
	switch {
	case ctx.Err() != nil:
		code, err = exitFailed, context.Cause(ctx) // the interrupt or timeout is the real cause of the error
	case code == exitUsage:
		err = text.WithLines(err, "see `"+cmd.CommandPath()+" --help`")
	}
	a.console.fail(err)
	if own, err := strconv.Atoi(cmd.Annotations[ownFailureCode]); err == nil {
		return own
	}
	return code
}

// exitCode returns the exit code for an error: 2 for wrong usage, 3 if a check has failed, and
// 1 for anything else.
func exitCode(err error) int {
	isAny := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	_, isUsage := errors.AsType[usageError](err)
	_, isServeConfig := errors.AsType[serve.ConfigError](err)
	check, isCheck := errors.AsType[*container.CheckError](err)
	switch {
	case isUsage, isServeConfig, isAny(verify.ErrOptions, container.ErrInvalid, store.ErrAmbiguous):
		return exitUsage
	case isCheck && check.Failed, isAny(verify.ErrChecksum, container.ErrUnexpectedDigest, container.ErrExists, container.ErrNotTwin, container.ErrLosesPlatform),
		isAny(store.ErrConflict, mirror.ErrNotOurs, mirror.ErrEdited, host.ErrChanged, host.ErrNotRTK):
		return exitRefused
	}
	return exitFailed
}

// arguments returns a check of the number of positional arguments. It is like cobra.RangeArgs,
// but its error shows the command's usage line.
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
