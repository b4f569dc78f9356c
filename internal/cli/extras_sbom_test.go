package cli_test

import (
	"os"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestAnSBOMIsValidSPDXOrRefused(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, imageOf())
	c.Write("rg", standInTool)
	add := func(line string, flags ...string) clitest.Outcome {
		tools := c.Write("tools.yaml", []byte(toolsFile("rg", standInTool)+"\n    "+line+"\n"))
		return c.Add(append(flags, "--tools", tools, reg.Ref("app:1"), reg.Ref("twin:1"))...)
	}
	for _, licence := range []string{"Apache 2.0", "MIT/Apache-2.0", "MIT, Zlib", "BSD", "MIT OR", "DocumentRef-a:LicenseRef-b"} {
		add("license: "+licence, "--sbom").Exits(2, "line ", licence, "not an SPDX expression")
	}
	add("purl: pkg:rip grep", "--sbom").Exits(2, "not a package URL")
	clitest.NoWrites(t, reg)

	add("license: Apache 2.0").OK() // nothing reads it without an SBOM
	for _, licence := range []string{"NOASSERTION", "(MIT OR Unlicense) AND Apache-2.0 WITH LLVM-exception", "GPL-2.0+", "MIT AND LicenseRef-Acme"} {
		add("license: "+licence, "--sbom").OK()
	}
	sbom := kit.Decode[struct{ HasExtractedLicensingInfos []struct{ LicenseID string } }](
		fileIn(t, reg.Get("twin:1"), "usr/local/share/sbom/rtk-inject.spdx.json").Body)
	clitest.Same(t, "the licences that it defines", sbom.HasExtractedLicensingInfos, []struct{ LicenseID string }{{"LicenseRef-Acme"}})
}

func TestFilesOfToolsAndRTKHaveLimits(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, imageOf())
	huge := c.Write("huge", nil)
	must(c, os.Truncate(huge, 4<<30)) // it is sparse
	c.Add("--tools", huge, reg.Ref("app:1")).Exits(2, "limit of 1 MiB")
	c.Add("--tools", c.Path("missing"), reg.Ref("app:1")).Exits(2, "no such file")
	c.Add("--rtk-checksums", huge, reg.Ref("app:1")).Exits(1, "limit of 4 MiB")
	c.Add("--rtk-file", huge, reg.Ref("app:1")).Exits(1, "limit of 256 MiB")
	c.Add("--tools", c.Write("tools.yaml", []byte(toolsFile(huge, nil))), reg.Ref("app:1")).Exits(1, "limit of 256 MiB")

	long := strings.Replace(toolsFile("rg", nil), "sha256: ", "sha256: "+strings.Repeat("a", 1<<16), 1)
	if out := c.Add("--tools", c.Write("tools.yaml", []byte(long)), reg.Ref("app:1")).Exits(2); len(out.Stderr) > 1000 {
		t.Errorf("the error has %d bytes", len(out.Stderr))
	}
}
