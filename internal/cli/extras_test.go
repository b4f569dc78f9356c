package cli

import (
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const (
	sbomPath       = "usr/local/share/sbom/rtk-inject.spdx.json"
	claudeSettings = "etc/claude-code/managed-settings.d/50-rtk-hook.json"
	codexHooks     = "etc/codex/hooks.json"
)

var standInHook = kit.ELF{Padding: 3}.Bytes()

// everyExtra returns flags for one of each.
func (c *cli) everyExtra() []string {
	return []string{
		"--hook=claude,codex", "--hook-file=" + c.write("rtk-hook", standInHook), c.localTool(standInTool),
		"--copy=" + c.write("config.toml", []byte("a = 1\n")) + ":/etc/rtk/", "--sbom",
	}
}

func TestAddMirrorAndServeAgreeOnExtras(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	flags := c.everyExtra()
	want := c.add(append(flags, reg.Ref("app:1"), reg.Ref("added"))...).digest()

	c.withRTK("mirror", append(flags, reg.Ref("app"), reg.Ref("mirrored"))...).ok()
	config := c.write("mirror.yaml", []byte("repositories:\n  - source: "+reg.Ref("app")+"\n    destination: "+reg.Ref("configured")+`
    hook: [codex, claude]
    hook-file: rtk-hook
    tools: tools/tools.yaml
    copy: [config.toml:/etc/rtk/config.toml]
    sbom: true
`))
	c.wait(c.process("mirror", "--config", config)).ok()
	s := c.serve(reg.Host, flags...)

	same(t, "mirror", reg.Get("mirrored:1"+twinSuffix).Digest.String(), want)
	same(t, "mirror's config", reg.Get("configured:1"+twinSuffix).Digest.String(), want)
	same(t, "serve", kit.Digest(s.get(servedTwin).is(http.StatusOK).body).String(), want)
	for _, layer := range reg.Get("added:1" + twinSuffix).Manifest().Layers {
		same(t, "a served layer", kit.Digest(s.get("/v2/app/blobs/"+layer.Digest.String()).is(http.StatusOK).body), layer.Digest)
	}
}

func TestExtrasKeepTheirDigest(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	twin, _ := c.twinOf(imageOf(), c.localTool(standInTool), "--copy", c.tree("tree", 0o022)+":/opt/tree", "--sbom")
	same(t, "the layer that people pin", twin.Manifest().Layers[3].Digest.Hex, "9ff8a7c8eb762e7d21f1f169f138cf143d54032994eea8fdcd8af43e7a3ee60f")
}

func TestServeRefusesAFileThatChangedAfterItsStart(t *testing.T) {
	t.Parallel()
	c, reg, _ := servedApp(t)
	s := c.serve(reg.Host, "--copy", c.write("file", []byte("old"))+":/file")
	for _, content := range []string{"new", "longer", ""} {
		c.write("file", []byte(content))
		if reply := s.get(servedTwin); reply.StatusCode == http.StatusOK || !strings.Contains(s.log.String(), "has changed since") {
			t.Errorf("with %q: %s\n%s", content, reply.Status, s.log)
		}
	}
}

func TestTheSBOMListsAllThatWasPlaced(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	twin, _ := c.twinOf(imageOf(), c.everyExtra()...)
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
	same(t, "the files", listed, placed)
	var purls []string
	for _, p := range doc.Packages {
		purls = append(purls, p.PackageExternalReferences[0].Locator)
	}
	same(t, "the packages", purls, []string{
		"pkg:cargo/rtk@0.0.0-standin?vcs_url=git%2Bhttps%3A%2F%2Fgithub.com%2Frtk-ai%2Frtk", "pkg:generic/rg@1.10", "pkg:generic/rtk-hook",
	})
}

func TestHookKeepsTheBasesSettings(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	hook := []string{"--hook", "claude,codex", "--hook-file", c.write("rtk-hook", standInHook)}
	theirs := `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "theirs"}]}]}}`
	holds := func(image kit.Content, name string, phrases ...string) {
		t.Helper()
		for _, phrase := range phrases {
			if content := string(fileIn(t, image, name).Body); !strings.Contains(content, phrase) {
				t.Errorf("%s lacks %q:\n%s", name, phrase, content)
			}
		}
	}

	twin, out := c.twinOf(imageOf(kit.Text("opt/hooks.json", theirs).With(0o664, 0, 50), kit.Symlink(codexHooks, "/opt/hooks.json")), append(hook, "--quiet")...)
	holds(twin, claudeSettings, "/usr/local/bin/rtk-hook claude")
	holds(twin, "opt/hooks.json", "/usr/local/bin/rtk-hook codex", "theirs")
	same(t, "the merged file", describe([]kit.File{fileIn(t, twin, "opt/hooks.json")}), []string{"opt/hooks.json 664 0:50"})
	same(t, "rtk-hook", fileIn(t, twin, "usr/local/bin/rtk-hook").Body, standInHook)
	same(t, "the warnings", out.stderr, "")

	twin, _ = c.twinOf(imageOf(), append(hook, "--copy", c.write("hooks.json", []byte(theirs))+":/"+codexHooks)...)
	holds(twin, codexHooks, "/usr/local/bin/rtk-hook codex", "theirs")

	for file, content := range map[string]string{
		"etc/claude-code/managed-settings.json":          `{"disableAllHooks": true}`,
		"etc/claude-code/managed-settings.d/90-off.json": `{"disableAllHooks": true}`,
		"etc/codex/config.toml":                          "[features]\nhooks = false\n",
	} {
		_, out = c.twinOf(imageOf(kit.Text(file, content)), hook...)
		out.ok("warning", "the hook may have no effect", file)
	}
	c.add(append(hook, serveBase(t, imageOf(kit.Text(codexHooks, "{broken"))).Ref("app:1"))...).exits(1, codexHooks)
}

func TestHookRefusals(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), serveBase(t, imageOf())
	file := "--hook-file=" + c.write("rtk-hook", standInHook)
	add := func(args ...string) outcome { return c.add(append(args, reg.Ref("app:1"))...) }

	add("--hook=clod", file).exits(exitUsage, `"clod"`, "claude")
	add("--hook=hermes", file).exits(exitUsage, "Hermes has no system-wide settings")
	add(file).exits(exitUsage, "no agent")
	add("--hook=claude", file, "--no-scan").exits(exitUsage, "settings")
	add("--hook=claude").exits(1, "no rtk-hook for Linux", "--hook-file")
	add("--hook=claude", "--hook-file", c.write("mac", []byte("\xcf\xfa\xed\xfe"))).exits(1, "not a Linux ELF")
	add("--hook=claude", file, "--hook-file", c.write("other", standInTool)).exits(1, "different builds for amd64")
	noWrites(t, reg)
}

func TestHookComesWithAnInstall(t *testing.T) {
	t.Parallel()
	c := newCLI(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	reg := serveBase(t, kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build()))
	hooks := [][]byte{standInHook, standInToolARM}
	for i, arch := range []string{"amd64", "arm64"} {
		c.write("prefix/libexec/rtk-inject/rtk-hook-linux-"+arch, hooks[i])
	}
	c.write("prefix/bin/rtk-hook", []byte("\xcf\xfa\xed\xfe for macOS"))
	cmd := c.process("add", "--hook", "codex", reg.Ref("app:1"))
	c.must(exec.Command("cp", cmd.Path, c.path("prefix/bin/rtk-inject")).Run())
	c.must(os.Symlink("prefix/bin/rtk-inject", c.path("rtk-inject")))
	cmd.Path = c.path("rtk-inject")

	c.wait(cmd).ok()

	for i, image := range reg.Get("app:1" + twinSuffix).Children() {
		if got := fileIn(t, image, "usr/local/bin/rtk-hook").Body; !slices.Equal(got, hooks[i]) {
			t.Errorf("%s has another rtk-hook", image.Platform)
		}
	}
}
