package rootfs

import (
	"errors"
	"strings"
)

var (
	// ErrMissing means that an image has nothing at a path.
	ErrMissing = errors.New("not in the image")
	// ErrBadPath means that a path cannot be used: it leads through a file or round
	// a loop of links, or a file would replace a folder there.
	ErrBadPath = errors.New("unusable path")
	// ErrNotCached means that a look-up needs a scan that is not cached, and the Base was given
	// no way to download the layer.
	ErrNotCached = errors.New("a layer has no cached scan")
	// ErrCannotRun means that something in an image keeps a program from running.
	ErrCannotRun = errors.New("rtk cannot run")
)

// LeadsNowhere reports whether err says that an image has nothing at a path, as
// opposed to saying that the image could not be read.
func LeadsNowhere(err error) bool { return errors.Is(err, ErrMissing) || errors.Is(err, ErrBadPath) }

// ToolError wraps an error that concerns an executable other than rtk. Its message names that
// executable in place of rtk.
type ToolError struct {
	Name string
	Err  error
}

func (e *ToolError) Error() string {
	return strings.Replace(e.Err.Error(), ErrCannotRun.Error(), e.Name+" cannot run", 1)
}

func (e *ToolError) Unwrap() error { return e.Err }
