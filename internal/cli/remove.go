package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

type removeCommand struct {
	*app
	network networkFlags

	opts container.RemoveOptions
	json bool
}

func newRemove(a *app) *cobra.Command {
	c := &removeCommand{app: a}
	cmd := &cobra.Command{
		Use:   "remove TWIN DST",
		Short: "Take rtk out of an image again",
		Long: `Remove writes the base of TWIN, which is the image that rtk was added to, and
prints REFERENCE@DIGEST. TWIN itself is not deleted.

If the base is still in the repository of TWIN or of DST, or can be rebuilt byte
for byte, the result has the base's own digest. Otherwise it has the base's layers
and settings under a new digest, and a warning says what could not be restored.

TWIN and DST are named as for add. A DST without a tag gets the base's tag, which
is TWIN's tag without its -rtk<version>.`,
		Example: `  # Write registry.example.com/agents/app:1.0
  rtk-inject remove registry.example.com/agents/app:1.0-rtk0.50.0 registry.example.com/agents/app

  # Undo a patch that was made in place
  rtk-inject remove registry.example.com/team/app:1.0 registry.example.com/team/app:1.0

  # A local image
  podman save localhost/my-image:1.0-rtk0.50.0 | rtk-inject remove - - | podman load`,
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "") {
				return usagef("an argument is empty; name an image")
			}
			return c.run(cmd.Context(), args[0], args[1])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&c.opts.DryRun, "dry-run", false, "print the digest of the result, and write nothing")
	flags.BoolVar(&c.opts.NoClobber, "no-clobber", false, "refuse to move a tag that names another image")
	flags.BoolVar(&c.opts.Force, "force", false, "overwrite an image or a file that would be kept, and accept a twin that was edited")
	flags.BoolVar(&c.json, "json", false, "print the result as a JSON object")
	c.network.register(flags)
	c.network.src.register(flags, "src", "source")
	c.network.dst.register(flags, "dst", "destination")
	return cmd
}

// removeResult is the JSON object that `remove --json` prints.
type removeResult struct {
	Reference  string           `json:"reference"`
	Digest     string           `json:"digest"`
	Status     container.Status `json:"status"`
	BaseDigest string           `json:"baseDigest,omitempty"`
	Exact      bool             `json:"exact"`
	Warnings   []string         `json:"warnings,omitempty"`
}

func (c *removeCommand) run(ctx context.Context, twin, dst string) (err error) {
	out, err := c.resultStream(dst, c.opts.DryRun)
	if err != nil {
		return err
	}
	if c.opts.Store, err = c.network.options(ctx, c.app, twin); err != nil {
		return err
	}
	removed, err := container.Remove(ctx, twin, dst, c.opts)
	switch {
	case errors.Is(err, container.ErrEdited):
		return exitError{exitRefused, text.WithLines(err, "--force takes rtk out and keeps the edit")}
	case errors.Is(err, container.ErrExists) && !c.opts.NoClobber:
		return exitError{exitRefused, text.WithLines(errors.New(err.Error()), "name another DST, or pass --force to move that tag")}
	case err != nil:
		return err
	}

	result := removeResult{
		Reference: removed.Reference, Digest: removed.Digest.String(), Status: removed.Status,
		Exact: removed.Exact, Warnings: warnings(removed.Notices),
	}
	if removed.Base != (v1.Hash{}) {
		result.BaseDigest = removed.Base.String()
	}
	c.console.flush()
	for _, warning := range result.Warnings {
		c.console.warn(warning)
	}
	if c.json {
		return printJSON(out, result)
	}
	c.console.note("%s %s, %s", result.Status, result.Reference, cmp.Or(when(result.Exact, "which is the base itself"), "rebuilt from the twin"))
	_, err = fmt.Fprintf(out, "%s@%s\n", text.Escape(result.Reference), result.Digest)
	return err
}
