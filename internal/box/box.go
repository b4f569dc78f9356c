// Package box runs commands in an image, offline and without privileges.
//
// The image is unpacked into a temporary folder, and bubblewrap makes that the
// root of new namespaces. docs/run.md says what each limit is worth.
package box

import (
	"errors"
	"io"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

var (
	// ErrUnavailable means that this machine cannot run the image.
	ErrUnavailable = errors.New("cannot run the image here")
	// ErrUnknownUser means that the image does not define its own USER.
	ErrUnknownUser = errors.New("the image cannot start")
	// ErrNotStarted means that the command is missing or cannot be executed.
	ErrNotStarted = errors.New("could not be started")
	// ErrTimeLimit means that the command was killed for running too long.
	ErrTimeLimit = errors.New("killed at the time limit")
	// ErrMemoryLimit means that the command was killed for using too much memory.
	ErrMemoryLimit = errors.New("killed at the memory limit")
)

// Workspace is where a box has the files that it was given.
const Workspace = "/workspace"

// Spec is what a box holds.
type Spec struct {
	Platform v1.Platform
	Layers   []v1.Descriptor
	Open     oci.Opener
	Config   *oci.Config

	// Copy is a folder of the host, and Files are texts by name. With either,
	// commands start in a Workspace that holds them and nothing else.
	Copy  string
	Files map[string]string
}

// Limits bound a command and all that it starts. Zero means no limit.
type Limits struct {
	Time      time.Duration
	Memory    int64 // bytes
	Processes int   // threads count too
}

// DefaultLimits suit a quick build or test.
var DefaultLimits = Limits{Time: 2 * time.Minute, Memory: 1 << 30, Processes: 256}

// Command is a program to run, found on the image's PATH.
type Command struct {
	Args []string
	Env  []string // KEY=VALUE, on top of the image's
	// Stdin may be nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Limits         Limits
}
