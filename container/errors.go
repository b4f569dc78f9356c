package container

import (
	"cmp"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/layer"
)

var (
	// ErrNotImage means that the base is an artifact, or of an obsolete format.
	ErrNotImage = oci.ErrNotImage
	// ErrUnsupported means that rtk, or a tool among the extras, cannot run on a
	// platform that must have it.
	ErrUnsupported = errors.New("cannot add rtk")
	// ErrUnexpectedDigest means that the twin's digest differs from Job.ExpectDigest.
	ErrUnexpectedDigest = errors.New("unexpected digest")
	// ErrExists means that Job.NoClobber kept a name from being moved.
	ErrExists = errors.New("already exists")
	// ErrNotTwin means that [Add] did not overwrite the default destination name, because
	// the image there is not a twin of the same variant. AddOptions.Force overwrites it.
	ErrNotTwin = errors.New("is kept")
	// ErrLosesPlatform means that [Add] refused to patch an index in place, because the
	// options would drop one of its platforms. AddOptions.Force allows that.
	ErrLosesPlatform = errors.New("would no longer pull on")
	// ErrDamaged means that the destination has the twin, but lacks a part of it.
	// With Job.Force, the missing parts are sent again.
	ErrDamaged = errors.New("the twin that the destination has cannot be read in full")
	// ErrInvalid means that the arguments or options of a call are wrong.
	ErrInvalid = errors.New("invalid argument")

	// ErrDigestInDestination is the ErrInvalid for a destination with a digest.
	ErrDigestInDestination = invalidf("DST cannot have a digest")
	// ErrNoBaseName means that Options.RecordBaseName is set without a BaseName, for
	// a base that has no repository and tag of its own.
	ErrNoBaseName = errors.New("the base has no full name to record")
	// ErrNotScanned means that an executable needs libraries, and that Options.NoScan
	// forbids looking for them in the base.
	ErrNotScanned = errors.New("no layer was read to look for its libraries")
	// ErrVersionInTag means that Check took a version of rtk from the image's
	// tag, and cannot use it.
	ErrVersionInTag = errors.New("the image's tag names rtk")

	errNoRepository = errors.New("the image has no repository, so it will not load under a usable name; " +
		"give one as docker-archive:FILE:REPOSITORY:TAG")
)

// invalidError matches ErrInvalid, without adding that error's text to its own.
type invalidError struct{ error }

func invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

func (e invalidError) Unwrap() []error { return []error{e.error, ErrInvalid} }

// PlatformError says why a platform gets no rtk. It is among a Result's Notices if
// the platform was dropped or kept, and is wrapped in an ErrUnsupported otherwise.
type PlatformError struct {
	Platform v1.Platform
	Outcome  Policy // what became of the platform
	Cause    error
	// StaticVersion, if not empty, is a version of rtk that would run there.
	StaticVersion string
}

func (e *PlatformError) Error() string {
	format := map[Policy]string{Drop: "dropped %s: %v", Keep: "kept %s without rtk: %v", Fail: "to %s: %v"}[e.Outcome]
	return fmt.Sprintf(format, cmp.Or(e.Platform.String(), "an image"), e.Cause)
}

func (e *PlatformError) Unwrap() error { return e.Cause }

// unsupportedError is the ErrUnsupported for one platform. If an extra tool is at
// fault, it names that tool in place of rtk.
type unsupportedError struct{ cause *PlatformError }

func (e unsupportedError) Error() string {
	if tool, ok := errors.AsType[*layer.ToolError](e.cause); ok {
		return fmt.Sprintf("cannot add %s %v", tool.Name, e.cause)
	}
	return fmt.Sprintf("%v %v", ErrUnsupported, e.cause)
}

func (e unsupportedError) Unwrap() []error { return []error{ErrUnsupported, e.cause} }
