package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const (
	sbomPath       = "usr/local/share/sbom/rtk-inject.spdx.json"
	claudeSettings = "etc/claude-code/managed-settings.d/50-rtk-hook.json"
	codexHooks     = "etc/codex/hooks.json"
)

var standInHook = kit.ELF{Padding: 3}.Bytes()

// everyExtra returns flags for one of each.
func everyExtra(c *clitest.CLI) []string {
	return []string{
		"--hook=claude,codex", "--hook-file=" + c.Write("rtk-hook", standInHook), localTool(c, standInTool),
		"--copy=" + c.Write("config.toml", []byte("a = 1\n")) + ":/etc/rtk/", "--sbom",
	}
}

func TestAddMirrorAndServeAgreeOnExtras(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	flags := everyExtra(c)
	want := c.Add(append(flags, reg.Ref("app:1"), reg.Ref("added"))...).Digest()

	c.WithRTK("mirror", append(flags, reg.Ref("app"), reg.Ref("mirrored"))...).OK()
	config := c.Write("mirror.yaml", []byte("repositories:\n  - source: "+reg.Ref("app")+"\n    destination: "+reg.Ref("configured")+`
    hook: [codex, claude]
    hook-file: rtk-hook
    tools: tools/tools.yaml
    copy: [config.toml:/etc/rtk/config.toml]
    sbom: true
`))
	c.Wait(c.Process("mirror", "--config", config)).OK()
	s := c.Serve(reg.Host, flags...)

	clitest.Same(t, "mirror", reg.Get("mirrored:1"+clitest.TwinSuffix).Digest.String(), want)
	clitest.Same(t, "mirror's config", reg.Get("configured:1"+clitest.TwinSuffix).Digest.String(), want)
	clitest.Same(t, "serve", kit.Digest(s.Get(clitest.ServedTwin).Is(http.StatusOK).Data).String(), want)
	for _, layer := range reg.Get("added:1" + clitest.TwinSuffix).Manifest().Layers {
		clitest.Same(t, "a served layer", kit.Digest(s.Get("/v2/app/blobs/"+layer.Digest.String()).Is(http.StatusOK).Data), layer.Digest)
	}
}

func TestExtrasKeepTheirDigest(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	twin, _ := c.TwinOf(imageOf(), localTool(c, standInTool), "--copy", tree(c, "tree", 0o022)+":/opt/tree", "--sbom")
	clitest.Same(t, "the layer that people pin", twin.Manifest().Layers[3].Digest.Hex, "9ff8a7c8eb762e7d21f1f169f138cf143d54032994eea8fdcd8af43e7a3ee60f")
}

func TestServeRefusesAFileThatChangedAfterItsStart(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	s := c.Serve(reg.Host, "--copy", c.Write("file", []byte("old"))+":/file")
	for _, content := range []string{"new", "longer", ""} {
		c.Write("file", []byte(content))
		if reply := s.Get(clitest.ServedTwin); reply.StatusCode == http.StatusOK || !strings.Contains(s.Log.String(), "has changed since") {
			t.Errorf("with %q: %s\n%s", content, reply.Status, s.Log)
		}
	}
}

func TestTheSBOMListsAllThatWasPlaced(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	twin, _ := c.TwinOf(imageOf(), everyExtra(c)...)
	doc := kit.Decode[spdx.Document](fileIn(t, twin, sbomPath).Body)

	placed, listed := map[string]string{}, map[string]string{}
	for _, layer := range twin.Manifest().Layers[2:] {
		for _, f := range kit.Untar(twin.Blobs[layer.Digest]) {
			if f.FileInfo().Mode().IsRegular() && f.Name != sbomPath {
				placed["./"+f.Name] = kit.Digest(f.Body).Hex
			}
		}
	}
	for _, f := range doc.Files {
		listed[f.FileName] = f.Checksums[1].Value
	}
	clitest.Same(t, "the files", listed, placed)
	var purls []string
	for _, p := range doc.Packages {
		purls = append(purls, p.PackageExternalReferences[0].Locator)
	}
	clitest.Same(t, "the packages", purls, []string{
		"pkg:cargo/rtk@0.0.0-standin?vcs_url=git%2Bhttps%3A%2F%2Fgithub.com%2Frtk-ai%2Frtk", "pkg:generic/rg@1.10", "pkg:generic/rtk-hook",
	})
}

