package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// A Dialer opens sessions on targets. It never changes how ssh checks host keys.
type Dialer struct {
	// ConfigFile replaces the user's SSH config, if set.
	ConfigFile string
	// ConnectTimeout bounds the wait for each address.
	ConnectTimeout time.Duration
	// StallTimeout is how long a target may stay silent while we wait for it.
	StallTimeout time.Duration
	// Prompt lets ssh ask at the terminal: for a password, or about a new key.
	Prompt bool
	// Log receives each ssh command line, at the debug level.
	Log *slog.Logger
	// Progress, if set, wraps the body of each upload in order to show its progress.
	Progress func(label string, size int64, body io.ReadCloser) io.ReadCloser
}

// A Host is an open session on a target. It is not for concurrent use, and
// after an error it is good only for Close.
type Host struct {
	Target Target
	// Address is the target's address that let us in. Skipped has the error of
	// each address that was tried before it.
	Address string
	Skipped []error

	*session
	progress func(string, int64, io.ReadCloser) io.ReadCloser
}

// Dial opens a session at the first of the target's addresses that lets us in.
// The session lasts until Close, or until ctx ends.
func (d Dialer) Dial(ctx context.Context, t Target) (*Host, error) {
	if err := t.validate(); err != nil {
		return nil, err
	}
	h := &Host{Target: t, progress: d.Progress}
	var err error
	if h.local() {
		if h.session, err = start(ctx, d.StallTimeout, d.StallTimeout, "sh"); err != nil {
			return nil, fmt.Errorf("cannot start sh: %w; targets must run Linux", err)
		}
		return h, nil
	}
	if _, err := exec.LookPath("ssh"); err != nil {
		return nil, errors.New("ssh is not on PATH; install the OpenSSH client")
	}
	loginTimeout := d.ConnectTimeout + d.StallTimeout
	if d.Prompt {
		loginTimeout = math.MaxInt64 // the user may be typing a password
	}
	for _, h.Address = range t.Hosts {
		args := d.arguments(t, h.Address)
		d.Log.DebugContext(ctx, "ssh "+strings.Join(args, " "))
		if h.session, err = start(ctx, loginTimeout, d.StallTimeout, "ssh", args...); err == nil {
			return h, nil
		} else if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		h.Skipped = append(h.Skipped, d.explain(h.Address, err))
	}
	err = h.Skipped[0]
	for _, later := range h.Skipped[1:] {
		err = text.WithLines(err, strings.Split(text.Message(later), "\n")...)
	}
	return nil, err
}

func (h *Host) local() bool { return len(h.Target.Hosts) == 0 }

// arguments returns the command line of ssh. The remote command is the single
// word "sh", which means the same to every login shell, fish and tcsh included.
// The script itself is sent on standard input.
func (d Dialer) arguments(t Target, host string) []string {
	args := []string{
		"-T", "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes",
		"-o", fmt.Sprintf("ConnectTimeout=%.0f", math.Ceil(d.ConnectTimeout.Seconds())),
	}
	if !d.Prompt {
		args = append(args, "-o", "BatchMode=yes")
	}
	for _, option := range [][2]string{{"-F", d.ConfigFile}, {"-l", t.User}, {"-i", t.Key}} {
		if option[1] != "" {
			args = append(args, option[:]...)
		}
	}
	if t.Port != 0 {
		args = append(args, "-p", strconv.Itoa(t.Port))
	}
	return append(args, "--", host, "sh")
}

// explain adds advice to the error of a failed login. ssh exits with 255 for all
// of its own failures, so they can be told apart only by their messages.
func (d Dialer) explain(host string, err error) error {
	ended, ok := errors.AsType[*endedError](err)
	if !ok {
		return fmt.Errorf("cannot log in to %s: %w", host, err)
	}
	const sshFailed = 255
	if ended.code != sshFailed {
		return text.WithLines(fmt.Errorf("logged in to %s, but cannot start sh there: %w", host, err),
			"targets must run Linux, and the account needs a shell")
	}
	err = fmt.Errorf("cannot log in to %s: %s", host, cmp.Or(ended.output, "ssh gave no reason"))
	switch {
	case strings.Contains(ended.output, "Host key verification failed"):
		return text.WithLines(err, "compare the host's key with one that you trust, and put it in known_hosts")
	case strings.Contains(ended.output, "Permission denied") && !d.Prompt:
		return text.WithLines(err, "check the user, and load the key with ssh-add",
			"to be asked for a password, use a terminal and --jobs 1")
	case strings.Contains(ended.output, "Permission denied"):
		return text.WithLines(err, "check the user and the key")
	}
	return text.WithLines(err, "check the address, and that you can log in with ssh itself")
}
