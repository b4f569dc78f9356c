package host

import "errors"

// Failures that the caller can mend by asking in another way.
var (
	ErrTargetPath  = errors.New("it has a path")
	ErrNoPrompt    = errors.New("check the user, and load the key with ssh-add")
	ErrStalled     = errors.New("no answer")
	ErrNoHome      = errors.New("the account has no HOME")
	ErrSudo        = errors.New("cannot use sudo")
	ErrNotWritable = errors.New("is not writable")
	// ErrChanged means that the rtk on a target is not the one that was installed.
	ErrChanged = errors.New("has changed since it was installed")
)

// A BuildError means that the release has no build that runs on a target.
type BuildError struct {
	error
	Static string // a version that has a static build for it, or ""
}

func (e *BuildError) Unwrap() error { return e.error }

// A NoHistoryError means that a folder holds no install to undo.
type NoHistoryError struct {
	Dir       string
	Elsewhere string // one of the usual folders that holds one, or ""
	Writable  bool   // of Elsewhere
}

func (e *NoHistoryError) Error() string { return "nothing to undo in " + e.Dir }