func TestHookKeepsTheBasesSettings(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	hook := []string{"--hook", "claude,codex", "--hook-file", c.Write("rtk-hook", standInHook)}
	theirs := `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "theirs"}]}]}}`
	holds := func(image kit.Content, name string, phrases ...string) {
		t.Helper()
		for _, phrase := range phrases {
			if content := string(fileIn(t, image, name).Body); !strings.Contains(content, phrase) {
				t.Errorf("%s lacks %q:\n%s", name, phrase, content)
			}
		}
	}

	twin, out := c.TwinOf(imageOf(kit.Text("opt/hooks.json", theirs).With(0o664, 0, 50), kit.Symlink(codexHooks, "/opt/hooks.json")), append(hook, "--quiet")...)
	holds(twin, claudeSettings, "/usr/local/bin/rtk-hook claude")
	holds(twin, "opt/hooks.json", "/usr/local/bin/rtk-hook codex", "theirs")
	clitest.Same(t, "the merged file", clitest.Describe([]kit.File{fileIn(t, twin, "opt/hooks.json")}), []string{"opt/hooks.json 664 0:50"})
	clitest.Same(t, "rtk-hook", fileIn(t, twin, "usr/local/bin/rtk-hook").Body, standInHook)
	clitest.Same(t, "the warnings", out.Stderr, "")

	copied := c.Write("hooks.json", []byte(theirs))
	if err := os.Chmod(copied, 0o640); err != nil {
		t.Fatal(err)
	}
	twin, _ = c.TwinOf(imageOf(), append(hook, "--copy", copied+":/"+codexHooks)...)
	holds(twin, codexHooks, "/usr/local/bin/rtk-hook codex", "theirs")
	clitest.Same(t, "the copied file", clitest.Describe([]kit.File{fileIn(t, twin, codexHooks)}), []string{codexHooks + " 640 0:0"})

	for file, content := range map[string]string{
		"etc/claude-code/managed-settings.json":          `{"disableAllHooks": true}`,
		"etc/claude-code/managed-settings.d/90-off.json": `{"disableAllHooks": true}`,
		"etc/codex/config.toml":                          "[features]\nhooks = false\n",
	} {
		base := clitest.ServeBase(t, imageOf(kit.Text(file, content))).Ref("app:1")
		for range 2 { // A rerun is refused too.
			c.Add(append(hook, base)...).Exits(1, "the hook would not work", file)
		}
	}
	c.Add(append(hook, clitest.ServeBase(t, imageOf(kit.Text(codexHooks, "{broken"))).Ref("app:1"))...).Exits(1, codexHooks)
	c.Add(append(hook, "--env", "RTK_HOOK_POLICY=all", clitest.ServeBase(t, imageOf()).Ref("app:1"))...).Exits(1, "RTK_HOOK_POLICY", "faithful, standard")
	writable := imageOf(kit.Text("etc/gemini-cli/settings.json", "{}").With(0o664, 0, 50))
	c.Add(append(hook, "--hook=gemini", clitest.ServeBase(t, writable).Ref("app:1"))...).Exits(1, "users other than root")
}

func TestHookRefusals(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, imageOf())
	file := "--hook-file=" + c.Write("rtk-hook", standInHook)
	add := func(args ...string) clitest.Outcome { return c.Add(append(args, reg.Ref("app:1"))...) }

	add("--hook=clod", file).Exits(clitest.WrongUsage, `"clod"`, "claude")
	add("--hook=hermes", file).Exits(clitest.WrongUsage, "Hermes has no system-wide settings")
	add(file).Exits(clitest.WrongUsage, "no agent")
	add("--hook=claude", file, "--no-scan").Exits(clitest.WrongUsage, "settings")
	add("--hook=claude").Exits(1, "no rtk-hook for Linux", "--hook-file")
	add("--hook=claude", "--hook-file", c.Write("mac", []byte("\xcf\xfa\xed\xfe"))).Exits(1, "not a Linux ELF")
	add("--hook=claude", file, "--hook-file", c.Write("other", standInTool)).Exits(1, "different builds for amd64")
	large := c.Write("large", nil)
	for size, flags := range map[int64][]string{256: {"--hook-file", large}, 1: {file, "--copy", large + ":/" + claudeSettings}} {
		if err := os.Truncate(large, size<<20+1); err != nil {
			t.Fatal(err)
		}
		add(append(flags, "--hook=claude")...).Exits(1, fmt.Sprintf("limit of %d MiB", size))
	}
	clitest.NoWrites(t, reg)
}

func TestHookComesWithAnInstall(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	reg := clitest.ServeBase(t, kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build()))
	hooks := [][]byte{standInHook, standInToolARM}
	for i, arch := range []string{"amd64", "arm64"} {
		c.Write("prefix/libexec/rtk-inject/rtk-hook-linux-"+arch, hooks[i])
	}
	c.Write("prefix/bin/rtk-hook", []byte("\xcf\xfa\xed\xfe for macOS"))
	cmd := c.Process("add", "--hook", "codex", reg.Ref("app:1"))
	must(c, exec.Command("cp", cmd.Path, c.Path("prefix/bin/rtk-inject")).Run())
	must(c, os.Symlink("prefix/bin/rtk-inject", c.Path("rtk-inject")))
	cmd.Path = c.Path("rtk-inject")

	c.Wait(cmd).OK()

	for i, image := range reg.Get("app:1" + clitest.TwinSuffix).Children() {
		if got := fileIn(t, image, "usr/local/bin/rtk-hook").Body; !slices.Equal(got, hooks[i]) {
			t.Errorf("%s has another rtk-hook", image.Platform)
		}
	}
}
