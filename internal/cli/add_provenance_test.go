package cli_test

import (
	"os"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestProvenanceNamesEveryInput(t *testing.T) {
	t.Parallel()
	base := kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build())
	c, reg := clitest.New(t), clitest.ServeBase(t, base)
	tool, config := kit.ELF{Padding: 7}.Bytes(), []byte("a = 1\n")
	c.Write("jq", tool)
	tools := c.Write("tools.yaml", []byte("version: 1\ntools:\n  jq:\n    version: '1.7'\n    builds:\n"+
		"      - {platform: linux/amd64, from: jq, sha256: "+kit.Digest(tool).Hex+"}\n"))
	file := c.Path("provenance.json")
	add := func(flags ...string) clitest.Outcome {
		return c.Add(append(flags, reg.Ref("app:1"), "--tools", tools, "--copy", c.Write("config", config)+":/etc/config", "--env", "A=1")...)
	}

	add("--provenance", file, "--dry-run").OK()
	if _, err := os.Stat(file); err == nil {
		t.Error("a dry run wrote the file")
	}
	add("--provenance", c.Path("missing/file")).Exits(1, "missing")
	clitest.NoWrites(t, reg)

	add("--provenance", file).OK("created")
	first := kit.Must(os.ReadFile(file))
	got := kit.Decode[struct {
		BuildDefinition struct {
			ExternalParameters   struct{ Env []string }
			ResolvedDependencies []struct {
				Name        string
				Digest      struct{ SHA256 string }
				Annotations map[string]string
			}
		}
	}](first).BuildDefinition
	digests := map[string]string{}
	for _, dependency := range got.ResolvedDependencies {
		digests[dependency.Name] += dependency.Digest.SHA256
		if dependency.Name == "rtk" {
			clitest.Same(t, "rtk's origin", dependency.Annotations, map[string]string{
				"platform": "linux/amd64", "origin": "local file", "vouchedBy": "given digest",
				"originDigest": kit.Digest(kit.ELF{}.Bytes()).String(),
			})
		}
	}
	clitest.Same(t, "the inputs", digests, map[string]string{
		"base": base.Digest.Hex, "rtk": kit.Digest(kit.ELF{}.Bytes()).Hex, "jq": kit.Digest(tool).Hex, "/etc/config": kit.Digest(config).Hex,
	})
	clitest.Same(t, "the variables", got.ExternalParameters.Env, []string{"A=1"})
	if strings.Contains(string(first), c.Dir) {
		t.Errorf("it has a local path:\n%s", first)
	}

	c.Write("provenance.json", nil)
	add("--provenance", file).OK("unchanged")
	clitest.Same(t, "a rerun's", string(kit.Must(os.ReadFile(file))), string(first))
}

func TestProvenanceReplacesNoImage(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	layout := stored(c, kit.Image{}.Build().Named("1"))
	c.Add(layout, c.Path("a.tar")).OK()
	c.Add(layout, c.Path("b.tar"), "--provenance", c.Path("b.tar")).Exits(2, "a file of its own")
	c.Add(c.Path("a.tar"), c.Path("b.tar"), "--provenance", c.Path("./a.tar")).Exits(2, "a file of its own")

	kit.WriteLayout(c.Path("two"), kit.Image{}.Build().Named("1"), kit.Image{}.Build().Named("2"))
	c.Add(c.Path("two"), "--provenance", c.Path("p.json")).Exits(2, "name one of: 1, 2")
}
