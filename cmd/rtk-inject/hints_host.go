package main

import "github.com/rtk-inject/rtk-inject/internal/host"

var hostHints = []hint{
	ifIs(host.ErrTargetPath, "the folder is chosen with --dir"),
	ifIs(host.ErrNoPrompt, "to be asked for a password, use a terminal and --jobs 1"),
	ifIs(host.ErrStalled, "if the target is only slow, raise --stall-timeout"),
	ifIs(host.ErrNoHome, "give --dir a full path"),
	ifIs(host.ErrSudo, "over SSH it must need no password; or leave out --sudo"),
	ifIs(host.ErrNotWritable, "pass --sudo, or another --dir"),
	ifAs(func(e *host.BuildError) string {
		if e.Static == "" {
			return ""
		}
		return "--rtk-version " + e.Static + " has a static build for it"
	}),
	ifAs(func(e *host.NoHistoryError) string {
		switch {
		case e.Elsewhere == "":
			return "if rtk was installed in another folder, pass that as --dir"
		case e.Writable:
			return "to undo the install in " + e.Elsewhere + ", pass that as --dir"
		}
		return "to undo the install in " + e.Elsewhere + ", pass --sudo"
	}),
}
