package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/internal/host"
)

const hostTargetHelp = `TARGET is ssh://[USER@]HOST[:PORT], an alias of your SSH config, or local.
Targets must run Linux. They are reached with the system's ssh, in parallel.`

func newHost(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "host",
		Short: "Install rtk on SSH hosts, or on this machine",
		Long:  "Host installs rtk on machines. It is the same verified binary that add puts into images.\n\n" + hostTargetHelp,
	}
	cmd.AddCommand(newHostInstall(a), newHostStatus(a), newHostUndo(a))
	return cmd
}

func newHostInstall(a *app) *cobra.Command {
	c := &hostCommand{app: a}
	var rtk rtkFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "install TARGET...",
		Short: "Put a verified rtk on each target",
		Long: `Install uploads rtk under a temporary name, checks its SHA-256 on the target, runs
it, and only then renames it into place. The rtk that it replaces is saved for
"host undo". Another program at that path is replaced only with --force.

It edits no shell profile. If a login shell does not find rtk, it prints the line
to add.

` + hostTargetHelp,
		Example: `  rtk-inject host install devbox ssh://agent@build.example.com:2222
  rtk-inject host install --sudo devbox

  # The machines of a Hermes profile, and this one
  rtk-inject host install --hermes-profile work local`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			targets, err := c.parse(args)
			if err != nil {
				return err
			}
			release, err := rtk.open(ctx, a, &c.network)
			if err != nil {
				return err
			}
			results := c.visit(ctx, targets, func(h *host.Host) (host.Report, error) { return h.Install(ctx, release, c.installDir, force) })
			return c.finish(results, c.printChanges)
		},
	}
	c.register(cmd.Flags())
	c.registerInstallDir(cmd.Flags(), "install in")
	cmd.Flags().BoolVar(&force, "force", false, "replace the program at rtk's path even if it is not rtk")
	rtk.register(cmd.Flags())
	c.network.register(cmd.Flags())
	cmd.Flags().Lookup("stall-timeout").Usage = "retry a download, or give up on a target, after this long without data [$RTK_INJECT_STALL_TIMEOUT]"
	return cmd
}

func newHostStatus(a *app) *cobra.Command {
	c := &hostCommand{app: a}
	cmd := &cobra.Command{
		Use:   "status TARGET...",
		Short: "Show whether each target is reachable, and which rtk it has",
		Long: `Status shows the rtk that a login shell finds, or else one in /usr/local/bin or
~/.local/bin. It changes nothing, and fails if a target cannot be read.

` + hostTargetHelp,
		Example: `  rtk-inject host status local devbox
  rtk-inject host status --json --hermes-profile work`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.run(cmd.Context(), args, c.printTable, func(h *host.Host) (host.Report, error) { return h.Inspect(c.installDir.Dir) })
		},
	}
	c.register(cmd.Flags())
	c.registerStallTimeout(cmd.Flags())
	cmd.Flags().Func("dir", "show the rtk in `DIR` on the target", c.setDir)
	return cmd
}

func newHostUndo(a *app) *cobra.Command {
	c := &hostCommand{app: a}
	cmd := &cobra.Command{
		Use:   "undo TARGET...",
		Short: "Undo the last install on each target",
		Long: `Undo restores what the last install replaced, or removes rtk if there was none.
Each run goes one step further back. Pass the same --dir and --sudo that the install had.

` + hostTargetHelp,
		Example: "  rtk-inject host undo devbox",
		RunE: func(cmd *cobra.Command, args []string) error {
			undoer := &host.Undoer{Place: c.installDir}
			return c.run(cmd.Context(), args, c.printChanges, undoer.Undo)
		},
	}
	c.register(cmd.Flags())
	c.registerInstallDir(cmd.Flags(), "undo in")
	c.registerStallTimeout(cmd.Flags())
	return cmd
}

// run performs `host status` or `host undo` on every target, and prints the results. `host
// install` does not use it, because that must first open a release of rtk.
func (c *hostCommand) run(ctx context.Context, args []string, show func([]hostResult) error, job hostJob) error {
	targets, err := c.parse(args)
	if err != nil {
		return err
	}
	return c.finish(c.visit(ctx, targets, job), show)
}
