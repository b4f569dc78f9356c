package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/box"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// The exit codes that a shell gives for a missing command, and for a killed one.
const (
	exitNotStarted = 127
	exitKilled     = 128 + 9
)

type runCommand struct {
	*app
	network networkFlags

	copy, platform string
	env            []string
	limits         box.Limits
}

func newRun(a *app) *cobra.Command {
	c := &runCommand{app: a, limits: box.DefaultLimits}
	cmd := &cobra.Command{
		Use:   "run IMAGE -- CMD...",
		Short: "Run a command in an image, in an offline, disposable sandbox",
		Long: `Run unpacks IMAGE and runs CMD in it through bubblewrap, with no daemon and no
root. CMD has no network and no capabilities, and sees none of the host's files or
variables. The image's ENTRYPOINT is not used. The files are removed afterwards.

Run exits with CMD's exit code. It exits 127 if CMD could not be started, 137 if a
limit killed it, and 125 if run itself failed.`,
		Example: `  rtk-inject run registry.example.com/team/app:1.0-rtk0.50.0 -- rtk --version

  # On a copy of this folder
  rtk-inject run --copy . oci:images:1.0-rtk0.50.0 -- bash -lc 'rtk git status'`,
		Annotations: map[string]string{ownFailureCode: "125"},
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("run takes one image, then -- and a command: rtk-inject run IMAGE -- CMD")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if c.timeout > 0 && !cmd.Flags().Changed("time-limit") {
				c.limits.Time = 0 // --timeout takes the place of the default limit
			}
			if cmd.Flags().Changed("copy") {
				if info, err := os.Stat(c.copy); err != nil || !info.IsDir() {
					return usagef("--copy takes a folder, and %q is not one", c.copy)
				}
			}
			return c.run(cmd.Context(), args[0], args[1:])
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; if that flag belongs to the command, put -- before the command", err)
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.copy, "copy", "", "start in "+box.Workspace+", with a copy of `DIR`")
	flags.StringArrayVar(&c.env, "env", nil, "also set the variable `KEY=VALUE`; repeatable")
	flags.StringVar(&c.platform, "platform", "", "take `OS/ARCH[/VARIANT]` from an index (default: this machine's)")
	flags.DurationVar(&c.limits.Time, "time-limit", c.limits.Time, "kill the command after this long; 0 for no limit")
	flags.Var((*byteSize)(&c.limits.Memory), "memory", "let the command and its children use `SIZE` of memory; 0 for no limit")
	flags.IntVar(&c.limits.Processes, "pids-limit", c.limits.Processes, "allow `N` processes and threads; 0 for no limit")
	c.network.register(flags)
	c.network.src.register(flags, "src", "source")
	return cmd
}

func (c *runCommand) run(ctx context.Context, arg string, args []string) error {
	if c.limits.Time < 0 || c.limits.Memory < 0 || c.limits.Processes < 0 {
		return usagef("a limit cannot be negative; 0 means no limit")
	}
	ref, err := store.ParseRef(arg)
	if err = cmp.Or(err, oci.CheckVariables(c.env)); err != nil {
		return usageError{err}
	}
	platforms, err := parsePlatforms(strings.Fields(c.platform))
	if err != nil {
		return err
	}
	client, err := c.network.client(ctx, c.app, arg)
	if err != nil {
		return err
	}
	src, err := client.Select(ctx, ref)
	if err != nil {
		return err
	}
	defer src.Close()
	image, err := pickImage(ctx, src, platforms)
	if err != nil {
		return err
	}

	ctx, stop := outliveTerminal(ctx)
	defer stop()
	image.Copy = c.copy
	b, err := box.New(ctx, image)
	if err != nil {
		return err
	}
	defer func() {
		if err := b.Close(); err != nil {
			c.console.warn(err.Error())
		}
	}()
	c.console.flush()
	command := box.Command{Args: args, Env: c.env, Stdin: c.stdin, Stdout: c.stdout, Stderr: c.console.out, Limits: c.limits}
	if ref.Location == store.Stdio {
		command.Stdin = nil // standard input held the image
	}
	return exitAs(b.Run(ctx, command))
}

// pickImage returns the image to run. From an index, it takes the wanted platform or this machine's.
func pickImage(ctx context.Context, src *store.Selection, platforms []v1.Platform) (box.Spec, error) {
	top, err := src.One(ctx)
	if err != nil {
		return box.Spec{}, err
	}
	reader := oci.TreeReader{Manifest: top.Source.Manifest, Config: oci.ConfigReader(top.Source.Blob), AllowAbsent: top.Kind != store.Registry}
	image, err := reader.Runnable(ctx, top.Descriptor, platforms...)
	if err != nil {
		return box.Spec{}, fmt.Errorf("%s: %w", src.Ref(), err)
	}
	return box.Spec{Platform: image.Platform, Layers: image.Manifest.Layers, Config: image.Config, Open: top.Source.Blob}, nil
}

// outliveTerminal keeps SIGHUP and SIGPIPE from killing this process before it has deleted the
// sandbox's files. SIGHUP cancels the returned context instead. The returned function restores
// the signals.
func outliveTerminal(ctx context.Context) (context.Context, func()) {
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	stop := func() {}
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, SIGHUP is ignored and must stay so
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	return ctx, func() { stop(); signal.Stop(brokenPipe) }
}

// exitAs converts the result of the sandboxed command into an error that carries the exit code
// of `rtk-inject run`. It returns nil if the command succeeded.
func exitAs(code int, err error) error {
	switch {
	case errors.Is(err, box.ErrNotStarted):
		return exitError{exitNotStarted, fmt.Errorf("%w; it must be a program in the image, so pass a script as: sh -c '...'", err)}
	case errors.Is(err, box.ErrTimeLimit):
		return exitError{exitKilled, fmt.Errorf("%w; raise --time-limit", err)}
	case errors.Is(err, box.ErrMemoryLimit):
		return exitError{exitKilled, fmt.Errorf("%w; raise --memory", err)}
	case err == nil && code != 0:
		return exitError{code: code}
	}
	return err
}
