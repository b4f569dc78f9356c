package mirror_test

import (
	"fmt"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// editEntrypoint does what `crane mutate --entrypoint` does, which leaves a twin's labels as they were.
func editEntrypoint(registry *kit.Server, name string) {
	twin := registry.Get(name)
	config, manifest := twin.Config(), twin.Manifest()
	config.Config.Entrypoint = []string{"/other"}
	put := func(desc *v1.Descriptor, document any) {
		data := kit.JSON(document)
		desc.Digest, desc.Size = kit.Digest(data), int64(len(data))
		twin.Blobs[desc.Digest] = data
	}
	put(&manifest.Config, config)
	put(&twin.Descriptor, manifest)
	registry.Put(name, twin)
}

func TestMirrorMakesAnEditedTwinAnew(t *testing.T) {
	t.Parallel()
	const twin = "app:1" + clitest.TwinSuffix
	r := clitest.NewMirrorRig(t, "1")
	r.Mirror().OK()
	made := r.Dst.Get(twin).Digest

	for i, flags := range [][]string{nil, {"--verify"}, nil, {"--verify"}} {
		if i >= 2 {
			r.Anew()
		}
		editEntrypoint(r.Dst, twin)
		r.Mirror(append(flags, "--check")...).Exits(3).Row("stale", "edited")
		r.Mirror(append(flags, "--no-clobber")...).Exits(3).Counts("0 0 0 0 1")
		r.Mirror(flags...).OK().Counts("0 1 0 0 0")
		clitest.Same(t, fmt.Sprint("the twin after ", flags), r.Dst.Get(twin).Digest, made)
	}
}

func TestMirrorProvesTwinsInOneRoundOfRequests(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Src.Put("app:index", kit.Index(nil, clitest.MarkedImage("i"), kit.Image{Platform: "linux/s390x"}.Build()))
	r.Mirror().OK()
	r.Src.Requests()
	r.Dst.Requests()

	r.Mirror().OK().Counts("0 0 2 0 0")

	clitest.Same(t, "requests to the source: a list, and a HEAD for each tag", len(r.Src.Requests()), 3)
	clitest.Same(t, "requests to the destination: a HEAD for each twin", len(r.Dst.Requests()), 2)
}

func TestMirrorCopiesNoEditedTwin(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "edited", "whole")
	r.WithRTK("mirror", r.Src.Ref("app"), r.Src.Ref("app")).OK()
	editEntrypoint(r.Src, "app:edited"+clitest.TwinSuffix)
	r.Anew()

	r.Mirror("--copy-twins").Exits(3, "was edited", "--force").Counts("1 0 0 0 1")

	r.WantTags("whole+")
	r.Mirror("--copy-twins", "--force").OK().Counts("1 0 1 0 0")
	r.Mirror("--copy-twins", "--verify").Exits(3, "was edited").Counts("0 0 1 0 1")
}

func TestRetireKeepsAnEditedTwin(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "1")
	r.Mirror("--rtk-version", "0.1.0").OK()
	editEntrypoint(r.Dst, "app:1-rtk0.1.0")

	r.Mirror("--retire", "0.1.0").OK().Row("skipped", "someone has edited it")

	r.WantTags("1+", "1-rtk0.1.0")
}

func TestSameTagKeepsEveryPlatform(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t)
	other := kit.Image{Platform: "linux/s390x"}.Build()
	r.Src.Put("app:1", kit.Index(nil, clitest.MarkedImage("1"), other))

	r.Mirror("--same-tag").OK()

	entries := r.Dst.Get("app:1").Children()
	clitest.Same(t, "platforms", len(entries), 2)
	clitest.Same(t, "the platform without rtk", entries[1].Digest, other.Digest)
	r.Anew()
	r.Mirror("--same-tag", "--check").OK().Counts("0 0 1 0 0")
}
