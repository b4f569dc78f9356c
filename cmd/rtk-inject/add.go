package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
	"github.com/rtk-inject/rtk-inject/verify"
)

type addCommand struct {
	*app
	rtk     rtkFlags
	image   imageFlags
	network networkFlags

	tags                            []string
	expectDigest                    string
	dryRun, noClobber, verify, json bool

	options     container.Options
	doubtfulDST string // see takeBaseName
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
			args, c.doubtfulDST = c.takeBaseName(args)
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
	if os.Getenv("GOGC") == "" {
		// The heap is mostly rtk itself, and by default garbage may match that.
		debug.SetGCPercent(20)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	job, refs, err := c.parse(args)
	if err != nil {
		return err
	}
	client, err := c.network.client(ctx, c.app)
	if err != nil {
		return err
	}
	src, err := openSource(ctx, c.app, client, refs[0])
	if err != nil {
		return err
	}
	defer src.Close()

	explicit, dstRef := len(refs) > 1, refs[len(refs)-1]
	if !explicit {
		if dstRef, err = defaultDestination(src.Ref(), c.rtk.Version); err != nil {
			return err
		}
	}
	dst, err := client.Destination(ctx, dstRef, src.Ref().Kind)
	if err != nil {
		return err
	}
	defer dst.Close()
	assignments, err := assignNames(src, dst.Ref(), dstRef.Name, explicit, c.tags, c.rtk.Version)
	if err != nil {
		return err
	} else if len(assignments) > 1 && c.expectDigest != "" {
		return usagef("--expect-digest needs one image, and SRC has several; name one of: %s", src.choices())
	}
	job.To = store.NewWriter(dst)
	jobs := make([]container.Job, len(assignments))
	for i, a := range assignments {
		if jobs[i], err = c.assign(ctx, job, a); err != nil {
			return err
		}
	}

	results, err := c.addAll(ctx, client, jobs)
	if err != nil {
		return err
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
	if c.rtk.Version, err = verify.ParseVersion(c.rtk.Version); err != nil {
		return job, nil, err
	}
	if c.options, err = c.image.options(c.app); err != nil {
		return job, nil, err
	}
	job = container.Job{DryRun: c.dryRun, NoClobber: c.noClobber}
	if c.expectDigest != "" {
		if job.ExpectDigest, err = v1.NewHash(c.expectDigest); err != nil {
			return job, nil, usagef("--expect-digest takes sha256: and 64 hex digits, not %q", c.expectDigest)
		}
	}
	return job, refs, c.network.checkStdin(refs[0])
}

// assign completes a job for one image.
func (c *addCommand) assign(ctx context.Context, job container.Job, a assignment) (container.Job, error) {
	job.Base, job.Names = a.resolve, a.twins
	if job.To.Ref().Kind != store.DockerArchive {
		return job, nil
	}
	base, err := a.resolve(ctx)
	if err != nil {
		return job, err
	}
	job.Base = func(context.Context) (store.Image, error) { return base, nil }
	for i, name := range job.Names {
		job.Names[i] = qualify(name, base.Name)
	}
	if repository, _ := oci.SplitName(job.Names[0]); repository == "" {
		c.console.warn("the image has no repository, so it will not load under a usable name; give one as docker-archive:FILE:REPOSITORY:TAG")
	}
	return job, nil
}

func (c *addCommand) addAll(ctx context.Context, client *store.Client, jobs []container.Job) ([]addResult, error) {
	jobs[0].Start(ctx) // hashing --rtk-file takes about as long as a request
	rtk, err := c.rtk.open(c.app, client)
	if err != nil {
		return nil, err
	}
	injector, err := container.New(rtk, c.options)
	if err != nil {
		return nil, err
	}
	var results []addResult
	for _, job := range jobs {
		if c.verify {
			job.Check = c.verifyTwin(rtk, c.options)
		}
		if c.doubtfulDST != "" {
			refuseToReplace(&job, c.doubtfulDST)
		}
		result, err := injector.Add(ctx, job)
		if err != nil && len(jobs) > 1 {
			return nil, fmt.Errorf("%w\nthis stops all %d images; name them one at a time, or use `rtk-inject mirror`, which skips what it cannot patch", err, len(jobs))
		} else if err != nil {
			return nil, err
		}
		for _, warning := range result.Warnings {
			c.console.warn(warning)
		}
		results = append(results, newAddResult(job, result))
	}
	return results, nil
}
