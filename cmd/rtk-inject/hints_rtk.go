package main

import "github.com/rtk-inject/rtk-inject/verify"

var rtkHints = []hint{
	ifIs(verify.ErrNoDigest, "vouch for it with --rtk-sha256 or --rtk-checksums, or pick one from `rtk-inject rtk list`"),
	ifIs(verify.ErrNoAssets, "pass the file itself with --rtk-file"),
	ifIs(verify.ErrPinned, "a pinned version means the pinned bytes, so give your own build its own --rtk-version and its --rtk-sha256"),
	ifIs(verify.ErrDownload, "check that URL, or name another with --rtk-url; a file at hand can be given as --rtk-file"),
	ifIs(verify.ErrNoFile, "pass another --rtk-file"),
}
