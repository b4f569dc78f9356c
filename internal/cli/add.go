package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

type addCommand struct {
	*app
	rtk     rtkFlags
	image   imageFlags
	network networkFlags

	opts                     container.AddOptions
	expectDigest, provenance string
	json                     bool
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
  ./PATH          a layout or an archive, recognised by its content
  -               an archive on standard input or output
  scratch         as SRC, an empty image

DST defaults to SRC with -rtk<version> after its tag. For an archive, it defaults
to a file beside it. A DST without a tag gets that tag too.

If SRC already has rtk from this command, that rtk is replaced. Its variables,
labels and extras are kept, unless a flag gives new ones of the same kind.`,
		Example: `  # Push registry.example.com/team/app:1.0-rtk0.50.0
  rtk-inject add registry.example.com/team/app:1.0

  # From Docker Hub into your own registry
  rtk-inject add python:3.12 registry.example.com/agents/python

  # Upgrade rtk, and keep the rest: this pushes app:1.0-rtk1.2.1
  rtk-inject add --rtk-version 1.2.1 registry.example.com/team/app:1.0-rtk0.50.0

  # A local image
  podman save localhost/my-image:1.0 | rtk-inject add - - | podman load

  # Print the digest, and write nothing
  rtk-inject add --dry-run registry.example.com/team/app:1.0`,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, isAmbiguous := c.image.takeBaseName(c.args, args, 2)
			if err := arguments(1, 2)(cmd, args); err != nil {
				return usageError{err}
			} else if slices.Contains(args, "") {
				return usagef("an argument is empty; name an image")
			}
			if isAmbiguous && len(args) == 2 {
				c.opts.Check = refuseToReplace(args[1])
			}
			c.opts.Provenance = cmd.Flags().Changed("provenance")
			if c.opts.Provenance {
				if err := checkProvenanceFile(c.provenance, args...); err != nil {
					return err
				}
			}
			return c.run(cmd.Context(), args[0], strings.Join(args[1:], ""))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	c.image.register(flags)
	c.image.registerVariant(flags)
	flags.StringSliceVar(&c.opts.Tags, "tag", nil, "also give the result the tag `TAG`; repeatable")
	flags.BoolVar(&c.opts.DryRun, "dry-run", false, "print the exact digest, and write nothing")
	flags.StringVar(&c.expectDigest, "expect-digest", "", "write only if the result has this `DIGEST`")
	flags.BoolVar(&c.opts.NoClobber, "no-clobber", false, "refuse to move a tag that names another image")
	flags.BoolVar(&c.opts.Force, "force", false, "make the twin anew; also replace an image at the default tag that is not a twin, overwrite a file that is not an image archive, and let a tag that is patched in place lose platforms")
	flags.BoolVar(&c.opts.Verify, "verify", false, "write only if the result passes the checks of verify --base")
	flags.StringVar(&c.provenance, "provenance", "", "write a SLSA v1 predicate to `FILE`, for cosign attest")
	onlyOnce(flags, "provenance")
	flags.BoolVar(&c.json, "json", false, "print one JSON object for each image")
	(*cacheRef)(&c.opts.CacheRef).register(flags)
	c.rtk.register(flags)
	c.network.register(flags)
	c.network.src.register(flags, "src", "source")
	c.network.dst.register(flags, "dst", "destination")
	return cmd
}

func (c *addCommand) run(ctx context.Context, src, dst string) (err error) {
	collectEarly(20)
	out, err := c.resultStream(cmp.Or(dst, src), c.opts.DryRun)
	if err != nil {
		return err
	}
	if c.expectDigest != "" {
		if c.opts.ExpectDigest, err = v1.NewHash(c.expectDigest); err != nil {
			return usagef("--expect-digest takes sha256: and 64 hex digits, not %q", c.expectDigest)
		}
	}
	if c.opts.Options, err = c.image.options(c.app); err != nil {
		return err
	}
	if c.opts.Store, err = c.network.options(ctx, c.app, src); err != nil {
		return err
	}
	c.opts.RTK, c.opts.CacheDir, c.opts.NoCache = c.rtk.Options, c.cacheDir, c.cacheDir == ""

	results, err := container.Add(ctx, src, dst, c.opts)
	if err == nil && c.opts.Provenance && !c.opts.DryRun {
		err = os.WriteFile(c.provenance, results[0].Provenance, 0o666)
	}
	return cmp.Or(err, c.print(out, results))
}

// resultStream returns where to print the name of the image that is written to dst.
// That is stdout, unless the image itself goes there.
func (a *app) resultStream(dst string, dryRun bool) (io.Writer, error) {
	if !isStdio(dst) {
		return a.stdout, nil
	} else if text.IsTerminal(a.stdout) && !dryRun {
		return nil, usagef("refusing to write an archive to a terminal; pipe it on, as into `podman load`, or name a file")
	}
	return a.console.out, nil
}

// checkProvenanceFile validates the file that --provenance names, before anything is pushed.
// It refuses a path that cannot be written, or that is the source or destination image.
func checkProvenanceFile(file string, images ...string) error {
	if info, err := os.Stat(file); err == nil && info.IsDir() || file == "" || file == store.Stdio {
		return usagef("--provenance takes the name of a file, not %q", file)
	}
	for _, image := range images {
		ref, _ := store.ParseRef(image)
		isNamedAlike := ref.Kind != store.Registry && filepath.Clean(ref.Location) == filepath.Clean(file)
		if isNamedAlike || ref.SameStore(store.Ref{Location: file}) {
			return usagef("%s holds images; give --provenance a file of its own", file)
		}
	}
	if _, err := os.Stat(filepath.Dir(file)); err != nil {
		return fmt.Errorf("write the provenance: %w", err)
	}
	return nil
}

// addResult is the JSON object that `add --json` prints for each image.
type addResult struct {
	Reference  string           `json:"reference"`
	Digest     string           `json:"digest"`
	Status     container.Status `json:"status"`
	Platforms  []string         `json:"platforms"`
	Tags       []string         `json:"tags"`
	BaseDigest string           `json:"baseDigest"`
	Warnings   []string         `json:"warnings,omitempty"`
}

func newAddResult(r container.Result) addResult {
	tags := []string{}
	for _, target := range r.Targets {
		if target.Name != "" {
			tags = append(tags, target.Name)
		}
	}
	return addResult{
		Reference: r.Reference, Digest: r.Image.Descriptor.Digest.String(), Status: r.Status,
		Platforms: platformNames(r.Platforms), Tags: tags, BaseDigest: r.Base.ID().String(), Warnings: warnings(r.Notices),
	}
}

func platformNames(platforms []v1.Platform) []string {
	names := []string{}
	for _, p := range platforms {
		names = append(names, cmp.Or(p.String(), "unknown"))
	}
	return names
}

func (c *addCommand) print(w io.Writer, results []container.Result) (err error) {
	c.console.flush()
	var scanned int64
	for _, result := range results {
		scanned += result.Scanned
		r := newAddResult(result)
		if c.opts.Verify {
			c.noteVerified(&result)
		}
		for _, warning := range r.Warnings {
			c.console.warn(warning)
		}
		if c.json {
			err = printJSON(w, r)
		} else {
			c.console.note("%s %s for %s", r.Status, r.Reference, text.List(r.Platforms))
			_, err = fmt.Fprintf(w, "%s@%s\n", text.Escape(r.Reference), r.Digest)
		}
		if err != nil {
			return err
		}
	}
	if c.opts.CacheRef == "" {
		c.console.suggestCacheRef(scanned)
	}
	return nil
}

func (a *app) noteVerified(twin *container.Result) {
	base := cmp.Or(twin.Base.Name, twin.Base.ID().String())
	a.console.note("verified the result for %s on %s", base, text.List(platformNames(twin.Platforms)))
}
