package cli_test

import (
	"maps"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

var (
	amd64Base = kit.Image{}.Build()
	arm64Base = kit.Image{Platform: "linux/arm64"}.Build()
	// This base names a base of its own, which its twin does not record.
	annotatedBase = kit.Image{Manifest: kit.Object{"annotations": kit.Object{clitest.BaseNameKey: "example.com/os:1", "team": "a"}}}.Build()
)

func TestRemoveRebuildsTheBaseByteForByte(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		base  kit.Content
		flags []string
	}{
		"an OCI image":       {base: amd64Base},
		"a Docker image":     {base: kit.Image{Docker: true}.Build()},
		"converted types":    {kit.Index(nil, kit.Image{Docker: true}.Build()), []string{"--format", "oci"}},
		"no variables":       {base: kit.Image{Settings: kit.Object{}}.Build()},
		"another PATH":       {base: kit.Image{Settings: kit.Object{"Env": []string{"PATH=/bin"}}}.Build()},
		"options and extras": {amd64Base, []string{"--env", "TZ=UTC", "--label", "team=a", "--sbom", "--variant", "gpu", "--base-name"}},
		"buildah's scratch":  {base: kit.Image{Manifest: kit.Object{"annotations": kit.Object{clitest.BaseNameKey: "", "org.opencontainers.image.base.digest": "", "team": "a"}}}.Build()},
		"Python's spaces":    {base: edited(amd64Base, string(amd64Base.RawConfig()), strings.NewReplacer(`":`, `": `, `,"`, `, "`, `},{`, `}, {`).Replace(string(amd64Base.RawConfig())))},
		"an index":           {base: kit.Index(map[string]string{"team": "a"}, amd64Base, arm64Base)},
		"a nested index":     {base: kit.Index(nil, kit.Index(nil, amd64Base), arm64Base)},
		"a kept platform":    {kit.Index(nil, amd64Base, kit.Image{Platform: "linux/s390x"}.Build()), []string{"--unsupported", "keep"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, reg := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"}), clitest.ServeBase(t, test.base)
			c.Add(append([]string{reg.Ref("app:1"), reg.Ref("twins")}, test.flags...)...).OK()
			reg.Empty("app")

			out := c.Run("remove", reg.Ref("twins:"+reg.Tags("twins")[0]), reg.Ref("back")).OK("the base itself")

			clitest.Same(t, "the output", out.Stdout, reg.Ref("back:1@")+test.base.Digest.String()+"\n")
			clitest.Same(t, "the image", reg.Get("back:1").Digest, test.base.Digest)
			clitest.Same(t, "a warning", strings.Contains(out.Stderr, "warning"), false)
		})
	}
}

func TestRemoveCopiesABaseThatIsStillThere(t *testing.T) {
	t.Parallel()
	// The twin has only one of these three entries.
	base := kit.Index(nil, annotatedBase, kit.Attestation(annotatedBase), kit.Image{Platform: "linux/s390x"}.Build())
	c, reg := clitest.New(t), clitest.ServeBase(t, base)
	c.Add(reg.Ref("app:1")).OK()
	c.Add(reg.Ref("app:1"), reg.Ref("twins:1")).OK()
	reg.Put("app:1", amd64Base)

	clitest.Same(t, "beside the twin", c.Run("remove", reg.Ref("app:1"+clitest.TwinSuffix), reg.Ref("back:1")).Digest(), base.Digest.String())
	clitest.Same(t, "in the destination", c.Run("remove", reg.Ref("twins:1"), reg.Ref("app:old")).Digest(), base.Digest.String())
	clitest.Same(t, "the entries", len(reg.Get("back:1").Children()), 3)

	// Without its index, the base of each platform is still found.
	reg.Put("twins", annotatedBase)
	c.Run("remove", reg.Ref("twins:1"), reg.Ref("partial:1")).OK("could not restore", base.Digest.String(), "any platform that was left out")
	clitest.Same(t, "the one entry", reg.Get("partial:1").Children()[0].Digest, annotatedBase.Digest)
}

