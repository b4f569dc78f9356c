package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/check"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

type verifyCommand struct {
	*app
	rtk     rtkFlags
	network networkFlags

	base                       string
	platforms, env, labels     []string
	json, runRTK, versionGiven bool
}

func newVerify(a *app) *cobra.Command {
	c := &verifyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "verify IMAGE",
		Short: "Check that every platform of an image has the right, runnable rtk",
		Long: `Verify reads each platform's files, and trusts no label. The rtk that PATH finds
first must have the expected digest, be executable by the image's USER, match
the platform and find its libraries, and telemetry must be off.

IMAGE is named as for add. Without --rtk-version, the version expected is the
one in the image's tag, as in 1.0-rtk1.2.1, or else the default.

Exit codes: 0 all is well, 3 a finding, 1 something could not be checked.`,
		Example: `  rtk-inject verify registry.example.com/team/app:1.0-rtk0.50.0

  # Also prove that it is its base plus rtk, and nothing else
  rtk-inject verify registry.example.com/team/app:1.0-rtk0.50.0 --base registry.example.com/team/app:1.0

  # A local image
  podman save localhost/my-image:1.0-rtk0.50.0 | rtk-inject verify -`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.versionGiven = cmd.Flags().Changed("rtk-version")
			if cmd.Flags().Changed("base") && c.base == "" {
				return usagef("--base is empty; name an image, or leave the flag out")
			}
			return c.run(cmd.Context(), args[0])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&c.base, "base", "", "also prove that the image is `REF` plus rtk, and nothing else")
	flags.StringArrayVar(&c.env, "env", nil, "with --base, expect the variable `KEY=VALUE` too; repeatable")
	flags.StringArrayVar(&c.labels, "label", nil, "with --base, expect the label `KEY=VALUE` too; repeatable")
	flags.BoolVar(&c.runRTK, "run", false, "also run rtk in the image, offline, as the run command does")
	flags.StringSliceVar(&c.platforms, "platform", nil, "check only `OS/ARCH[/VARIANT]`, which must be there; repeatable")
	flags.BoolVar(&c.json, "json", false, "print one JSON object for each image")
	c.rtk.register(flags)
	c.network.register(flags)
	c.network.registerSource(flags)
	return cmd
}

// verifyResult is a line of --json.
type verifyResult struct {
	Reference  string         `json:"reference"`
	Digest     string         `json:"digest"`
	OK         bool           `json:"ok"`
	Status     check.Status   `json:"status"`
	RTKVersion string         `json:"rtkVersion"`
	Platforms  []check.Report `json:"platforms"`
}

func (c *verifyCommand) run(ctx context.Context, arg string) error {
	opts, refs, err := c.parse(arg)
	if err != nil {
		return err
	}
	client, err := c.network.client(ctx, c.app)
	if err != nil {
		return err
	}
	var sources []*source
	for _, ref := range refs {
		src, err := openSource(ctx, c.app, client, ref)
		if err != nil {
			return err
		}
		defer src.Close()
		sources = append(sources, src)
	}
	if c.base != "" {
		base, err := sources[1].only(ctx, "--base")
		if err != nil {
			return fmt.Errorf("read the base: %w", err)
		}
		opts.Base = &base
	}

	if c.runRTK {
		var stop func()
		ctx, stop = outliveTerminal(ctx)
		defer stop()
	}
	var all []check.Report
	for _, selected := range sources[0].images {
		result, err := c.verify(ctx, client, sources[0].Ref(), selected, opts)
		if err != nil {
			return err
		}
		if err := c.print(result, len(all) == 0); err != nil {
			return err
		}
		for _, report := range result.Platforms {
			if len(sources[0].images) > 1 {
				report.Platform = cmp.Or(selected.name, selected.id) + ", " + report.Platform
			}
			all = append(all, report)
		}
	}
	return verdict(describeArgument(arg), all)
}

// parse returns IMAGE, and then any base.
func (c *verifyCommand) parse(arg string) (opts check.Options, refs []store.Ref, err error) {
	args := []string{arg}
	if c.base != "" {
		args = append(args, c.base)
	} else if len(c.env)+len(c.labels) > 0 {
		return opts, nil, usagef("--env and --label say how the image may differ from its base, so they need --base")
	}
	for _, arg := range args {
		ref, err := parseRef(arg)
		if err == nil {
			err = c.network.checkStdin(ref)
		}
		if err != nil {
			return opts, nil, err
		}
		refs = append(refs, ref)
	}
	if len(refs) > 1 && refs[0].Location == store.Stdio && refs[1].Location == store.Stdio {
		return opts, nil, usagef("standard input cannot hold both the image and its base; save one to a file")
	}
	opts = check.Options{Env: c.env, Run: c.runRTK}
	if err := checkVariables(c.env); err != nil {
		return opts, nil, err
	}
	if opts.Labels, err = parseLabels(c.labels); err != nil {
		return opts, nil, err
	}
	opts.Platforms, err = parsePlatforms(c.platforms)
	return opts, refs, err
}

