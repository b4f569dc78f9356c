package mirror_test

import (
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestVariantsShareARepositoryAndLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "gone")
	gpu := func(more ...string) clitest.Outcome {
		return r.Mirror(append(more, "--variant", "gpu", "--env", "GPU=1")...)
	}
	r.Mirror("--rtk-version", "0.1.0", "--include", "1").OK()
	gpu("--rtk-version", "0.1.0", "--include", "1").OK()
	r.Mirror("--prune").OK()
	gpu("--check").Exits(3).Counts("2 0 0 0 0")
	gpu("--prune").OK().Counts("2 0 0 0 0 0")
	byAdd := r.Add(r.Src.Ref("app:1"), r.Dst.Ref("other:1"), "--variant", "gpu", "--env", "GPU=1").Digest()
	clitest.Same(t, "the digest of add", r.Dst.Get("app:1-gpu"+clitest.TwinSuffix).Digest.String(), byAdd)
	gpu("--check").OK().Counts("0 0 2 0 0")
	r.Src.Untag("app:gone")

	r.Mirror("--prune", "--prune-unrecorded", "--retire", "0.1.0").OK().Counts("0 0 1 0 0 1 1")
	r.WantTags("1+", "1-gpu+", "1-gpu-rtk0.1.0", "gone-gpu+")

	gpu("--prune", "--retire", "0.1.0").OK().Counts("0 0 1 0 0 1 1")
	r.WantTags("1+", "1-gpu+")
}

func TestAVariantIsNotOverwrittenByAnother(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Mirror("--variant", "gpu").OK()
	r.Mirror("--variant", "gpu", "--same-tag").OK()
	r.Src.Put("app:1-gpu", clitest.MarkedImage("another base"))

	r.Mirror("--include", "1-gpu").Exits(3, "a twin of the variant gpu", "--force")
	r.Mirror("--include", "1", "--same-tag", "--variant", "cpu").Exits(3, "a twin of the variant gpu")
	r.Mirror("--include", "1", "--copy-base").Exits(3, "a twin of the variant gpu").Counts("1 0 0 0 1")
	r.Mirror("--include", "1-gpu", "--force").OK().Counts("0 1 0 0 0")
}

func TestVariantsInAConfigAndAcrossAnAirGap(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "gone")
	const config = `
defaults: {source: SRC/app, destination: "oci:DIR/layout", prune: true}
repositories:
  - {variant: a, env: {TEAM: a}}
  - {variant: b, env: {TEAM: b}}
`
	configured(r, config).OK().Counts("4 0 0 0 0 0")
	r.Src.Untag("app:gone")
	configured(r, config).OK().Counts("0 0 2 0 0 2")
	configured(r, oneEntry+"    variant: a/b").Exits(2, "line 4: variant:")

	inside := []string{"oci:" + r.Path("layout"), r.Dst.Ref("app"), "--copy-twins"}
	r.WithRTK("mirror", inside...).OK().Counts("0 0 0 2 0").Row("1-a", "--variant")
	r.WithRTK("mirror", append(inside, "--variant", "b")...).OK().Counts("1 0 0 1 0")
	r.WantTags("1-b+")
}

func TestMirrorOverwritesNoImageOfTheUsers(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "2")
	theirs := clitest.MarkedImage("built by hand")
	r.Dst.Put("app:1"+clitest.TwinSuffix, theirs)

	for _, mode := range []string{"--check", "--dry-run", "--verify"} {
		r.Mirror(mode).Exits(3, "did not make it", "--force replaces it").Counts("1 0 0 0 1")
	}

	clitest.Same(t, "their image", r.Dst.Get("app:1"+clitest.TwinSuffix).Digest, theirs.Digest)
	r.Mirror("--force").OK().Counts("0 1 1 0 0")
}

func TestMirrorPatchesAnImageThatIsOnlyNamedLikeATwin(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1", "1-rtk0.49.0-gpu")
	r.Add(r.Src.Ref("app:1"), "--rtk-version", "0.1.0-rc1").OK()

	r.Mirror("--prune").OK().Row("skipped", "1-rtk0.1.0-rc1", "already a twin")

	r.WantTags("1+", "1-rtk0.49.0-gpu+")
	r.Src.Put("app:2"+clitest.TwinSuffix, clitest.MarkedImage("built by hand"))
	r.Mirror("--copy-twins", "--include", "2").Exits(1, "named like a twin")
}
