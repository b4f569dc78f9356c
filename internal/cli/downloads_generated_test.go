package cli_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// rereadTraps are groups of files that lead a look-up from one file to another of an unforeseen name.
var rereadTraps = [][]kit.File{
	{kit.Symlink("bin", "usr/bin"), kit.Dir("usr/bin")},
	{kit.Symlink("home", "var/people"), kit.Dir("var/people/dev/.local/bin")},
	{kit.Symlink("usr/local/share", "../../srv/shared"), kit.Dir("srv/shared")},
	{kit.Symlink("usr/local/sbin/rtk", "/opt/x/tool-1"), kit.Program("opt/x/tool-1", placedRTK.Body)},
	{kit.Symlink("etc/group", "/nix/abc-teams"), kit.Text("nix/abc-teams", "+\nstaff:x:50:app\n")},
	{
		kit.Text("etc/claude-code/managed-settings.json", `{"a": 1}`),
		kit.Text("etc/claude-code/managed-settings.d/10-b.json", `{"b": 1}`), kit.Text("etc/codex/config.toml", "c = 1\n"),
	},
	{kit.Symlink("etc/claude-code/managed-settings.d/20-c.json", "/srv/policy.txt"), kit.Text("srv/policy.txt", `{"c": 1}`)},
	{
		kit.Text(codexHooks, `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "/srv/audit.sh"}]}]}}`),
		kit.Program("srv/audit.sh", []byte("#!/bin/sh\n")),
	},
	{kit.Text("data/tree/299", "old")},
}

// drawBase spreads some of the traps over four layers.
func drawBase(random *rand.Rand) kit.Image {
	layers := [][]kit.File{append(kit.UsualLayer(""), kit.Text("etc/passwd", "app:x:7:7::/:/bin/sh\n")), nil, nil, nil}
	for _, trap := range rereadTraps {
		if random.IntN(3) > 0 {
			for _, file := range trap {
				i := random.IntN(len(layers))
				layers[i] = append(layers[i], file)
			}
		}
	}
	for i := range layers {
		layers[i] = append(layers[i], kit.Text(fmt.Sprint("mark", i), ""))
	}
	paths := []string{auditedPath, "PATH=/home/dev/.local/bin:/bin:/usr/local/bin"}
	return kit.Image{Layers: layers, Settings: kit.Object{"Env": []string{paths[random.IntN(2)]}, "User": []string{"", "app"}[random.IntN(2)]}}
}

func TestNoRunDownloadsALayerTwice(t *testing.T) {
	t.Parallel()
	tree := clitest.New(t)
	for i := range 300 {
		tree.Write(fmt.Sprint("tree/", i), []byte("new"))
	}
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, c := rand.New(rand.NewPCG(seed, 1)), clitest.New(t)
			some := func(groups ...[]string) []string {
				return slices.Concat(slices.DeleteFunc(groups, func([]string) bool { return random.IntN(2) == 0 })...)
			}
			image := drawBase(random)
			base := image.Build()
			src, other := clitest.ServeBase(t, base), kit.Serve(t, &kit.Registry{})
			image.Layers = append(image.Layers, []kit.File{kit.Text("more", "")})
			src.Put("app:2", image.Build())
			extras := some([]string{"--hook=claude,codex", "--hook-file=" + c.Write("rtk-hook", standInHook)},
				[]string{localTool(c, standInTool)}, []string{"--sbom"}, []string{"--copy=" + tree.Path("tree") + ":/data/tree"})
			once := func(command string, args ...string) {
				t.Helper()
				c.Cache = t.TempDir()
				src.Requests()
				c.WithRTK(command, append(args, extras...)...).OK()
				clitest.Same(t, fmt.Sprint("downloads of ", command, args, extras), layerDownloads(src, base), []int{1, 1, 1, 1})
			}

			for _, dst := range []string{src.Ref("twin:1"), other.Ref("app"), c.Path([]string{"layout", "out.tar"}[random.IntN(2)])} {
				once("add", append(some([]string{"--verify"}, []string{"--no-clobber"}), src.Ref("app:1"), dst)...)
			}
			once("verify", append(some([]string{"--base", src.Ref("app:1")}), src.Ref("twin:1"))...)
			once("mirror", append(some([]string{"--verify"}), src.Ref("app"), []*kit.Server{src, other}[random.IntN(2)].Ref("mirrored"))...)

			config := "repositories:\n"
			for _, dst := range []string{"oci:" + c.Path("first"), other.Ref("second"), "oci:" + c.Path("third")} {
				config += fmt.Sprintf("  - {source: %q, destination: %q}\n", src.Ref("app"), dst)
			}
			once("mirror", append(some([]string{"--verify"}), "--jobs=1", "--config", c.Write("mirror.yaml", []byte(config)))...)

			c.Cache = t.TempDir()
			c.Serve(src.Host, extras...).Get("/v2/app/manifests/1" + clitest.TwinSuffix).Digest()
			clitest.Same(t, fmt.Sprint("downloads of serve", extras), layerDownloads(src, base), []int{1, 1, 1, 1})
		})
	}
}
