package main

import (
	"context"
	"slices"
	"strings"

	"github.com/rtk-inject/rtk-inject/container"
)

// takeBaseName removes from args the NAME of `--base-name NAME`. The value is
// optional, so pflag has taken it for SRC or DST. In `--base-name A B` the word
// could be either; it is read as SRC, and B is reported as a doubtful DST.
func (c *addCommand) takeBaseName(args []string) (rest []string, doubtfulDST string) {
	at := slices.Index(c.args, "--base-name")
	if at < 0 || at+1 == len(c.args) {
		return args, ""
	}
	for i, arg := range slices.Backward(args) {
		if arg != c.args[at+1] {
			continue
		} else if i == 0 && len(args) < 3 {
			return args, strings.Join(args[1:], "")
		}
		c.image.baseName = arg
		return slices.Delete(slices.Clone(args), i, i+1), ""
	}
	return args, ""
}

// refuseToReplace keeps a doubtful command line from overwriting what its
// author may have meant as SRC.
func refuseToReplace(job *container.Job, dst string) {
	check := job.Check
	job.Check = func(ctx context.Context, result *container.Result) error {
		if result.Status == container.Updated && !strings.Contains(job.Names[0], "-rtk") {
			return usagef("this would replace %s; if that is DST, put --base-name last, and if it is SRC, write --base-name=NAME", dst)
		} else if check == nil {
			return nil
		}
		return check(ctx, result)
	}
}