func TestRemoveSaysWhatItCouldNotRestore(t *testing.T) {
	t.Parallel()
	base := kit.Image{Settings: kit.Object{"Env": []string{"PATH=/bin", "TOKEN=hunter2"}, "User": "0", "Labels": kit.Object{"team": "a"}}}.Build()
	c, reg := clitest.New(t), clitest.ServeBase(t, base)
	c.Add(reg.Ref("app:1"), reg.Ref("twins:1"), "--env", "TOKEN=", "--label", "team=b").OK()

	out := c.Run("remove", "--json", reg.Ref("twins:1"), reg.Ref("back:1")).OK("could not restore TOKEN")

	result := kit.Decode[struct {
		BaseDigest string
		Exact      bool
		Warnings   []string
	}]([]byte(out.Stdout))
	if result.Exact || result.BaseDigest != base.Digest.String() || len(result.Warnings) != 2 {
		t.Errorf("it printed %s", out.Stdout)
	}
	want := base.Config()
	want.Config.Env = []string{"PATH=/bin"}
	clitest.Same(t, "the config", reg.Get("back:1").Config(), want)
	clitest.Same(t, "the layers", reg.Get("back:1").Manifest().Layers, base.Manifest().Layers)
}

func TestRemoveTakesEveryKindOfSourceAndDestination(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, amd64Base)
	stores := func(name string) []string {
		return []string{reg.Ref(name), "oci:" + c.Path(name), "oci-archive:" + c.Path(name+".oci.tar"), "docker-archive:" + c.Path(name+".tar") + ":localhost/app"}
	}
	for _, twin := range stores("twins") {
		twin, _, _ = strings.Cut(c.Add(reg.Ref("app:1"), twin).OK().Stdout, "@")
		for _, dst := range stores("back") {
			clitest.Same(t, twin+" to "+dst, c.Run("remove", twin, dst).OK().Stdout, dst+":1@"+amd64Base.Digest.String()+"\n")
		}
	}
	for _, dst := range stores("back") {
		clitest.Same(t, "the twin of "+dst, c.Add("--dry-run", dst+":1").Digest(), reg.Get("twins:1"+clitest.TwinSuffix).Digest.String())
	}

	c.Stdin = []byte(c.Add(reg.Ref("app:1"), "-").OK().Stdout)
	c.Run("remove", "-", "-").OK(amd64Base.Digest.String())

	// With no name given, the twin is found among the other images.
	kit.WriteLayout(c.Path("both"), annotatedBase.Named("1"))
	c.Add(c.Path("both")).OK()
	clitest.Same(t, "in place", c.Run("remove", c.Path("both"), c.Path("both")).OK("unchanged").Digest(), annotatedBase.Digest.String())
}

func TestRemoveGivesALegacyArchiveItsImageIDBack(t *testing.T) {
	c := releasedCLI(t)
	base := kit.Decode[struct{ BaseDigest string }]([]byte(c.Add("--json", "./inputs/legacy.tar.gz", "./twin.tar").OK().Stdout)).BaseDigest
	reg := kit.Serve(t, &kit.Registry{})

	c.Run("remove", "./twin.tar", reg.Ref("back:1")).OK("the base itself")

	clitest.Same(t, "the image ID", reg.Get("back:1").Manifest().Config.Digest.String(), base)
}

func TestRemoveOverwritesNothingOnAGuess(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, amd64Base)
	twin := reg.Ref("app:1" + clitest.TwinSuffix)
	c.Add(reg.Ref("app:1")).OK()
	reg.Put("app:1", annotatedBase)
	notes := c.Write("notes.tar", []byte("my notes"))
	reg.Requests()

	c.Run("remove", twin, reg.Ref("app")).Exits(clitest.Refused, "already exists", "--force")
	c.Run("remove", twin, reg.Ref("app:1"), "--no-clobber").Exits(clitest.Refused, "already exists")
	c.Run("remove", twin, reg.Ref("app:1"), "--dry-run").OK("planned")
	c.Run("remove", twin, notes).Exits(clitest.Failed, "the file was kept")
	clitest.NoWrites(t, reg)

	c.Run("remove", twin, reg.Ref("app"), "--force").OK("updated")
	clitest.Same(t, "the base's tag", reg.Get("app:1").Digest, amd64Base.Digest)
}

