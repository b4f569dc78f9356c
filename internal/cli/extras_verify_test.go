package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestVerifyChecksEachExtra(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	theirs := kit.Text(codexHooks, `{"hooks": {"Stop": []}, "theirs": 1}`)
	baseLayer := append(kit.UsualLayer(""), kit.Dir("etc/codex"), theirs, kit.Symlink("opt", "usr/local"))
	settings := kit.Object{"Env": []string{"PATH=/usr/sbin:/usr/local/bin", "RTK_TELEMETRY_DISABLED=1"}}
	reg := serveBase(t, kit.Image{Layers: [][]kit.File{baseLayer}, Settings: settings}.Build())
	for i := range 300 {
		c.write(fmt.Sprint("tree/many/", i), nil)
	}
	flags := append(c.everyExtra(), "--copy", c.tree("tree", 0o022)+":/opt/tree")
	verify := func(image string, args ...string) outcome {
		return c.withRTK("verify", append(args, reg.Ref(image))...)
	}
	withBase := append(slices.Clip(flags), "--base", reg.Ref("app:1"))

	c.add(append(flags, "--verify", reg.Ref("app:1"), reg.Ref("twin:1"))...).ok()
	c.addWithEnv([]string{"SOURCE_DATE_EPOCH=1700000000"}, append(flags, "--verify", reg.Ref("app:1"), reg.Ref("dated:1"))...).ok()
	if out := verify("twin:1", withBase...).ok().stdout; !strings.Contains(out, "/usr/local/bin/rg, "+kit.Digest(standInTool).String()) {
		t.Errorf("the tool has no row:\n%s", out)
	}
	verify("dated:1", withBase...).ok()
	verify("twin:1", append(slices.Clip(flags), "--base", reg.Ref("dated:1"))...).ok()
	verify("twin:1").ok()
	if out := verify("twin:1", "--sbom").exits(exitRefused).stdout; !strings.Contains(out, "repeat every --hook") {
		t.Errorf("the SBOM's row has no hint:\n%s", out)
	}
	verify("twin:1", "--base", reg.Ref("app:1")).exits(exitRefused)

	twin := reg.Get("twin:1")
	layers := [][]kit.File{baseLayer, kit.Untar(twin.Blobs[twin.Manifest().Layers[1].Digest]), twin.TopLayer()}
	ours := string(fileIn(t, twin, codexHooks).Body)
	for _, tc := range []struct {
		change    kit.File
		finding   string
		needsBase bool
	}{
		{change: kit.Program("usr/local/bin/rg", standInHook), finding: "/usr/local/bin/rg has other content"},
		{change: kit.Program("usr/local/bin/rg", standInTool).With(0o4755, 0, 0), finding: "mode 4755"},
		{change: kit.Program("usr/sbin/rg", standInHook), finding: "PATH finds another rg first"},
		{change: kit.Text("usr/local/bin/.wh.rtk-hook", ""), finding: "/usr/local/bin/rtk-hook is not in the image"},
		{change: kit.Text("usr/local/tree/many/299", "x"), finding: "/opt/tree/many/299 has other content"},
		{change: kit.Symlink("usr/local/tree/link", "x"), finding: "links to x"},
		{change: kit.Text("usr/local/tree/empty", ""), finding: "is not a folder"},
		{change: kit.Text(sbomPath, "{}"), finding: sbomPath + " has other content"},
		{change: theirs, finding: "lacks the hook"},
		{change: kit.Text(codexHooks, "{broken"), finding: codexHooks},
		{change: kit.Text(codexHooks, ours).With(0o600, 0, 0), finding: "not every user is hooked"},
		{change: kit.Text("etc/codex/config.toml", "[features]\nhooks = false"), finding: "switches hooks off"},
		{kit.Text(codexHooks, strings.Replace(ours, "theirs", "others", 1)), "it replaces /" + codexHooks, true},
		{kit.Text("usr/local/tree/more", ""), "it adds /usr/local/tree/more", true},
		{kit.Dir("usr/local/tree").With(0o777, 0, 0), "it adds the folder /usr/local/tree", true},
		{kit.Dir("etc/codex").With(0o777, 0, 0), "it changes /etc/codex", true},
	} {
		reg.Put("changed:1", kit.Image{Layers: append(slices.Clip(layers), []kit.File{tc.change}), Settings: settings}.Build())
		args := flags
		if tc.needsBase {
			args = withBase
		}
		out := verify("changed:1", args...).exits(exitRefused)
		if !strings.Contains(out.stdout+out.stderr, tc.finding) {
			t.Errorf("want %q in:\n%s%s", tc.finding, out.stdout, out.stderr)
		}
	}
}
