package mirror_test

import (
	"net/http"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestRetireDeletesOnlyTwinsWithASuccessor(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "pinned", "failing", "excluded", "orphan", "foreign", "misnamed")
	r.Src.Put("app:alias", clitest.MarkedImage("1"))
	r.Mirror("--rtk-version", "0.1.0").OK()
	r.Mirror("--rtk-version", "0.2.0", "--include", "1").OK()
	r.Src.Untag("app:orphan")
	r.Dst.Put("app:production", r.Dst.Get("app:pinned-rtk0.1.0"))
	r.Dst.Put("app:foreign-rtk0.1.0", clitest.MarkedImage("theirs"))
	r.Add(r.Src.Ref("app:misnamed"), r.Dst.Ref("app:misnamed-rtk0.1.0"), "--env", "A=b").OK()
	clitest.RefuseMatching(r.Dst, "PUT .*/failing", http.StatusForbidden)

	r.Mirror("--retire", "v0.1.0", "--exclude", "excluded").Exits(1).Counts("5 0 0 4 1 2").
		Row("pinned", "production shares its digest").Row("failing", "is not current").
		Row("foreign", "did not make it").Row("misnamed", "it has rtk "+kit.StandInVersion)

	r.WantTags("1+", "alias+", "pinned+", "foreign+", "misnamed+", "1-rtk0.2.0", "production",
		"pinned-rtk0.1.0", "failing-rtk0.1.0", "excluded-rtk0.1.0", "orphan-rtk0.1.0", "foreign-rtk0.1.0", "misnamed-rtk0.1.0")
	r.WantNone(r.Dst.Requests(), "^PUT .*"+recordTag)
}

func TestRetireShowsItsPlanAndTakesTheAttachments(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"registry", "layout"} {
		r := clitest.NewMirrorRig(t, "1")
		r.Mirror("--rtk-version", "0.1.0").OK()
		old, dst := r.Dst.Get("app:1-rtk0.1.0"), r.Dst.Ref("app")
		if kind == "layout" {
			dst = "oci:" + r.Path("layout")
		}
		mirror := func(args ...string) clitest.Outcome {
			return r.WithRTK("mirror", append(args, r.Src.Ref("app"), dst)...)
		}
		mirror("--rtk-version", "0.1.0").OK()
		signStandIn(t, dst, old)

		mirror("--retire", "0.1.0", "--dry-run").OK().Counts("1 0 0 0 0 3").Row("would retire", "1-rtk0.1.0")
		mirror("--retire", "0.1.0", "--check").Exits(3).Counts("1 0 0 0 0 3").Row("would retire", "1-rtk0.1.0")
		mirror("--retire", "0.1.0").OK().Counts("1 0 0 0 0 3").
			Row("retired", "1-rtk0.1.0", old.Digest.Hex).Row("retired", "@sha256:", "attached to 1-rtk0.1.0")

		clitest.Same(t, "signatures", len(signaturesOf(t, dst, old)), 0)
		mirror("--retire", "0.1.0", "--check").OK().Counts("0 0 1 0 0 0")
	}
}

func TestRetireInAListAndAConfig(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	listed(r, "SRC/app:1\nSRC/app:2", "--rtk-version", "0.1.0").OK()
	listed(r, "SRC/app:1", "--retire", "0.1.0").OK()
	clitest.Same(t, "tags", r.Dst.Tags("agents/app"), []string{"1" + clitest.TwinSuffix, "2-rtk0.1.0"})

	const config = oneEntry + "  - {source: SRC/app, destination: DST/app, include: 2, rtk-version: 0.1.0, retire: []}\n"
	r.Mirror("--rtk-version", "0.1.0").OK()
	configured(r, config, "--retire", "0.1.0").OK().Row("2-rtk0.1.0", "another entry")
	r.WantTags("1+", "2+", "2-rtk0.1.0")

	r.Mirror("--retire", kit.StandInVersion).Exits(2, "the version that this run adds")
	r.Mirror("--retire", "0.1.0", "--shard", "0/2").Exits(2, "--retire cannot be combined with --shard")
}

func TestRetireNamesTheVariantsThatItLeaves(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Mirror("--rtk-version", "0.1.0").OK()
	r.Mirror("--rtk-version", "0.1.0", "--variant", "gpu").OK()

	r.Mirror("--retire", "0.1.0").OK("keeps 1-gpu-rtk0.1.0,")

	r.WantTags("1+", "1-gpu-rtk0.1.0")
}
