package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

type addCommand struct {
	*app
	rtk     rtkFlags
	image   imageFlags
	network networkFlags

	tags                            []string
	expectDigest                    string
	dryRun, noClobber, verify, json bool
	doubtful                        bool // see takeBaseName
}

func newAdd(a *app) *cobra.Command {
	c := &addCommand{app: a}
	cmd := &cobra.Command{
		Use:   "add SRC [DST]",
		Short: "Add rtk to an image",
		Long: `Add writes SRC plus one layer with rtk, and prints REFERENCE@DIGEST.

SRC and DST are named as skopeo names them:
  [docker://]REGISTRY/REPO[:TAG][@DIGEST]
  oci:DIR[:TAG]   oci-archive:FILE[:TAG]   docker-archive:FILE[:NAME]
  ./PATH          a layout or an archive, told by its content
  -               an archive on standard input or output

DST defaults to SRC with -rtk<version> after its tag; for an archive, to a file
beside it. A DST without a tag gets that tag too.`,
		Example: `  # Push registry.example.com/team/app:1.0-rtk0.50.0
  rtk-inject add registry.example.com/team/app:1.0

  # From Docker Hub into your own registry
  rtk-inject add python:3.12 registry.example.com/agents/python

  # A local image
  podman save localhost/my-image:1.0 | rtk-inject add - - | podman load

  # Print the digest, and write nothing
  rtk-inject add --dry-run registry.example.com/team/app:1.0`,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, c.doubtful = c.takeBaseName(args)
			if err := arguments(1, 2)(cmd, args); err != nil {
				return usageError{err}
			}
			return c.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	c.image.register(flags)
	flags.StringSliceVar(&c.tags, "tag", nil, "also give the result the tag `TAG`; repeatable")
	flags.BoolVar(&c.dryRun, "dry-run", false, "print the exact digest, and write nothing")
	flags.StringVar(&c.expectDigest, "expect-digest", "", "write only if the result has this `DIGEST`")
	flags.BoolVar(&c.noClobber, "no-clobber", false, "refuse to move a tag that names another image")
	flags.BoolVar(&c.verify, "verify", false, "write only if the result passes the checks of verify --base")
	flags.BoolVar(&c.json, "json", false, "print one JSON object for each image")
	c.rtk.register(flags)
	c.network.register(flags)
	c.network.registerSource(flags)
	c.network.registerDestination(flags)
	return cmd
}

func (c *addCommand) run(ctx context.Context, args []string) error {
	job, refs, err := c.parse(args)
	if err != nil {
		return err
	}
	client, err := c.network.client(ctx, c.app)
	if err != nil {
		return err
	}
	rtk, err := c.rtk.open(c.app, client)
	if err != nil {
		return err
	}
	injector, err := c.image.injector(c.app, rtk)
	if err != nil {
		return err
	}
	if c.verify {
		opts, _ := c.image.options(c.app) // the injector has taken them
		job.Check = c.verifyTwin(rtk, opts)
	}
	src, err := openSource(ctx, c.app, client, refs[0])
	if err != nil {
		return err
	}
	defer src.Close()

	explicit, dstRef := len(refs) > 1, refs[len(refs)-1]
	if !explicit {
		if dstRef, err = defaultDestination(src.Ref(), rtk.Version()); err != nil {
			return err
		}
	}
	dst, err := client.Destination(ctx, dstRef, src.Ref().Kind)
	if err != nil {
		return err
	}
	defer dst.Close()
	assignments, err := assignNames(src, dst.Ref(), dstRef.Name, explicit, c.tags, rtk.Version())
	if err != nil {
		return err
	} else if len(assignments) > 1 && c.expectDigest != "" {
		return usagef("--expect-digest needs one image, and SRC has several; name one of: %s", src.choices())
	}

	if c.doubtful && dstRef.Name != "" {
		refuseToReplace(&job, dstRef.String())
	}
	job.To = store.NewWriter(dst)
	var results []addResult
	for _, a := range assignments {
		result, err := c.add(ctx, injector, job, a)
		if err != nil && len(assignments) > 1 {
			return fmt.Errorf("%w\nthis stops all %d images; name them one at a time, or use `rtk-inject mirror`, which skips what it cannot patch", err, len(assignments))
		} else if err != nil {
			return err
		}
		results = append(results, result)
	}
	if err := dst.Commit(ctx); err != nil {
		return err
	}
	if dstRef.Location == store.Stdio {
		return c.print(c.console.out, results)
	}
	return c.print(c.stdout, results)
}

// parse refuses what it can before any work is done.
func (c *addCommand) parse(args []string) (job container.Job, refs []store.Ref, err error) {
	for _, arg := range args {
		ref, err := parseRef(arg)
		if err != nil {
			return job, nil, err
		}
		refs = append(refs, ref)
	}
	if len(refs) > 1 && refs[1].Digest != (v1.Hash{}) {
		return job, nil, usagef("DST cannot have a digest; to insist on one, pass --expect-digest")
	}
	if refs[len(refs)-1].Location == store.Stdio && isTerminal(c.stdout) && !c.dryRun {
		return job, nil, usagef("refusing to write an archive to a terminal; pipe it on, as into `podman load`, or name a file")
	}
	for _, tag := range c.tags {
		if !oci.ValidTag(tag) {
			return job, nil, usagef("--tag takes a tag alone, such as latest-rtk, and %q is none", tag)
		}
	}
	job = container.Job{DryRun: c.dryRun, NoClobber: c.noClobber}
	if c.expectDigest != "" {
		if job.ExpectDigest, err = v1.NewHash(c.expectDigest); err != nil {
			return job, nil, usagef("--expect-digest takes sha256: and 64 hex digits, not %q", c.expectDigest)
		}
	}
	return job, refs, c.network.checkStdin(refs[0])
}

// addResult is a line of --json.
type addResult struct {
	Reference  string           `json:"reference"`
	Digest     string           `json:"digest"`
	Status     container.Status `json:"status"`
	Platforms  []string         `json:"platforms"`
	Tags       []string         `json:"tags"`
	BaseDigest string           `json:"baseDigest"`
	Warnings   []string         `json:"warnings,omitempty"`
}

func (c *addCommand) add(ctx context.Context, injector *container.Injector, job container.Job, a assignment) (addResult, error) {
	job.Base, job.Names = a.resolve, a.twins
	if job.To.Ref().Kind == store.DockerArchive {
		base, err := a.resolve(ctx)
		if err != nil {
			return addResult{}, err
		}
		job.Base = func(context.Context) (store.Image, error) { return base, nil }
		for i, name := range job.Names {
			job.Names[i] = qualify(name, base.Name)
		}
		if repository, _ := oci.SplitName(job.Names[0]); repository == "" {
			c.console.warn("the image has no repository, so it will not load under a usable name; give one as docker-archive:FILE:REPOSITORY:TAG")
		}
	}
	result, err := injector.Add(ctx, job)
	if err != nil {
		return addResult{}, err
	}
	for _, warning := range result.Warnings {
		c.console.warn(warning)
	}
	name := job.Names[0]
	return addResult{
		Reference: reference(job.To.Ref(), name), Digest: result.Image.Descriptor.Digest.String(),
		Status: result.Status, Platforms: platformNames(result.Platforms), Tags: slices.DeleteFunc(job.Names, func(name string) bool { return name == "" }),
		BaseDigest: result.Base.ID().String(), Warnings: result.Warnings,
	}, nil
}

func platformNames(platforms []v1.Platform) []string {
	names := []string{}
	for _, p := range platforms {
		names = append(names, cmp.Or(p.String(), "unknown"))
	}
	return names
}

func (c *addCommand) print(w io.Writer, results []addResult) (err error) {
	c.console.flush()
	for _, r := range results {
		if c.json {
			err = printJSON(w, r)
		} else {
			c.console.note("%s %s for %s", r.Status, r.Reference, listNames(r.Platforms))
			_, err = fmt.Fprintf(w, "%s@%s\n", r.Reference, r.Digest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
