package main

import (
	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/mirror"
)

var mirrorHints = []hint{
	ifIs(container.ErrDamaged, "--force sends what it lacks"),
	ifIs(mirror.ErrTwinNotCopied, "--copy-twins copies such tags"),
	ifIs(mirror.ErrOtherRecipe, "--force replaces it"),
	ifIs(mirror.ErrNotOurs, "--force replaces it"),
	ifIs(mirror.ErrUnexamined, "--force replaces it"),
	ifIs(mirror.ErrNothingCopied, "pass --copy-twins or --copy-base"),
	ifIs(mirror.ErrNoTwinCopied, "pass --copy-twins, or leave out --copy-signatures"),
	ifAs(func(version mirror.OtherVersionError) string {
		return "--rtk-version " + string(version) + " copies it; without --copy-twins it is patched anew"
	}),
	ifIs(mirror.ErrOneImage, "select its tags with --include"),
	ifIs(mirror.ErrPruneShard, "--prune cannot go with --shard; prune in a run of its own"),
	ifIs(mirror.ErrNoBase, "check the source, or pass --copy-twins if it holds only twins"),
}
