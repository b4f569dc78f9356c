package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestVerifyChecksEachExtra(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	theirs := kit.Text(codexHooks, `{"hooks": {"Stop": []}, "theirs": 1}`)
	baseLayer := append(kit.UsualLayer(""), kit.Dir("etc/codex"), theirs, kit.Symlink("opt", "usr/local"))
	settings := kit.Object{"Env": []string{"PATH=/usr/sbin:/usr/local/bin", "RTK_TELEMETRY_DISABLED=1"}, "User": "7"}
	reg := clitest.ServeBase(t, kit.Image{Layers: [][]kit.File{baseLayer}, Settings: settings}.Build())
	for i := range 300 {
		c.Write(fmt.Sprint("tree/many/", i), nil)
	}
	flags := append(everyExtra(c), "--copy", tree(c, "tree", 0o022)+":/opt/tree")
	verify := func(image string, args ...string) clitest.Outcome {
		return c.WithRTK("verify", append(args, reg.Ref(image))...)
	}
	withBase := append(slices.Clip(flags), "--base", reg.Ref("app:1"))

	c.Add(append(flags, "--verify", reg.Ref("app:1"), reg.Ref("twin:1"))...).OK()
	c.AddWithEnv([]string{"SOURCE_DATE_EPOCH=1700000000"}, append(flags, "--verify", reg.Ref("app:1"), reg.Ref("dated:1"))...).OK()
	if out := verify("twin:1", withBase...).OK().Stdout; !strings.Contains(out, "/usr/local/bin/rg, "+kit.Digest(standInTool).String()) {
		t.Errorf("the tool has no row:\n%s", out)
	}
	verify("dated:1", withBase...).OK()
	verify("twin:1", append(slices.Clip(flags), "--base", reg.Ref("dated:1"))...).OK()
	verify("twin:1").OK()
	if out := verify("twin:1", "--sbom").Exits(clitest.Refused).Stdout; !strings.Contains(out, "repeat every --hook") {
		t.Errorf("the SBOM's row has no hint:\n%s", out)
	}
	verify("twin:1", "--base", reg.Ref("app:1")).Exits(clitest.Refused)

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
		{change: kit.Text(codexHooks, ours).With(0o600, 0, 0), finding: "user 7 may not use /" + codexHooks},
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
		out := verify("changed:1", args...).Exits(clitest.Refused)
		if !strings.Contains(out.Stdout+out.Stderr, tc.finding) {
			t.Errorf("want %q in:\n%s%s", tc.finding, out.Stdout, out.Stderr)
		}
	}
}
