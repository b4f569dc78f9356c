package main

import (
	"context"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/image/twintag"
)

// takeBaseName removes from args the NAME of `--base-name NAME`. The value is
// optional, so pflag has taken it for an argument. If it is the first of no more
// arguments than the command takes, it stays one, and that reading is doubtful.
func (f *imageFlags) takeBaseName(commandLine, args []string, most int) (rest []string, doubtful bool) {
	at := slices.Index(commandLine, "--base-name")
	if at < 0 || at+1 == len(commandLine) {
		return args, false
	}
	for i, arg := range slices.Backward(args) {
		if arg != commandLine[at+1] {
			continue
		} else if i == 0 && len(args) <= most {
			return args, true
		}
		f.baseName = arg
		return slices.Delete(slices.Clone(args), i, i+1), false
	}
	return args, false
}

// refuseToReplace keeps a doubtful command line from overwriting what its
// author may have meant as SRC.
func refuseToReplace(dst string) func(context.Context, *container.Result) error {
	return func(_ context.Context, result *container.Result) error {
		replaces := slices.ContainsFunc(result.Targets, func(t container.Target) bool { return t.Status == container.Updated })
		if replaces && !strings.Contains(result.Targets[0].Name, twintag.Marker) {
			return usagef("this would replace %s; if that is DST, put --base-name last, and if it is SRC, write --base-name=NAME", dst)
		}
		return nil
	}
}
