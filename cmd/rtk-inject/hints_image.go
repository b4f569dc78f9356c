package main

import (
	"strings"

	"github.com/rtk-inject/rtk-inject/container"
)

var imageHints = []hint{
	ifIs(container.ErrDigestInDestination, "to insist on one, pass --expect-digest"),
	ifIs(container.ErrExists, "choose another tag, or leave out --no-clobber"),
	ifIs(container.ErrUnexpectedDigest, "the base or an option has changed; --dry-run prints the current digest"),
	ifIs(container.ErrNoBaseName, "give one with --base-name=NAME"),
	ifIs(container.ErrNotScanned, "leave out --no-scan"),
	ifIs(container.ErrVersionInTag, "if the image has another, pass --rtk-version"),
	ifAs(func(e *container.CheckError) string {
		if !e.Existing || !e.Failed {
			return ""
		}
		return "its labels say that it is current; --force makes it anew"
	}),
	ifAs(func(e *container.LostSettingsError) string {
		if len(e.Env)+len(e.Labels) == 0 {
			return ""
		}
		return "pass --env and --label again to keep them"
	}),
	ifAs(func(e *container.ExpansionError) string {
		if e.Expanded == "" {
			return "write the value out in --env"
		}
		return "for the base's value, write --env '" + strings.ReplaceAll(e.Expanded, "'", `'\''`) + "'"
	}),
	ifAs(func(e *container.PlatformError) string {
		if e.StaticVersion == "" {
			return ""
		}
		return "--rtk-version " + e.StaticVersion + " has a static build for it"
	}),
	ifAs(func(e *container.PlatformError) string {
		if e.Outcome != container.Drop {
			return ""
		}
		return "--unsupported keep passes it through without rtk, and --unsupported fail makes this an error"
	}),
}
