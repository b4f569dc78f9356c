package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/internal/mirror"
)

// defaultJobs is high because each tag spends most of its time waiting for about ten
// requests in a row. Each destination limits its own uploads separately.
const defaultJobs = 32

type mirrorCommand struct {
	*app
	rule    ruleFlags
	rtk     rtkFlags
	network networkFlags

	config              string
	jobs                int
	shard               mirror.Shard
	dryRun, force, json bool
	neverPrune          bool   // set by --prune=false, which no config file can override
	piped               []byte // the list of images, if it came from standard input
	namesOnly           bool   // set when status reads the config, to skip the rtk and image options
}

func newMirror(a *app) *cobra.Command {
	c := &mirrorCommand{app: a}
	cmd := &cobra.Command{
		Use:   "mirror SRC_REPO DST_REPO | --images FILE DST_PREFIX | --config FILE",
		Short: "Keep a twin with rtk of every tag of a repository",
		Long: `Mirror gives each selected tag of SRC_REPO a twin, TAG-rtk<version>, in DST_REPO.
Run it again at any time, and it writes only what has changed.

DST_REPO may be SRC_REPO, or a layout, oci:DIR. SRC_REPO may also be a layout or
an archive. A PATTERN is a glob, or a regular expression between slashes.

With --images, ghcr.io/team/app:1 goes to DST_PREFIX/team/app:1-rtk<version>.
A second word on its line replaces team/app.

A tag that can never be patched is skipped. The exit code is 1 if a tag failed,
and 3 if a check refused a tag or --check found work to do.`,
		Example: `  # Every tag, beside its base
  rtk-inject mirror registry.example.com/team/app registry.example.com/team/app

  # The three newest slim Pythons, and their untouched bases
  rtk-inject mirror python registry.example.com/agents/python \
    --include '*-slim' --semver '>=3.10' --latest 3 --copy-base

  # A list of images, each under its own path and tag
  rtk-inject mirror --images images.txt registry.example.com/agents --same-tag

  # Move to a newer rtk, and delete the twins that have the old one
  rtk-inject mirror --config mirror.yaml --retire 0.49.0

  # Is anything out of date?
  rtk-inject mirror --config mirror.yaml --check`,
		RunE: func(cmd *cobra.Command, args []string) error {
			count := 2
			if c.config != "" {
				count = 0
			} else if c.rule.images != "" {
				count = 1
			}
			args, _ = c.rule.image.takeBaseName(c.args, args, count)
			if err := arguments(count, count)(cmd, args); err != nil {
				return usageError{err}
			}
			c.neverPrune = cmd.Flags().Changed("prune") && !c.rule.Prune
			return c.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.config, "config", "", "read the repositories and their options from the YAML `FILE`")
	c.rule.register(flags)
	flags.IntVarP(&c.jobs, "jobs", "j", defaultJobs, "work on `N` tags at a time")
	flags.Var(&c.shard, "shard", "do only part `I/N` of the work, where I counts from 0")
	flags.BoolVar(&c.dryRun, "dry-run", false, "print the plan with its exact digests, and write nothing")
	flags.BoolVar(&c.force, "force", false, "make each twin again, send any part that is missing, and replace an image that is not a twin")
	flags.BoolVar(&c.json, "json", false, "print one JSON object for each tag, in place of the table")
	c.rtk.register(flags)
	c.network.register(flags)
	c.network.src.register(flags, "src", "source")
	c.network.dst.register(flags, "dst", "destination")
	return cmd
}

func (c *mirrorCommand) run(ctx context.Context, args []string) error {
	if c.jobs < 1 {
		return usagef("--jobs must be 1 or more")
	}
	collectEarly(60) // more than add allows, because a long run makes far more garbage
	rules, err := c.parse(ctx, args)
	if err != nil {
		return err
	}
	client, err := c.network.client(ctx, c.app)
	if err != nil {
		return err
	}
	report := newMirrorReport(c, rules)
	err = mirror.Run(ctx, rules, mirror.Options{
		Client: client, RTK: c.rtk.options(c.app, client), Jobs: c.jobs, Shard: c.shard, DryRun: c.dryRun, Force: c.force,
		Selected: report.selected, Report: report.add, Verified: c.noteVerified,
		Warn: report.warn, Scanned: report.scanned,
	})
	if err != nil && report.isEmpty() {
		return err
	}
	return cmp.Or(err, report.finish())
}
