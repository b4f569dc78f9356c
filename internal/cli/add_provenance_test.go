package cli

import (
	"os"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestProvenanceNamesEveryInput(t *testing.T) {
	t.Parallel()
	base := kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build())
	c, reg := newCLI(t), serveBase(t, base)
	tool, config := kit.ELF{Padding: 7}.Bytes(), []byte("a = 1\n")
	c.write("jq", tool)
	tools := c.write("tools.yaml", []byte("version: 1\ntools:\n  jq:\n    version: '1.7'\n    builds:\n"+
		"      - {platform: linux/amd64, from: jq, sha256: "+kit.Digest(tool).Hex+"}\n"))
	file := c.path("provenance.json")
	add := func(flags ...string) outcome {
		return c.add(append(flags, reg.Ref("app:1"), "--tools", tools, "--copy", c.write("config", config)+":/etc/config", "--env", "A=1")...)
	}

	add("--provenance", file, "--dry-run").ok()
	if _, err := os.Stat(file); err == nil {
		t.Error("a dry run wrote the file")
	}
	add("--provenance", c.path("missing/file")).exits(1, "missing")
	noWrites(t, reg)

	add("--provenance", file).ok("created")
	first := kit.Must(os.ReadFile(file))
	got := kit.Decode[struct {
		BuildDefinition struct {
			ExternalParameters   struct{ Env []string }
			ResolvedDependencies []struct {
				Name   string
				Digest struct{ SHA256 string }
			}
		}
	}](first).BuildDefinition
	digests := map[string]string{}
	for _, dependency := range got.ResolvedDependencies {
		digests[dependency.Name] += dependency.Digest.SHA256
	}
	same(t, "the inputs", digests, map[string]string{
		"base": base.Digest.Hex, "rtk": kit.Digest(kit.ELF{}.Bytes()).Hex, "jq": kit.Digest(tool).Hex, "/etc/config": kit.Digest(config).Hex,
	})
	same(t, "the variables", got.ExternalParameters.Env, []string{"A=1"})
	if strings.Contains(string(first), c.dir) {
		t.Errorf("it has a local path:\n%s", first)
	}

	c.write("provenance.json", nil)
	add("--provenance", file).ok("unchanged")
	same(t, "a rerun's", string(kit.Must(os.ReadFile(file))), string(first))
}

func TestProvenanceReplacesNoImage(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	layout := c.stored(kit.Image{}.Build().Named("1"))
	c.add(layout, c.path("a.tar")).ok()
	c.add(layout, c.path("b.tar"), "--provenance", c.path("b.tar")).exits(2, "a file of its own")
	c.add(c.path("a.tar"), c.path("b.tar"), "--provenance", c.path("./a.tar")).exits(2, "a file of its own")

	kit.WriteLayout(c.path("two"), kit.Image{}.Build().Named("1"), kit.Image{}.Build().Named("2"))
	c.add(c.path("two"), "--provenance", c.path("p.json")).exits(2, "name one of: 1, 2")
}
