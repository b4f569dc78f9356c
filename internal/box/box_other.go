//go:build !linux

package box

import (
	"context"
	"fmt"
	"runtime"
)

var errNotLinux = fmt.Errorf("%w: bubblewrap needs Linux, and this is %s; use a Linux machine, or `docker run --rm --network none`", ErrUnavailable, runtime.GOOS)

// Box exists only on Linux.
type Box struct{}

// New returns ErrUnavailable.
func New(context.Context, Spec) (*Box, error) { return nil, errNotLinux }

// Run returns ErrUnavailable.
func (*Box) Run(context.Context, Command) (int, error) { return 0, errNotLinux }

// Close does nothing.
func (*Box) Close() error { return nil }
