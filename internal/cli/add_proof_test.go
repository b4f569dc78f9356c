package cli_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// withManifest returns an image or an index whose manifest another tool has changed.
func withManifest(c kit.Content, change func(kit.Object)) kit.Content {
	manifest := kit.Decode[kit.Object](c.Blobs[c.Digest])
	change(manifest)
	raw := kit.JSON(manifest)
	c.Digest, c.Size, c.Blobs = kit.Digest(raw), int64(len(raw)), maps.Clone(c.Blobs)
	c.Blobs[c.Digest] = raw
	return c
}

func annotated(manifest kit.Object) { manifest["annotations"].(kit.Object)["by"] = "someone" }

var edits = map[string]func(kit.Content) kit.Content{
	"entrypoint": func(c kit.Content) kit.Content { return edited(c, `"Env":[`, `"Entrypoint":["/other"],"Env":[`) },
	"user":       func(c kit.Content) kit.Content { return edited(c, `"Env":[`, `"User":"0:1","Env":[`) },
	"variable":   func(c kit.Content) kit.Content { return edited(c, `"Env":[`, `"Env":["LD_PRELOAD=/x",`) },
	"label":      func(c kit.Content) kit.Content { return edited(c, `"Labels":{`, `"Labels":{"a":"b",`) },
	"unknown":    func(c kit.Content) kit.Content { return edited(c, `{`, `{"later":1,`) },
	"history":    func(c kit.Content) kit.Content { return edited(c, "add # rtk", "add # other") },
	"annotation": func(c kit.Content) kit.Content { return withManifest(c, annotated) },
	"variable that the label covers up": func(c kit.Content) kit.Content {
		c = edited(c, `DISABLED=1"`, `DISABLED=1","LD_PRELOAD=/x"`)
		return edited(c, `"Labels":{`, `"Labels":{"io.github.rtk-inject.replaced":"{\"env\":{\"LD_PRELOAD\":[]}}",`)
	},
}

func TestAnEditedTwinIsMadeAnew(t *testing.T) {
	t.Parallel()
	for kind, base := range map[string]kit.Content{
		"a base that can be rebuilt": kit.Image{}.Build(),
		"a base that names its own":  kit.Image{Manifest: kit.Object{"annotations": kit.Object{"org.opencontainers.image.base.name": "x", "a": "b"}}}.Build(),
	} {
		c, reg := clitest.New(t), clitest.ServeBase(t, base)
		want := c.Add(reg.Ref("app:1")).OK().Digest()
		twin := reg.Get("app:1" + clitest.TwinSuffix)
		for name, edit := range edits {
			t.Log(kind, name)
			for _, cache := range []string{c.Cache, t.TempDir()} {
				c.Cache = cache
				reg.Put("app:1"+clitest.TwinSuffix, edit(twin))
				clitest.Same(t, name, c.Add(reg.Ref("app:1")).OK("updated").Digest(), want)
			}
		}
		c.Cache = t.TempDir()
		c.Add(reg.Ref("app:1")).OK("unchanged")
	}
}

func TestAnEditedIndexIsMadeAnew(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	reg := clitest.ServeBase(t, kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build()))
	want := c.Add(reg.Ref("app:1")).OK().Digest()
	twin := reg.Get("app:1" + clitest.TwinSuffix)
	images, notes := twin.Children(), twin.Manifest().Annotations
	swapped := slices.Clone(images)
	swapped[0].Platform, swapped[1].Platform = images[1].Platform, images[0].Platform

	for name, index := range map[string]kit.Content{
		"annotated": withManifest(twin, annotated),
		"an entry annotated": withManifest(twin, func(index kit.Object) {
			index["manifests"].([]any)[0].(kit.Object)["annotations"] = kit.Object{"by": "someone"}
		}),
		"a platform lost":   kit.Index(notes, images[0]),
		"platforms swapped": kit.Index(notes, swapped...),
		"one image edited":  kit.Index(notes, images[0], edits["entrypoint"](images[1])),
		"an image added":    kit.Index(notes, clitest.MarkedImage("other"), images[0], images[1]),
	} {
		c.Cache = t.TempDir()
		reg.Put("app:1"+clitest.TwinSuffix, index)
		clitest.Same(t, name, c.Add(reg.Ref("app:1")).OK("updated").Digest(), want)
	}
}

func TestMirrorProvesATwinWithoutAskingTheSource(t *testing.T) {
	t.Parallel()
	c, source, _ := clitest.ServedApp(t)
	mirror := kit.Serve(t, &kit.Registry{})
	run := func() {
		c.Cache = t.TempDir()
		c.WithRTK("mirror", source.Ref("app"), mirror.Ref("app")).OK()
	}
	run()
	twin := mirror.Get("app:1" + clitest.TwinSuffix)
	source.Requests()
	run()
	clitest.Same(t, "downloads", len(kit.Matching(source.Requests(), `^GET .*/(manifests|blobs)/`)), 0)

	mirror.Put("app:1"+clitest.TwinSuffix, edits["entrypoint"](twin))
	run()
	clitest.Same(t, "the twin", mirror.Get("app:1"+clitest.TwinSuffix).Digest, twin.Digest)
}

