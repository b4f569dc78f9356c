package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

type verifyCommand struct {
	*app
	rtk     rtkFlags
	network networkFlags

	opts              container.CheckOptions
	platforms, labels []string
	json              bool
}

func newVerify(a *app) *cobra.Command {
	c := &verifyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "verify IMAGE",
		Short: "Check that every platform of an image has the right, runnable rtk",
		Long: `Verify reads the files of each platform, and trusts no label. The first rtk on
PATH must have the expected digest, be executable by the image's USER, match the
platform and find its libraries. Telemetry must be off. To check the extras too,
repeat the --hook, --tools, --copy and --sbom flags that add was given.

IMAGE is written in the same way as for add. Without --rtk-version, the expected
version is the one in the image's tag, as in 1.0-rtk1.2.1, or else the default.

The exit code is 0 if every check passed, 3 if one failed, and 1 if one could
not be made.`,
		Example: `  rtk-inject verify registry.example.com/team/app:1.0-rtk0.50.0

  # Also prove that it is its base plus rtk, and nothing else
  rtk-inject verify registry.example.com/team/app:1.0-rtk0.50.0 --base registry.example.com/team/app:1.0

  # A local image
  podman save localhost/my-image:1.0-rtk0.50.0 | rtk-inject verify -`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.opts.RTK, c.opts.CacheDir, c.opts.NoCache = c.rtk.Options, c.cacheDir, c.cacheDir == ""
			if !cmd.Flags().Changed("rtk-version") {
				c.opts.RTK.Version = "" // the expected version is then taken from the image's tag
			}
			if cmd.Flags().Changed("base") && c.opts.Base == "" {
				return usagef("--base is empty; name an image, or leave the flag out")
			}
			return c.run(cmd.Context(), args[0])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.opts.Base, "base", "", "also prove that the image is `REF` plus rtk, and nothing else")
	flags.StringArrayVar(&c.opts.Env, "env", nil, "with --base, expect the variable `KEY=VALUE` too; repeatable")
	flags.StringArrayVar(&c.labels, "label", nil, "with --base, expect the label `KEY=VALUE` too; repeatable")
	flags.StringVar(&c.opts.Variant, "variant", "", "expect a twin that was made with the variant `NAME`")
	flags.BoolVar(&c.opts.Run, "run", false, "also run rtk inside the image, in a sandbox without a network")
	flags.StringSliceVar(&c.platforms, "platform", nil, "check only `OS/ARCH[/VARIANT]`, and fail if the image lacks it; repeatable")
	flags.BoolVar(&c.json, "json", false, "print one JSON object for each image")
	registerExtras(flags, &c.opts.Extras, "also expect")
	c.rtk.register(flags)
	c.network.register(flags)
	c.network.src.register(flags, "src", "source")
	return cmd
}

func (c *verifyCommand) run(ctx context.Context, image string) (err error) {
	if c.opts.Base == "" && len(c.opts.Env)+len(c.labels) > 0 {
		return usagef("--env and --label say how the image may differ from its base, so they need --base")
	}
	if c.opts.Labels, err = parseLabels(c.labels); err != nil {
		return err
	}
	if c.opts.Platforms, err = parsePlatforms(c.platforms); err != nil {
		return err
	}
	if c.opts.Store, err = c.network.options(ctx, c.app, image, c.opts.Base); err != nil {
		return err
	}
	if c.opts.Run {
		var stop func()
		ctx, stop = outliveTerminal(ctx)
		defer stop()
	}

	reports, err := container.Check(ctx, image, c.opts)
	if verdict, ok := errors.AsType[*container.CheckError](err); ok && !c.json {
		err = verdict // the table lists the findings, so the message need not repeat them
	}
	for i, report := range reports {
		err = cmp.Or(c.print(report, i == 0), err)
	}
	return err
}

// print writes one image's report, as a table or as JSON, with a hint after each finding.
func (c *verifyCommand) print(result container.Report, first bool) error {
	for _, report := range result.Platforms {
		for i, check := range report.Checks {
			if check.Cause != nil {
				report.Checks[i].Detail = warnings([]error{check.Cause})[0]
			}
		}
	}
	c.console.flush()
	if c.json {
		return printJSON(c.stdout, result)
	}
	var out strings.Builder
	if !first {
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "%s@%s\n", text.Escape(result.Reference), result.Digest)
	table := newTable(&out)
	fmt.Fprintln(table, "PLATFORM\tCHECK\tRESULT\tDETAIL")
	for _, report := range result.Platforms {
		for _, check := range report.Checks {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.Escape(report.Platform), check.Name, check.Status, text.Escape(check.Detail))
		}
	}
	_ = table.Flush() // it writes to memory, which cannot fail
	_, err := io.WriteString(c.stdout, out.String())
	return err
}
