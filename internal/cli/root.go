package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/internal/cache"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/version"
)

// app holds the standard streams and the global flags, which every command uses.
type app struct {
	args    []string // the command line, before flags are parsed
	stdin   io.Reader
	stdout  io.Writer
	console *console // stderr

	cacheDir     string
	cacheMaxSize byteSize
	timeout      time.Duration
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "rtk-inject",
		Short: "Put a verified rtk where an agent's commands run",
		Long: `rtk-inject adds a SHA-256-verified rtk to container images and SSH hosts.
It needs no Docker daemon, no root and no Dockerfile.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 a check failed.`,
		Example: `  rtk-inject add registry.example.com/team/app:1.0
  podman save localhost/my-image:1.0 | rtk-inject add - - | podman load`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("rtk-inject {{.Version}}\n")
	root.SetUsageFunc(printUsage)

	a.cacheMaxSize = cache.DefaultMaxSize
	flags := root.PersistentFlags()
	flags.StringVar(&a.cacheDir, "cache-dir", "", "keep rtk, scans and manifests in `DIR` (default: rtk-inject in the user's cache folder)")
	flags.Var(&a.cacheMaxSize, "cache-max-size", "drop the least recently used cache entries beyond `SIZE`")
	flags.DurationVar(&a.timeout, "timeout", 0, "give up after this long in all, such as 10m (default: no limit)")
	flags.BoolVarP(&a.console.quiet, "quiet", "q", false, "show only the result and errors")
	flags.BoolVarP(&a.console.verbose, "verbose", "v", false, "show each request")
	withVariables(flags, "cache-dir", "cache-max-size", "timeout")

	for _, command := range []func(*app) *cobra.Command{newAdd, newVerify, newRemove, newRun, newMirror, newStatus, newServe, newHost, newRTK, newCache, newVersion} {
		root.AddCommand(command(a))
	}
	root.InitDefaultCompletionCmd()
	requireSubcommands(root)
	return root
}

// printUsage prints cobra's usage text with two corrections. It removes the [=true|false] that
// pflag puts after each boolean flag, and shows the optional value of --base-name as [=NAME].
// Both replacements are padded, so the columns stay aligned.
func printUsage(cmd *cobra.Command) error {
	const values = "[=true|false]"
	var usage strings.Builder
	out := cmd.OutOrStderr()
	cmd.SetOut(&usage)
	err := new(cobra.Command).UsageFunc()(cmd)
	cmd.SetOut(out)
	tidy := strings.NewReplacer(values, strings.Repeat(" ", len(values)), ` NAME[="`+sourceName+`"]`, "[=NAME]      ")
	fmt.Fprint(out, tidy.Replace(usage.String()))
	return err
}

// requireSubcommands makes a missing or unknown subcommand a usage error. By default, cobra
// would print the help and exit with success.
func requireSubcommands(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		requireSubcommands(sub)
	}
	if !cmd.HasSubCommands() {
		return
	}
	cmd.Args, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
	cmd.Flags().SetInterspersed(false) // so that a misspelt command is reported, and not the flags that follow it
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return text.WithLines(usagef("a command is needed"), strings.Split("\n"+cmd.UsageString(), "\n")...)
		} else if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return usagef("unknown command %q; did you mean %q?", args[0], similar[0])
		}
		return usagef("unknown command %q", args[0])
	}
}

// Execute runs a command line and returns its exit code.
func Execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{args: args, stdin: stdin, stdout: stdout, console: &console{out: stderr}}
	root := newRoot(a)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	var began time.Time // stays zero if cobra refuses the command line
	cancel := func() {}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := readVariables(cmd.Flags()); err != nil {
			return err
		}
		if !cmd.Flags().Changed("cache-dir") {
			a.cacheDir = cache.Default()
		}
		if a.timeout > 0 {
			ctx, cancel = context.WithTimeoutCause(ctx, a.timeout, fmt.Errorf("timed out after %s; raise --timeout", a.timeout))
		}
		cmd.SetContext(ctx)
		began = time.Now()
		return nil
	}
	cmd, err := root.ExecuteC()
	defer cancel()
	a.console.flush()
	if err != nil && began.IsZero() {
		err = usageError{err}
	} else if ctx.Err() == nil {
		cache.Dir(a.cacheDir).Trim(int64(a.cacheMaxSize), began)
	}
	return a.report(ctx, cmd, err)
}

func newVersion(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(a.stdout, "rtk-inject", version.String())
			return err
		},
	}
}