func TestAnEditedSourceBecomesTheBase(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	c.Add(reg.Ref("app:1"), reg.Ref("app:1")).OK()
	c.Add(reg.Ref("app:1"), reg.Ref("app:1")).OK("unchanged")
	source := edits["entrypoint"](reg.Get("app:1"))
	reg.Put("app:1", source)

	c.Add(reg.Ref("app:1"), reg.Ref("app:1")).OK("updated", "was edited")

	config := reg.Get("app:1").Config().Config
	clitest.Same(t, "the recorded base", config.Labels["io.github.rtk-inject.base.digest"], source.Digest.String())
	clitest.Same(t, "the edit", config.Entrypoint, []string{"/other"})
	c.Add(reg.Ref("app:1"), reg.Ref("app:1")).OK("unchanged")
}

func TestATwinUnderItsBasesNameKeepsEveryPlatform(t *testing.T) {
	t.Parallel()
	other := kit.Image{Platform: "linux/s390x"}.Build()
	base := kit.Index(nil, kit.Image{}.Build(), other)
	c, reg := clitest.New(t), clitest.ServeBase(t, base)
	kept := c.Add("--unsupported=keep", reg.Ref("app:1"), reg.Ref("kept:1")).OK().Digest()

	c.WithRTK("mirror", "--same-tag", reg.Ref("app"), reg.Ref("mirrored")).OK()
	clitest.Same(t, "with --same-tag", reg.Get("mirrored:1").Digest.String(), kept)
	for _, flag := range []string{"--platform=linux/amd64", "--unsupported=drop"} {
		c.Add(flag, reg.Ref("app:1"), reg.Ref("app:1")).Exits(clitest.Refused, "no longer pull on linux/s390x", "--force")
		clitest.Same(t, "after "+flag, reg.Get("app:1").Digest, base.Digest)
		reg.Put("forced:1", base)
		c.Add(flag, "--force", reg.Ref("forced:1"), reg.Ref("forced:1")).OK("updated")
	}
	for _, src := range []string{"app:1", "app:1", "app@" + base.Digest.String()} {
		clitest.Same(t, "in place, from "+src, c.Add(reg.Ref(src), reg.Ref("app:1")).OK().Digest(), kept)
	}

	// If nothing has to be kept, the name makes no difference.
	reg.Put("whole:1", kit.Index(nil, kit.Image{}.Build()))
	elsewhere := c.Add(reg.Ref("whole:1")).OK().Digest()
	clitest.Same(t, "with rtk on every platform", c.Add(reg.Ref("whole:1"), reg.Ref("whole:1")).OK().Digest(), elsewhere)
}

func TestADerivedNameThatHoldsNoTwinIsKept(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	reg.Put("app:1-gpu", clitest.MarkedImage("gpu"))
	c.Add("--variant=gpu", reg.Ref("app:1")).OK()
	c.Add(reg.Ref("app:1-gpu")).Exits(clitest.Refused, `variant "gpu"`, "--force")

	name := "app:1" + clitest.TwinSuffix
	for _, theirs := range []kit.Content{clitest.MarkedImage("by hand"), kit.Artifact("application/x.chart", "application/x.data", "a")} {
		reg.Put(name, theirs)
		c.Add(reg.Ref("app:1")).Exits(clitest.Refused, reg.Ref(name), "--force")
		c.Add("--dry-run", reg.Ref("app:1"), reg.Ref("app")).Exits(clitest.Refused)
		clitest.Same(t, "their image", reg.Get(name).Digest, theirs.Digest)
		c.Add("--force", reg.Ref("app:1")).OK("updated")
		reg.Put(name, theirs)
		c.Add(reg.Ref("app:1"), reg.Ref(name)).OK("updated")
	}

	kit.WriteLayout(c.Path("images"), kit.Image{}.Build().Named("1"), clitest.MarkedImage("by hand").Named("1"+clitest.TwinSuffix))
	c.Add("oci:"+c.Path("images")+":1").Exits(clitest.Refused, "--force")
}

func TestOnlyARecordedVersionIsTakenOffATag(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	twin := c.Add(reg.Ref("app:1")).OK().Digest()
	for _, tag := range []string{"1-rtk0.49.0-gpu", "1-rtk0.49.0"} {
		reg.Put("app:"+tag, clitest.MarkedImage(tag))
		c.Add("--base-name", "--json", reg.Ref("app:"+tag)).OK()
		recorded := reg.Get("app:" + tag + clitest.TwinSuffix).Manifest().Annotations["org.opencontainers.image.base.name"]
		clitest.Same(t, "the base's name", strings.HasSuffix(recorded, ":"+tag), true)
	}
	clitest.Same(t, "the twin of app:1", reg.Get("app:1"+clitest.TwinSuffix).Digest.String(), twin)
}

func TestRefusalsNameTheirCause(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	reg := clitest.ServeBase(t, kit.Image{Config: kit.Object{"os": "", "architecture": ""}}.Build())
	c.Add(reg.Ref("app:1")).Exits(clitest.Failed, "states no platform")
	c.Add("--platform=linux/amd64", reg.Ref("app:1")).Exits(clitest.Failed, "states no platform")

	reg.Put("app:2", kit.Image{}.Build())
	c.Add(localTool(c, kit.ELF{Loader: "/lib/ld.so"}.Bytes()), reg.Ref("app:2")).Exits(clitest.Failed, "cannot add rg to linux/amd64")
}
