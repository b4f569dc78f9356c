package main

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/image/extras"
)

// registerExtras adds the flags for what an image has besides rtk.
func registerExtras(flags *pflag.FlagSet, e *container.Extras) {
	flags.StringSliceVar(&e.Hooks, "hook", nil, "with rtk-hook, and system-wide settings for `AGENT`: "+strings.Join(extras.Agents(), ", ")+"; repeatable")
	flags.StringArrayVar(&e.HookFiles, "hook-file", nil, "take rtk-hook from `FILE`, a Linux build, and not from this install; repeatable")
	flags.StringVar(&e.ToolsFile, "tools", "", "with the executables that `FILE` pins, in /usr/local/bin")
	flags.StringArrayVar(&e.Copies, "copy", nil, "with a local file or folder, given as `SRC:DEST`; repeatable")
	flags.BoolVar(&e.SBOM, "sbom", false, "with an SPDX document of all that is added")
	onlyOnce(flags, "tools")
}
