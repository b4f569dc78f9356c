package main

import (
	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

var rtkHints = []hint{
	ifIs(verify.ErrNoDigest, "vouch for it with --rtk-sha256 or --rtk-checksums, or pick one from `rtk-inject rtk list`"),
	ifIs(verify.ErrNoAssets, "pass the file itself with --rtk-file"),
	ifIs(verify.ErrPinned, "a pinned version means the pinned bytes, so give your own build its own --rtk-version and its --rtk-sha256"),
	ifIs(verify.ErrDownload, "check that URL, or name another with --rtk-url; a file at hand can be given as --rtk-file"),
	ifIs(verify.ErrNoFile, "pass another --rtk-file"),
	ifIs(container.ErrNoHook, "name a Linux build with --hook-file, or install rtk-inject from a package or with `make install`"),
	ifAs(func(e *layer.ToolError) string {
		if e.Name != "rtk-hook" {
			return ""
		}
		return "name a static build of rtk-hook for each architecture with --hook-file"
	}),
	ifAs(func(e *container.LostSettingsError) string {
		if len(e.Extras) == 0 {
			return ""
		}
		return "to keep those files, repeat --hook, --tools, --copy or --sbom"
	}),
}
