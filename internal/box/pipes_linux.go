package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// pipes carry the standard streams between us and a box. Only a terminal is handed to the
// command directly. Given a file of the host, the command could reopen it through
// /proc/self/fd and overwrite it.
type pipes struct {
	guest        *syscall.Credential
	ours, theirs []*os.File // our ends of the pipes, and the box's
	outputs      errgroup.Group
	err          error // from making a pipe
}

// connect sets the standard streams of bubblewrap's process, and returns our ends of two more
// pipes. Bubblewrap writes its JSON reports to the status pipe, and starts the command only
// once we write to the gate pipe.
func (p *pipes) connect(cmd *exec.Cmd, c Command) (status, gate *os.File) {
	status, theirStatus := p.fromBox()
	theirGate, gate := p.toBox()
	cmd.ExtraFiles = []*os.File{theirStatus, theirGate}

	if cmd.Stdin = c.Stdin; c.Stdin != nil && !text.IsTerminal(c.Stdin) {
		r, w := p.toBox()
		cmd.Stdin = r
		go func() {
			_, _ = io.Copy(w, c.Stdin) // the command need not read it all
			w.Close()
		}()
	}
	cmd.Stdout = p.output(c.Stdout)
	if cmd.Stderr = cmd.Stdout; !sameFile(c.Stdout, c.Stderr) { // sharing one pipe keeps the two streams in order
		cmd.Stderr = p.output(c.Stderr)
	}
	return status, gate
}

// output returns the stream to give the command as stdout or stderr, and starts copying from
// it to the given writer. A terminal is returned as it is.
func (p *pipes) output(to io.Writer) io.Writer {
	if text.IsTerminal(to) {
		return to
	}
	r, w := p.fromBox()
	p.outputs.Go(func() error {
		defer r.Close() // if our own reader has gone, the command then gets SIGPIPE
		if _, err := io.Copy(to, r); err != nil && !errors.Is(err, syscall.EPIPE) {
			return fmt.Errorf("write the command's output: %w", err)
		}
		return nil
	})
	return w
}

func (p *pipes) fromBox() (ours, theirs *os.File) {
	r, w := p.pipe()
	p.ours, p.theirs = append(p.ours, r), append(p.theirs, w)
	return r, w
}

func (p *pipes) toBox() (theirs, ours *os.File) {
	r, w := p.pipe()
	p.ours, p.theirs = append(p.ours, w), append(p.theirs, r)
	return r, w
}

func (p *pipes) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	if err == nil && p.guest != nil {
		err = r.Chown(int(p.guest.Uid), int(p.guest.Gid)) // otherwise the command could not reopen it, as in `>/dev/stderr`
	}
	p.err = errors.Join(p.err, err)
	return r, w
}

// drain waits until all output has been passed on.
func (p *pipes) drain(ctx context.Context) error { return flight.Await(ctx, p.outputs.Wait) }

func (p *pipes) closeTheirs() {
	for _, f := range p.theirs {
		f.Close()
	}
}

func (p *pipes) close() {
	p.closeTheirs()
	for _, f := range p.ours {
		f.Close()
	}
}

func sameFile(a, b io.Writer) bool {
	stat := func(w io.Writer) os.FileInfo {
		f, _ := w.(*os.File)
		info, _ := f.Stat() // nil for a nil file
		return info
	}
	return os.SameFile(stat(a), stat(b))
}
