package box

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Run runs a command and returns its exit code, which is 128+N if signal N ended it.
// Nothing that the command started outlives the call.
func (b *Box) Run(ctx context.Context, c Command) (code int, err error) {
	// With --die-with-parent, bubblewrap is killed when the thread that started it
	// exits, so that thread must stay ours.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	running, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	cmd := b.bwrap.command(running, b.arguments(c)...)
	p := &pipes{guest: b.folder.guest}
	defer p.close()
	status, gate := p.connect(cmd, c)
	if p.err != nil {
		return 0, p.err
	} else if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("start bubblewrap: %w", err)
	}
	p.closeTheirs()
	if c.Limits.Time > 0 {
		defer time.AfterFunc(c.Limits.Time, func() { kill(fmt.Errorf("%w of %s", ErrTimeLimit, c.Limits.Time)) }).Stop()
	}

	code, err = supervise(running, cmd, status, gate, c.Limits, func() {
		kill(fmt.Errorf("%w of %s", ErrMemoryLimit, units.BytesSize(float64(c.Limits.Memory))))
	})
	if relayErr := p.drain(ctx); err == nil {
		return code, relayErr
	}
	return 0, fmt.Errorf("%s: %w", c.Args[0], err)
}

// arguments returns bubblewrap's command line.
func (b *Box) arguments(c Command) []string {
	args := slices.Concat([]string{"--bind", b.folder.root(), "/"}, b.bwrap.isolation(c.Limits), []string{
		"--uid", strconv.Itoa(b.uid), "--gid", strconv.Itoa(b.gid), "--chdir", b.workDir,
		"--json-status-fd", "3", "--block-fd", "4",
	})
	// Variables are passed as options. In bubblewrap's own environment, an image's
	// LD_PRELOAD would run code on the host.
	for _, entry := range slices.Concat(b.env, c.Env) {
		if key, value, ok := strings.Cut(entry, "="); ok && key != "" {
			args = append(args, "--setenv", key, value)
		}
	}
	return slices.Concat(args, []string{"--"}, c.Args)
}

// supervise sets the limits of a bubblewrap that has been started, lets it run the
// command, and returns the exit code. See pipes.connect for status and gate.
func supervise(ctx context.Context, cmd *exec.Cmd, status, gate *os.File, limits Limits, overMemory func()) (int, error) {
	var report struct {
		PID  int  `json:"child-pid"`
		Code *int `json:"exit-code"` // sent only if the command was executed
	}
	defer context.AfterFunc(ctx, func() { _ = status.SetReadDeadline(time.Now()) })()
	reports := json.NewDecoder(status)
	if err := reports.Decode(&report); err != nil || report.PID <= 0 {
		waitErr := cmd.Wait()
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return 0, fmt.Errorf("bubblewrap could not create the sandbox: %w", errors.Join(waitErr, err))
	}

	process, _ := os.FindProcess(report.PID) // it cannot fail on Linux
	first := initProcess{process}
	err := first.limit(limits, cmd.SysProcAttr.Credential)
	if err == nil {
		_, err = io.WriteString(gate, "\n")
	}
	if err == nil {
		watching, stop := context.WithCancel(ctx)
		go watchMemory(watching, first.Pid, limits.Memory, overMemory)
		for report.Code == nil && reports.Decode(&report) == nil {
			continue
		}
		stop()
	}
	first.killAndWait()
	waitErr := cmd.Wait()

	switch {
	case report.Code != nil:
		return *report.Code, nil
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case err != nil:
		return 0, fmt.Errorf("set the box's limits: %w", err)
	case cmd.ProcessState.ExitCode() == 1: // bubblewrap has printed the reason
		return 0, ErrNotStarted
	}
	return 0, fmt.Errorf("bubblewrap ended early: %w", waitErr)
}
