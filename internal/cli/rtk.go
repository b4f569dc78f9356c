package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/verify"
)

func newRTK(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "rtk", Short: "List and fetch rtk releases"}
	cmd.AddCommand(newRTKList(a), newRTKFetch(a))
	return cmd
}

func newRTKList(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the releases whose digests are built in",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if asJSON {
				return printEach(a.stdout, verify.Pins())
			}
			table := newTable(a.stdout)
			fmt.Fprintln(table, "VERSION\tPLATFORM\tLINKING\tASSET\tSHA-256")
			for _, pin := range verify.Pins() {
				version, linking := pin.Version, "glibc"
				if version == verify.DefaultVersion {
					version += " (default)"
				}
				if pin.Static {
					linking = "static"
				}
				fmt.Fprintf(table, "%s\tlinux/%s\t%s\t%s\t%s\n", version, pin.Arch, linking, pin.Asset, pin.Archive.Encoded())
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each asset")
	return cmd
}

func newRTKFetch(a *app) *cobra.Command {
	var rtk rtkFlags
	var network networkFlags
	var platformFlags []string
	cmd := &cobra.Command{
		Use:   "fetch [DIR]",
		Short: "Download and verify a release, into the cache or a folder",
		Long: `Fetch fills the cache, so that later runs download nothing. With DIR it fills
that folder, to carry to a machine without internet: there, pass it as --rtk-url.`,
		Example: `  rtk-inject rtk fetch ./rtk-releases
  rtk-inject add --rtk-url ./rtk-releases oci:images:1.0`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := filepath.Join(args...)
			if dir == "" && a.cacheDir == "" {
				return usagef("there is no cache folder; name DIR or --cache-dir")
			} else if len(rtk.Files) > 0 {
				return usagef("there is nothing to fetch when rtk is given as a file; leave out --rtk-file and RTK_INJECT_RTK_FILE")
			}
			platforms, err := parsePlatforms(platformFlags)
			if err != nil {
				return err
			}
			var archs []string
			for _, p := range platforms {
				if p.OS != "linux" {
					return usagef("only Linux builds are fetched, and %s is none", p)
				}
				archs = append(archs, p.Architecture)
			}
			release, err := rtk.open(cmd.Context(), a, &network)
			if err != nil {
				return err
			}
			paths, err := release.Fetch(cmd.Context(), dir, archs...)
			a.console.flush()
			for _, path := range paths {
				fmt.Fprintln(a.stdout, filepath.Join(dir, path))
			}
			return err
		},
	}
	cmd.Flags().StringSliceVar(&platformFlags, "platform", nil, "fetch only for `OS/ARCH`; repeatable")
	rtk.register(cmd.Flags())
	_ = cmd.Flags().MarkHidden("rtk-file") // fetch accepts the flag only to explain why it does not apply
	network.register(cmd.Flags())
	return cmd
}
