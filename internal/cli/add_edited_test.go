package cli_test

import (
	"bytes"
	"maps"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// edited returns image with a text of its config replaced, as by `crane mutate`.
func edited(image kit.Content, old, with string) kit.Content {
	config := bytes.Replace(image.RawConfig(), []byte(old), []byte(with), 1)
	manifest := image.Manifest()
	manifest.Config.Digest, manifest.Config.Size = kit.Digest(config), int64(len(config))
	raw := kit.JSON(manifest)
	image.Digest, image.Size, image.Blobs = kit.Digest(raw), int64(len(raw)), maps.Clone(image.Blobs)
	image.Blobs[image.Digest], image.Blobs[manifest.Config.Digest] = raw, config
	return image
}

// withTopLayer returns a twin with other files in its top layer, and with a config
// and labels to match. Only reading that layer can tell it from a true twin.
func withTopLayer(twin kit.Content, files ...kit.File) kit.Content {
	plain, diffIDs := kit.Tar(files...), twin.Config().RootFS.DiffIDs
	for range 2 { // the diff ID is in the list of layers, and in a label
		twin = edited(twin, diffIDs[len(diffIDs)-1].String(), kit.Digest(plain).String())
	}
	manifest, blob := twin.Manifest(), kit.Gzip(plain)
	top := &manifest.Layers[len(manifest.Layers)-1]
	top.Digest, top.Size = kit.Digest(blob), int64(len(blob))
	raw := kit.JSON(manifest)
	twin.Digest, twin.Size = kit.Digest(raw), int64(len(raw))
	twin.Blobs[twin.Digest], twin.Blobs[top.Digest] = raw, blob
	return twin
}

func TestATwinThatLostItsSettingsIsMadeAnew(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	reg := clitest.ServeBase(t, kit.Image{}.Build())
	add := func(src, dst string) kit.Content {
		c.Add("--env", "TZ=UTC", "--label", "team=ours", reg.Ref(src), reg.Ref(dst)).OK()
		return reg.Get(dst)
	}
	twin := add("app:1", "twin:1")
	for old, with := range map[string]string{
		"DISABLED=1": "DISABLED=0", `"RTK_TELEMETRY_DISABLED=1",`: "", "TZ=UTC": "TZ=CET", `"ours"`: `"theirs"`,
	} {
		reg.Put("twin:edited", edited(twin, old, with))
		for _, src := range []string{"twin:edited", "app:1"} {
			config := add(src, "twin:edited").Config().Config
			clitest.Same(t, "the label", config.Labels["team"], "ours")
			clitest.Same(t, "the variables", config.Env, twin.Config().Config.Env)
			reg.Put("twin:edited", edited(twin, old, with))
		}
	}
}

func TestForceMakesASourceThatIsATwinAnew(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	twin, _ := c.TwinOf(kit.Image{}.Build())
	lying := withTopLayer(twin, kit.Text("other", ""))
	reg := clitest.ServeBase(t, lying)

	clitest.Same(t, "unforced", c.Add(reg.Ref("app:1"), reg.Ref("app:2")).OK().Digest(), lying.Digest.String())
	c.Add("--force", reg.Ref("app:1"), reg.Ref("app:2")).OK()
	clitest.Same(t, "forced", string(reg.Get("app:2").RawConfig()), string(twin.RawConfig()))
}

func TestAddVerifyNamesTheExistingTwinThatFails(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	reg := clitest.ServeBase(t, kit.Image{}.Build())
	args := []string{"--verify", reg.Ref("app:1"), reg.Ref("twin:1")}
	want := c.Add(args...).OK().Digest()
	reg.Put("twin:1", withTopLayer(reg.Get("twin:1"), kit.Text("other", "")))
	c.Cache = t.TempDir()

	c.Add(args...).Exits(clitest.Refused, "the existing twin "+reg.Ref("twin:1"), "--force")

	clitest.Same(t, "forced", c.Add(append(args, "--force")...).OK().Digest(), want)
}

func TestTheCacheRevealsAnEditThatTheLabelsCoverUp(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	want := c.Add(reg.Ref("app:1"), reg.Ref("twin:1")).OK().Digest()
	reg.Put("twin:1", withTopLayer(reg.Get("twin:1"), kit.Text("other", "")))
	clitest.Same(t, "the twin", c.Add(reg.Ref("app:1"), reg.Ref("twin:1")).OK("updated").Digest(), want)
	c.Add(reg.Ref("app:1"), reg.Ref("twin:1")).OK("unchanged")
}
