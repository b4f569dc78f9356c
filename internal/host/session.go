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
	"github.com/rtk-inject/rtk-inject/internal/text"
)

//go:embed remote.sh
var remoteScript string

// A session is a single sh process on the target, so that we log in only once. We
// send it one command line for each step of remote.sh. The step answers with lines
// of the form "MARK key value", where MARK is a random word. Any other output,
// such as a profile's greeting, is shown only if the step fails.
type session struct {
	mark   string
	stall  time.Duration
	in     io.Writer
	out    *bufio.Reader
	stderr tail // safe to read only after out has ended

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	cmd      *exec.Cmd
}

// facts are the keys and values that a step of remote.sh reported.
type facts map[string]string

// endedError means that the shell exited while we were waiting for its answer.
type endedError struct {
	code   int
	output string
}

func (e *endedError) Error() string { return cmp.Or(e.output, fmt.Sprintf("exit status %d", e.code)) }

// start runs sh, or an ssh that runs sh, and waits until the shell answers.
func start(ctx context.Context, loginTimeout, stall time.Duration, program string, args ...string) (*session, error) {
	s := &session{mark: "rtk-inject-" + rand.Text(), stall: loginTimeout}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.cmd = exec.CommandContext(s.ctx, program, args...)
	out, outWriter := io.Pipe()
	s.cmd.Stdout, s.cmd.Stderr = outWriter, &s.stderr
	in, err := s.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// To cancel, we first close its input, which makes the script remove its
	// temporary files. The process is killed if it has not ended after a delay.
	s.cmd.Cancel, s.cmd.WaitDelay = in.Close, 2*time.Second
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = s.cmd.Wait() // await reads the exit code
		outWriter.Close()
	}()
	s.in, s.out = in, bufio.NewReader(out)
	s.watchdog = time.AfterFunc(loginTimeout, func() {
		s.cancel(text.WithLines(fmt.Errorf("no answer for %s", stall), "if the target is only slow, raise --stall-timeout"))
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

// Write sends data to the target. Callers may ignore its error, because the next
// call of await fails too, with a better message.
func (s *session) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		s.watchdog.Reset(s.stall)
		var written int
		written, err = s.in.Write(p[n:min(len(p), n+32<<10)])
		n += written
	}
	return n, err
}

// begin starts a step of remote.sh, under a prefix such as sudo. If the step fails,
// the shell exits, since it would otherwise run the rest of an upload as commands.
func (s *session) begin(prefix string, step ...string) {
	fmt.Fprintf(s, `%s sh -c "$script" sh %s %s 2>&1 || { echo %[2]s failed $?; exit; }; echo %[2]s done`+"\n", prefix, s.mark, shell.Join(step...))
}

// call runs a step that needs no input.
func (s *session) call(prefix string, step ...string) (facts, error) {
	s.begin(prefix, step...)
	return s.await("done")
}

// await collects the reported facts until the one with the given key arrives.
func (s *session) await(finalKey string) (facts, error) {
	s.watchdog.Reset(s.stall)
	defer s.watchdog.Stop()
	found := facts{}
	var other tail
	for {
		line, _, err := s.out.ReadLine() // an overlong line comes in pieces
		if s.ctx.Err() != nil {
			return found, context.Cause(s.ctx) // cancelling closed the shell's input, so its answer cannot be trusted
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
		case finalKey:
			return found, nil
		case "failed":
			return found, errors.New(cmp.Or(other.String(), "exit status "+value))
		}
	}
}

// printable replaces control characters, which could disturb a terminal or a table.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, s)
}

// tail is a writer that keeps only the last 2 KiB.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	const limit = 2 << 10
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-limit):]
	return len(p), nil
}

// String returns the text on one line.
func (t *tail) String() string {
	return strings.Join(strings.FieldsFunc(string(t.data), func(r rune) bool { return r == '\n' || r == '\r' }), " ")
}
