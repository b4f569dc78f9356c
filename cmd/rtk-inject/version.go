package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rtk-inject/rtk-inject/internal/version"
)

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
