// Package version names the build of both commands.
package version

import (
	"runtime/debug"
	"strings"
)

// stamped is set by the linker: see the Makefile.
var stamped string

// String returns the release's version, else the one that the go command
// recorded, else "devel".
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}
