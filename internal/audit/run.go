package audit

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/box"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/shell"
	"github.com/rtk-inject/rtk-inject/verify"
)

const sampleText = "rtk has read this line"

// trial is a command to run in the image, with the exit codes and the line of
// output that are expected of it.
type trial struct {
	args  []string
	codes []int
	line  string
	// prefix means that the line of output need only start with the expected text. It is set
	// for the version of a custom build, which may be anything.
	prefix bool
}

func (t trial) String() string { return shell.Join(t.args...) }

func trials(version string) []trial {
	versionTrial := trial{args: []string{"rtk", "--version"}, codes: []int{0}, line: "rtk " + version}
	if !slices.ContainsFunc(verify.Pins(), func(p verify.Pin) bool { return p.Version == version }) {
		versionTrial.line, versionTrial.prefix = "rtk ", true
	}
	return []trial{
		versionTrial,
		{args: []string{"rtk", "rewrite", "cat a.txt"}, codes: []int{0, 3}, line: "rtk read a.txt"}, // exit code 3 is a rewrite that the user must approve
		{args: []string{"rtk", "read", "a.txt"}, codes: []int{0}, line: sampleText},
	}
}

// checkRun runs rtk directly, and then from a login shell as agents do, because
// the shell's profile may set another PATH.
func (e *exam) checkRun(ctx context.Context) (err error) {
	if e.Status == Failed {
		e.add("run", Unchecked, "not run, because of the findings above")
		return nil
	}
	spec := e.image.Spec
	spec.Files = map[string]string{"a.txt": sampleText + "\n"}
	b, err := box.New(ctx, spec)
	switch {
	case errors.Is(err, box.ErrUnavailable):
		if e.image.Platform.Architecture != runtime.GOARCH && runtime.GOOS == "linux" {
			err = fmt.Errorf("%w, or %w", err, ErrOtherMachine)
		}
		e.add("run", Unchecked, "%w", err)
		return nil
	case errors.Is(err, box.ErrUnknownUser):
		e.add("run", Failed, "%v", err)
		return nil
	case err != nil:
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()

	if err := e.tryAll(ctx, b, "run", ""); err != nil {
		return err
	}
	for _, shell := range []string{"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/bin/sh"} {
		if _, _, err := e.process.Files.Stat(ctx, shell); err == nil {
			return e.tryAll(ctx, b, "login", shell)
		} else if !rootfs.LeadsNowhere(err) {
			return err
		}
	}
	e.Checks = append(e.Checks, Check{Name: "login", Status: Absent, Detail: "the image has no shell"})
	return nil
}

// tryAll runs the trials, in a login shell if one is given, and adds one check for them all.
func (e *exam) tryAll(ctx context.Context, b *box.Box, check, shell string) error {
	where := "with no shell"
	if shell != "" {
		where = "in " + shell + " -l"
	}
	for _, t := range trials(e.opts.RTK.Version()) {
		var stdout, stderr cappedOutput
		command := box.Command{Args: t.args, Stdout: &stdout, Stderr: &stderr, Limits: box.DefaultLimits}
		if shell != "" {
			command.Args = []string{shell, "-lc", "echo; " + t.String()} // the echo puts rtk's output on a new line, whatever the profile printed
		}
		code, err := b.Run(ctx, command)
		outcome := fmt.Sprintf("exit %d", code)
		if errors.Is(err, box.ErrNotStarted) || errors.Is(err, box.ErrTimeLimit) || errors.Is(err, box.ErrMemoryLimit) {
			outcome = err.Error()
		} else if err != nil {
			return err
		} else if t.accepts(code, string(stdout)) {
			continue
		}
		e.add(check, Failed, "`%s` %s gave %s and %.300q; want %q", t, where, outcome, strings.TrimSpace(string(stdout)+string(stderr)), t.line)
		return nil
	}
	e.add(check, OK, "rtk --version, rewrite and read work %s", where)
	return nil
}

func (t trial) accepts(code int, output string) bool {
	return slices.Contains(t.codes, code) && slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool {
		return line == t.line || t.prefix && strings.HasPrefix(line, t.line)
	})
}

// cappedOutput is a writer that keeps the first 64 KiB, and drops the rest.
type cappedOutput []byte

func (h *cappedOutput) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 64<<10-len(*h))]...)
	return len(p), nil
}
