package host

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"
	"unicode"

	"github.com/rtk-inject/rtk-inject/internal/shell"
)

//go:embed remote.sh
var remoteScript string

// A session is one sh on the target, so one login serves every step. It is sent
// a line for each step of remote.sh, which answers in lines of "MARK key value".
// Other output, such as a profile's greeting, matters only if the step fails.
type session struct {
	mark   string
	stall  time.Duration
	in     io.Writer
	out    *bufio.Reader
	stderr tail // read only once out has ended

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	cmd      *exec.Cmd
}

// facts are the answers of a step.
type facts map[string]string

// endedError means that the shell went away while an answer was due.
type endedError struct {
	code   int
	output string
}

func (e *endedError) Error() string { return cmp.Or(e.output, fmt.Sprintf("exit status %d", e.code)) }

// start runs a program that leads to a sh, and waits until that answers.
func start(ctx context.Context, patience, stall time.Duration, program string, args ...string) (*session, error) {
	s := &session{mark: "rtk-inject-" + rand.Text(), stall: patience}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.cmd = exec.CommandContext(s.ctx, program, args...)
	out, outWriter := io.Pipe()
	s.cmd.Stdout, s.cmd.Stderr = outWriter, &s.stderr
	in, err := s.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// At the end of its input the script cleans up. It is killed only after that.
	s.cmd.Cancel, s.cmd.WaitDelay = in.Close, 2*time.Second
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = s.cmd.Wait() // await reads the exit code
		outWriter.Close()
	}()
	s.in, s.out = in, bufio.NewReader(out)
	s.watchdog = time.AfterFunc(patience, func() {
		s.cancel(fmt.Errorf("%w for %s", ErrStalled, stall))
	})

	fmt.Fprintf(s, "script=%s; echo %s hello\n", shell.Quote(remoteScript), s.mark)
	if _, err := s.await("hello"); err != nil {
		s.Close()
		return nil, err
	}
	s.stall = stall
	return s, nil
}

// Close ends the session, and waits for its process.
func (s *session) Close() {
	s.watchdog.Stop()
	s.cancel(errors.New("the session is closed"))
	_, _ = io.Copy(io.Discard, s.out)
}

// Write sends to the target. Callers may ignore its error: the next await fails
// too, and knows why.
func (s *session) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		s.watchdog.Reset(s.stall)
		var written int
		written, err = s.in.Write(p[n:min(len(p), n+32<<10)])
		n += written
	}
	return n, err
}

// begin starts a step, with prefix (such as sudo) before its sh. The shell exits
// if the step fails, or it would take the rest of an upload for commands.
func (s *session) begin(prefix string, step ...string) {
	fmt.Fprintf(s, `%s sh -c "$script" sh %s %s 2>&1 || { echo %[2]s failed $?; exit; }; echo %[2]s done`+"\n", prefix, s.mark, shell.Join(step...))
}

// call runs a step that needs no input.
func (s *session) call(prefix string, step ...string) (facts, error) {
	s.begin(prefix, step...)
	return s.await("done")
}

// await gathers facts up to and including the one named last.
func (s *session) await(last string) (facts, error) {
	s.watchdog.Reset(s.stall)
	defer s.watchdog.Stop()
	found := facts{}
	var other tail
	for {
		line, _, err := s.out.ReadLine() // an overlong line comes in pieces
		if s.ctx.Err() != nil {
			return found, context.Cause(s.ctx) // an answer may be to input that was cut short
		} else if err != nil {
			return found, &endedError{s.cmd.ProcessState.ExitCode(), strings.TrimSpace(other.String() + " " + s.stderr.String())}
		}
		before, answer, marked := strings.Cut(string(line), s.mark+" ")
		fmt.Fprintln(&other, before)
		if !marked {
			continue
		}
		key, value, _ := strings.Cut(printable(answer), " ")
		found[key] = value
		switch key {
		case last:
			return found, nil
		case "failed":
			return found, errors.New(cmp.Or(other.String(), "exit status "+value))
		}
	}
}

// printable keeps a target's answers from steering a terminal or a table.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, s)
}

// tail keeps the end of what is written to it.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	const limit = 2 << 10
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-limit):]
	return len(p), nil
}

// String joins the lines.
func (t *tail) String() string {
	return strings.Join(strings.FieldsFunc(string(t.data), func(r rune) bool { return r == '\n' || r == '\r' }), " ")
}
