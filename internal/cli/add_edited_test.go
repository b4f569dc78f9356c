package cli

import (
	"bytes"
	"maps"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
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

func TestATwinThatLostItsSettingsIsMadeAnew(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	reg := serveBase(t, kit.Image{}.Build())
	add := func(src, dst string) kit.Content {
		c.add("--env", "TZ=UTC", "--label", "team=ours", reg.Ref(src), reg.Ref(dst)).ok()
		return reg.Get(dst)
	}
	twin := add("app:1", "twin:1")
	for old, with := range map[string]string{
		"DISABLED=1": "DISABLED=0", `"RTK_TELEMETRY_DISABLED=1",`: "", "TZ=UTC": "TZ=CET", `"ours"`: `"theirs"`,
	} {
		reg.Put("twin:edited", edited(twin, old, with))
		for _, src := range []string{"twin:edited", "app:1"} {
			config := add(src, "twin:edited").Config().Config
			same(t, "the label", config.Labels["team"], "ours")
			same(t, "the variables", config.Env, twin.Config().Config.Env)
			reg.Put("twin:edited", edited(twin, old, with))
		}
	}
}

func TestForceMakesASourceThatIsATwinAnew(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	twin, _ := c.twinOf(kit.Image{}.Build())
	lying := edited(twin, "rtk-inject add # rtk", "rtk-inject add # edited")
	reg := serveBase(t, lying)

	same(t, "unforced", c.add(reg.Ref("app:1"), reg.Ref("app:2")).ok().digest(), lying.Digest.String())
	c.add("--force", reg.Ref("app:1"), reg.Ref("app:2")).ok()
	same(t, "forced", string(reg.Get("app:2").RawConfig()), string(twin.RawConfig()))
}

func TestAddVerifyNamesTheExistingTwinThatFails(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	reg := serveBase(t, kit.Image{}.Build())
	args := []string{"--verify", reg.Ref("app:1"), reg.Ref("twin:1")}
	want := c.add(args...).ok().digest()
	reg.Put("twin:1", edited(reg.Get("twin:1"), `"Env":[`, `"Env":["EXTRA=1",`))

	c.add(args...).exits(exitRefused, "the existing twin "+reg.Ref("twin:1"), "--force")

	same(t, "forced", c.add(append(args, "--force")...).ok().digest(), want)
}