func checkVariables(env []string) error {
	for _, entry := range env {
		if key, _, ok := strings.Cut(entry, "="); !ok || key == "" {
			return usagef("variable %q is not KEY=VALUE", entry)
		}
	}
	return nil
}

func (c *verifyCommand) verify(ctx context.Context, client *store.Client, in store.Ref, s selected, opts check.Options) (verifyResult, error) {
	image, err := s.resolve(ctx)
	if err != nil {
		return verifyResult{}, err
	}
	rtk := c.rtk.options(c.app, client)
	if _, tag := oci.SplitName(cmp.Or(image.Name, s.name)); !c.versionGiven {
		_, rtk.Version = container.SplitTag(tag) // a claim, which the audit then tests
	}
	if opts.RTK, err = verify.Open(rtk); err != nil && !c.versionGiven && rtk.Version != "" {
		return verifyResult{}, fmt.Errorf("%w\nthe image's tag names rtk %s; if it has another, pass --rtk-version", err, rtk.Version)
	} else if err != nil {
		return verifyResult{}, err
	}
	result := verifyResult{Reference: reference(in, s.name), Digest: image.ID().String(), RTKVersion: opts.RTK.Version()}
	if result.Platforms, err = check.Audit(ctx, image, opts); err != nil {
		return result, fmt.Errorf("verify %s: %w", describeArgument(result.Reference), err)
	}
	result.Status = check.Verdict(result.Platforms)
	result.OK = result.Status == check.OK
	return result, nil
}

func (c *verifyCommand) print(result verifyResult, first bool) error {
	c.console.flush()
	if c.json {
		return printJSON(c.stdout, result)
	}
	var out strings.Builder
	if !first {
		out.WriteString("\n")
	}
	fmt.Fprintf(&out, "%s@%s\n", oneLine(result.Reference), result.Digest)
	table := newTable(&out)
	fmt.Fprintln(table, "PLATFORM\tCHECK\tRESULT\tDETAIL")
	for _, report := range result.Platforms {
		for _, check := range report.Checks {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", oneLine(report.Platform), check.Name, check.Status, oneLine(check.Detail))
		}
	}
	_ = table.Flush() // to memory
	_, err := io.WriteString(c.stdout, out.String())
	return err
}

// oneLine keeps text out of an image from forging rows or steering the terminal.
func oneLine(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

func describeArgument(arg string) string {
	if arg == store.Stdio {
		return "the image on standard input"
	}
	return arg
}

// verdict returns nil if all is well, and else an error that lists what is not.
func verdict(subject string, reports []check.Report) error {
	status := check.Verdict(reports)
	if status == check.OK {
		return nil
	}
	var lines strings.Builder
	for _, report := range reports {
		for _, check := range report.Checks {
			if check.Status == status {
				fmt.Fprintf(&lines, "\n  %s: %s", oneLine(report.Platform), oneLine(check.Detail))
			}
		}
	}
	if status == check.Unchecked {
		return errors.New(subject + " could not be fully checked" + lines.String())
	}
	return exitError{exitRefused, errors.New(subject + " failed verification" + lines.String())}
}

// only returns the one image that an argument must stand for.
func (s *source) only(ctx context.Context, argument string) (store.Image, error) {
	var image store.Image
	for i, selected := range s.images {
		next, err := selected.resolve(ctx)
		if err != nil {
			return image, err
		} else if i > 0 && next.ID() != image.ID() {
			return image, usagef("%s needs one image, and %s has several; name one of: %s", argument, s.Ref(), s.choices())
		}
		image = next
	}
	return image, nil
}

// verifyTwin returns the check behind `add --verify`.
func (a *app) verifyTwin(rtk *verify.Release, opts container.Options) func(context.Context, *container.Result) error {
	return func(ctx context.Context, twin *container.Result) error {
		reports, err := check.Audit(ctx, twin.Image, check.Options{
			RTK: rtk, Base: &twin.Base, Env: opts.Env, Labels: opts.Labels,
			Platforms: twin.Platforms, // not those that were kept without rtk
		})
		subject := "the result for " + cmp.Or(twin.Base.Name, twin.Base.ID().String())
		if err != nil {
			return fmt.Errorf("verify %s: %w", subject, err)
		} else if err := verdict("nothing was written: "+subject, reports); err != nil {
			return err
		}
		a.console.note("verified %s on %s", subject, listNames(platformNames(twin.Platforms)))
		return nil
	}
}