func TestRemoveLosesNoEdit(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, amd64Base)
	c.Add(reg.Ref("app:1"), reg.Ref("app:twin")).OK()
	reg.Put("app:twin", edited(reg.Get("app:twin"), `"Env":[`, `"Entrypoint":["/other"],"Env":[`))

	c.Run("remove", reg.Ref("app:twin"), reg.Ref("back:1")).Exits(clitest.Refused, "edited", "Entrypoint", "--force")
	c.Run("remove", reg.Ref("app:twin"), reg.Ref("back:1"), "--force").OK("keeps that change")

	want := amd64Base.Config()
	want.Config.Entrypoint = []string{"/other"}
	clitest.Same(t, "the config", reg.Get("back:1").Config(), want)
}

func TestRemoveRefusesWhatHasNoBase(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, amd64Base)
	twin, _ := c.TwinOf(amd64Base)
	labels := maps.Clone(twin.Config().Config.Labels)
	reg.Put("app:built", kit.Image{Settings: kit.Object{"Labels": labels}}.Build())
	reg.Put("app:twin", twin)
	c.Add("scratch", reg.Ref("app:alone")).OK()

	c.Run("remove", reg.Ref("app:1"), reg.Ref("back:1")).Exits(clitest.Failed, "not a twin")
	c.Run("remove", reg.Ref("app:built"), reg.Ref("back:1")).Exits(clitest.Failed, "was built on one")
	c.Run("remove", reg.Ref("app:alone"), reg.Ref("back:1")).Exits(clitest.Failed, "made from scratch")
	c.Run("remove", reg.Ref("app@"+twin.Digest.String()), reg.Ref("back")).Exits(clitest.WrongUsage, "give DST a tag")
	c.Run("remove", reg.Ref("app:twin")).Exits(clitest.WrongUsage, "remove TWIN DST")
	clitest.Same(t, "the destination", reg.Get("back:1").Digest, v1.Hash{})
}

func TestRemoveGetsPastABaseThatHasLostABlob(t *testing.T) {
	t.Parallel()
	c, dropped := clitest.New(t), kit.Image{Platform: "linux/s390x", Layers: [][]kit.File{kit.UsualLayer("s390x")}}.Build()
	// withLost returns a layout that has a base and its twin, and the file that it has lost.
	withLost := func(name string, base kit.Content, blob v1.Descriptor) (layout, file string) {
		kit.WriteLayout(c.Path(name), base.Named("1"))
		c.Add("oci:" + c.Path(name) + ":1").OK()
		file = c.Path(name + "/blobs/sha256/" + blob.Digest.Hex)
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
		return "oci:" + c.Path(name), file
	}

	layout, _ := withLost("index", kit.Index(nil, amd64Base, dropped), dropped.Manifest().Layers[0])
	c.Run("remove", layout+":1"+clitest.TwinSuffix, "oci:"+c.Path("back")).OK("neither repository has the whole base")

	layout, file := withLost("image", amd64Base, amd64Base.Manifest().Config)
	c.Run("remove", layout+":1"+clitest.TwinSuffix, layout).OK("the base itself")
	clitest.Same(t, "the config that was lost", string(kit.Must(os.ReadFile(file))), string(amd64Base.RawConfig()))
}

func TestALayoutThatWasPatchedInPlaceStillHasItsBase(t *testing.T) {
	t.Parallel()
	c, base := clitest.New(t), kit.Index(nil, annotatedBase, kit.Attestation(annotatedBase))
	kit.WriteLayout(c.Path("layout"), base.Named("1"))
	name := "oci:" + c.Path("layout") + ":1"
	c.Add(name, name).OK()

	c.Run("status", name).OK().Row("current", name)
	clitest.Same(t, "the digest", c.Run("remove", name, name).OK("the base itself").Digest(), base.Digest.String())
}
