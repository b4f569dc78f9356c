package cli_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const newerVersion = "9.0.0-standin"

// withNewerRTK returns a command line with another version and another build of rtk.
func withNewerRTK(t *testing.T) *clitest.CLI {
	c := clitest.New(t, kit.ELF{Padding: 99})
	c.RTK[1] = newerVersion
	return c
}

func TestAnUpgradeGivesWhatTheSameFlagsWould(t *testing.T) {
	t.Parallel()
	old, newer := clitest.New(t), withNewerRTK(t)
	reg := clitest.ServeBase(t, kit.Image{Layers: [][]kit.File{kit.UsualLayer("a"), {
		kit.Dir("real"), kit.Symlink("srv", "real"), kit.Dir("etc"), kit.Dir("etc/codex"), kit.Text(codexHooks, `{"hooks":{}}`).With(0o664, 7, 7),
	}}}.Build())
	flagsOf := func(c *clitest.CLI) []string {
		return append(everyExtra(c), "--copy", tree(c, "tree", 0o022)+":/srv/tree", "--env=PATH=/opt:$PATH", "--env=TZ=UTC", "--label=team=a", "--variant=gpu")
	}
	old.Add(append(flagsOf(old), reg.Ref("app:1"))...).OK()
	source := reg.Ref("app:1-gpu" + clitest.TwinSuffix)
	clitest.Same(t, "with the same rtk", old.Add(source, reg.Ref("copy:1")).OK().Digest(), reg.Get("app:1-gpu"+clitest.TwinSuffix).Digest.String())
	if err := os.RemoveAll(old.Dir); err != nil {
		t.Fatal(err)
	}

	if out := newer.Add("--verify", source).OK("created"); strings.Contains(out.Stderr, "warning") {
		t.Error(out.Stderr)
	}
	name := "app:1-gpu-rtk" + newerVersion
	newer.Add(source).OK("unchanged")
	newer.Add(reg.Ref(name), reg.Ref(name)).OK("unchanged")

	newer.Add(append(flagsOf(newer), reg.Ref("app:1"), reg.Ref("direct:1"))...).OK()
	clitest.Same(t, "the config", string(reg.Get(name).RawConfig()), string(reg.Get("direct:1").RawConfig()))
	clitest.Same(t, "the digest", reg.Get(name).Digest, reg.Get("direct:1").Digest)
}

func TestAFlagReplacesWhatTheTwinHadOfItsKind(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	c.Add(append(everyExtra(c), "--env=A=1", "--label=a=1", reg.Ref("app:1"), reg.Ref("twin:1"))...).OK()
	otherTool := "--tools=" + c.Write("other.yaml", []byte(strings.Replace(toolsFile("tools/download", standInTool), "rg:", "fd:", 1)))
	all := []string{"A=1", "a", "/etc/rtk/config.toml", "/usr/local/bin/rg", "/" + codexHooks, "/" + claudeSettings, "/usr/local/bin/rtk-hook", "/" + sbomPath}

	for _, tc := range []struct {
		flags      []string
		gone, came string
	}{
		{[]string{"--env=B=2"}, "A=1", "B=2"},
		{[]string{"--label=b=2"}, "a", "b"},
		{[]string{"--copy=" + c.Write("x", nil) + ":/x"}, "/etc/rtk/config.toml", "/x"},
		{[]string{otherTool}, "/usr/local/bin/rg", "/usr/local/bin/fd"},
		{[]string{"--hook=claude", "--hook-file=" + c.Path("rtk-hook")}, "/" + codexHooks, "/" + claudeSettings},
	} {
		withNewerRTK(t).Add(append(tc.flags, reg.Ref("twin:1"), reg.Ref("twin:2"))...).OK()
		twin := reg.Get("twin:2")
		has := twin.Config().Config.Env
		for key := range twin.Config().Config.Labels {
			has = append(has, key)
		}
		for _, file := range twin.TopLayer() {
			has = append(has, "/"+file.Name)
		}
		for _, thing := range append(all, tc.came) {
			clitest.Same(t, tc.flags[0]+" leaves "+thing, slices.Contains(has, thing), thing != tc.gone)
		}
	}
}

func TestAnUpgradeKeepsSettingsThatWereCopiedAndHooked(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	settings := c.Write("hooks.json", []byte(`{"description":"ours","hooks":{}}`))
	c.Add("--hook=codex", "--hook-file="+c.Write("hook", standInHook), "--copy", settings+":/"+codexHooks, reg.Ref("app:1"), reg.Ref("twin:1")).OK()

	withNewerRTK(t).Add(reg.Ref("twin:1"), reg.Ref("twin:2")).OK()

	content := func(name string) string {
		files := reg.Get(name).TopLayer()
		return string(files[slices.IndexFunc(files, func(f kit.File) bool { return f.Name == codexHooks })].Body)
	}
	clitest.Same(t, "the settings", content("twin:2"), content("twin:1"))
}

func TestVerifyUnderstandsAVariant(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	c.Add("--variant=gpu", reg.Ref("app:1")).OK()
	name := "app:1-gpu" + clitest.TwinSuffix
	clitest.Same(t, "the label", reg.Get(name).Config().Config.Labels["io.github.rtk-inject.variant"], "gpu")
	c.Run(append([]string{"verify", "--base", reg.Ref("app:1"), reg.Ref(name)}, c.RTK[2:]...)...).OK() // the version comes from the tag
	c.WithRTK("verify", "--variant=gpu", reg.Ref(name)).OK()
	c.WithRTK("verify", "--variant=cpu", reg.Ref(name)).Exits(clitest.Refused).Row("variant", "failed", `"gpu"`)
	c.Add("--variant=a/b", reg.Ref("app:1")).Exits(clitest.WrongUsage, "variant")
}

func TestAnUpgradeKeepsItsVariantUnderAnyName(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	c.Add("--variant=gpu", reg.Ref("app:1"), reg.Ref("app:prod")).OK()
	reg.Put("app:1-gpu"+clitest.TwinSuffix, edits["entrypoint"](reg.Get("app:prod")))
	for source, name := range map[string]string{"app:prod": "app:prod", "app:1-gpu" + clitest.TwinSuffix: "app:1-gpu"} {
		withNewerRTK(t).Add(reg.Ref(source)).OK("created")
		withNewerRTK(t).Add(reg.Ref(source)).OK("unchanged")
		clitest.Same(t, source, reg.Get(name + "-rtk" + newerVersion).Config().Config.Labels["io.github.rtk-inject.variant"], "gpu")
	}
}

func TestATwinThatWasConvertedToOCIIsStillUpgraded(t *testing.T) {
	t.Parallel()
	twin, _ := clitest.New(t).TwinOf(kit.Image{Docker: true}.Build())
	// As skopeo does, write the config anew with its keys sorted.
	converted := edited(twin, string(twin.RawConfig()), string(kit.JSON(kit.Decode[kit.Object](twin.RawConfig()))))
	converted = withManifest(converted, func(m kit.Object) {
		m["mediaType"], m["config"].(kit.Object)["mediaType"] = types.OCIManifestSchema1, types.OCIConfigJSON
		for _, layer := range m["layers"].([]any) {
			layer.(kit.Object)["mediaType"] = types.OCILayer
		}
	})
	converted.MediaType = types.OCIManifestSchema1

	upgraded, _ := withNewerRTK(t).TwinOf(converted)

	clitest.Same(t, "layers", len(upgraded.Manifest().Layers), len(twin.Manifest().Layers))
}
