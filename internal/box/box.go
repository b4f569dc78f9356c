// Package box runs commands in a sandbox, called a box, that is made from an image and has no
// network and no privileges.
//
// Call [New] to unpack an image into a temporary folder, and then [Box.Run] for each
// command. Bubblewrap runs the command in new namespaces, with that folder as its
// root. docs/reference/rtk-inject.md says how each limit is enforced, and what it does not cover.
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
	// ErrUnknownUser means that the image's USER is missing from its /etc/passwd or /etc/group.
	ErrUnknownUser = errors.New("the image cannot start")
	// ErrNotStarted means that the command is missing or cannot be executed.
	ErrNotStarted = errors.New("could not be started")
	// ErrTimeLimit means that the command was killed for running too long.
	ErrTimeLimit = errors.New("killed at the time limit")
	// ErrMemoryLimit means that the command was killed for using too much memory.
	ErrMemoryLimit = errors.New("killed at the memory limit")
)

// Workspace is the folder in a box that holds Spec.Copy and Spec.Files.
const Workspace = "/workspace"

// Spec describes the image and the files that go into a box.
type Spec struct {
	Platform v1.Platform
	Layers   []v1.Descriptor
	Open     oci.Opener
	Config   *oci.Config

	// Copy is a folder of the host to copy, and Files maps the names of further files
	// to their content. If either is set, commands start in Workspace, which holds
	// only those.
	Copy  string
	Files map[string]string
}

// Limits apply to a command and to every process that it starts. Zero means no limit.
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
	Env  []string // each as KEY=VALUE; they override the image's variables
	// Stdin may be nil.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Limits         Limits
}
