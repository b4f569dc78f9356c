package cli_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

var (
	standInTool    = kit.ELF{Padding: 7}.Bytes()
	standInToolARM = kit.ELF{Padding: 7, Arch: "arm64"}.Bytes()
)

// toolsFile pins the tool rg to data at from. more continues its one build.
func toolsFile(from string, data []byte, more ...string) string {
	return fmt.Sprintf("version: 1\ntools:\n  rg:\n    version: 1.10\n    builds:\n      - platform: linux/amd64\n        from: %s\n        sha256: %s\n",
		from, kit.Digest(data).Hex) + "        " + strings.Join(more, "\n        ") + "\n"
}

// localTool writes data and a tools file for it, and returns the flag.
func localTool(c *clitest.CLI, data []byte, more ...string) string {
	c.Write("tools/download", data)
	return "--tools=" + c.Write("tools/tools.yaml", []byte(toolsFile("download", data, more...)))
}

func zipOf(name string, content []byte) []byte {
	var buf bytes.Buffer
	zw := zip.NewWriter(&buf)
	kit.Must(kit.Must(zw.Create(name)).Write(content))
	_ = zw.Close() // memory cannot fail
	return buf.Bytes()
}

func TestToolsComeBareOrInAnArchive(t *testing.T) {
	t.Parallel()
	archive := kit.Tar(kit.Text("rg-1/README", ""), kit.Program("./rg-1/rg", standInTool), kit.Symlink("rg", "rg-1/rg"))
	for name, tc := range map[string]struct {
		data           []byte
		member, phrase string
	}{
		"bare":             {data: standInTool},
		"bare and gzipped": {data: kit.Gzip(standInTool)},
		"tar":              {data: archive, member: "rg-1/rg"},
		"tar.gz":           {data: kit.Gzip(archive), member: "./rg-1/rg"},
		"tar.zst":          {data: kit.Zstd(archive), member: "rg-1/rg"},
		"zip":              {data: zipOf("rg-1/rg", standInTool), member: "rg-1/rg"},
		"no member":        {kit.Gzip(archive), "", "name the executable in it as member"},
		"no zip member":    {zipOf("rg", standInTool), "", "name the executable in it as member"},
		"wrong member":     {archive, "bin/rg", "no member bin/rg, but has rg-1/rg"},
		"needless member":  {standInTool, "rg", "leave out member"},
		"link":             {archive, "rg", "is a link to rg-1/rg"},
		"twice":            {kit.Tar(kit.Program("rg", standInTool), kit.Program("rg", nil)), "rg", "twice"},
		"cut short":        {kit.Gzip(archive)[:200], "rg-1/rg", "unexpected EOF"},
		"script":           {[]byte("#!/bin/sh\n"), "", "not a Linux ELF"},
		"wrong platform":   {standInToolARM, "", "a build for arm64, not amd64"},
	} {
		t.Run(name, func(t *testing.T) {
			c, reg := clitest.New(t), clitest.ServeBase(t, imageOf())
			out := c.Add(localTool(c, tc.data, "member: "+tc.member), reg.Ref("app:1"), reg.Ref("twin:1"))
			if tc.phrase != "" {
				out.Exits(1, "rg 1.10", tc.phrase)
				clitest.NoWrites(t, reg)
				return
			}
			out.OK()
			clitest.Same(t, "the layer", clitest.Describe(reg.Get("twin:1").TopLayer())[3:], []string{"usr/local/bin/rg 755 0:0"})
			clitest.Same(t, "the tool", fileIn(t, reg.Get("twin:1"), "usr/local/bin/rg").Body, standInTool)
		})
	}
}

func TestToolsAreDownloadedOnceAndHashedFirst(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, imageOf())
	var downloads atomic.Int32
	server := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = w.Write(standInTool)
	}))
	server.Start()
	from := strings.Replace(server.URL, "//", "//user:secret@", 1) + "/@scope/rg?signature=secret"
	tools := func(data []byte) string { return "--tools=" + c.Write("tools.yaml", []byte(toolsFile(from, data))) }

	refused := c.Add(tools([]byte("other")), reg.Ref("app:1")).Exits(clitest.Refused, "checksum mismatch", server.URL+"/@scope/rg")
	clitest.NoWrites(t, reg)
	downloads.Store(0)
	c.Add(tools(standInTool), "--sbom", reg.Ref("app:1")).OK("created")
	c.Add(tools(standInTool), reg.Ref("app:1"), reg.Ref("other")).OK("created")
	clitest.New(t).Add(tools(standInTool), "--sbom", reg.Ref("app:1")).OK("unchanged")

	clitest.Same(t, "the downloads", downloads.Load(), 1)
	sbom := string(fileIn(t, reg.Get("app:1"+clitest.TwinSuffix), sbomPath).Body)
	if strings.Contains(refused.Stderr+sbom, "secret") || !strings.Contains(sbom, server.URL+"/@scope/rg") {
		t.Errorf("want the URL without its secrets in:\n%s%s", refused.Stderr, sbom)
	}

	local := localTool(c, standInTool)
	c.Add(local, reg.Ref("app:1")).OK()
	c.Write("tools/download", []byte("no archive, and never unpacked"))
	c.Add(local, reg.Ref("app:1"), reg.Ref("third")).Exits(clitest.Refused, "checksum mismatch")
}

func TestAToolThatCannotRunMakesThePlatformUnsupported(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	index := kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build())
	tools := localTool(c, standInTool)

	dropped, out := c.TwinOf(index, tools)
	out.OK("dropped linux/arm64", "rg 1.10 has no build for arm64")
	clitest.Same(t, "the platforms", len(dropped.Children()), 1)
	kept, _ := c.TwinOf(index, tools, "--unsupported", "keep")
	clitest.Same(t, "the kept image", kept.Children()[1].Digest, index.Children()[1].Digest)
	failed := c.Add(tools, "--unsupported", "fail", clitest.ServeBase(t, index).Ref("app:1")).Exits(1, "rg 1.10 has no build")
	if strings.Contains(failed.Stderr, "--rtk-") {
		t.Errorf("another rtk would not help:\n%s", failed.Stderr)
	}

	tools = localTool(c, kit.ELF{Loader: "/lib/ld.so", Needs: map[string][]string{"libpcre.so": {"V2"}}}.Bytes())
	loader := kit.Program("lib/ld.so", kit.ELF{}.Bytes())
	library := func(version string) kit.File {
		return kit.Text("lib/libpcre.so", string(kit.ELF{Provides: []string{version}}.Bytes()))
	}
	for phrase, base := range map[string]kit.Content{
		"lacks the loader": imageOf(), "lacks libpcre.so": imageOf(loader), "needs V2": imageOf(loader, library("V1")),
	} {
		reg := clitest.ServeBase(t, base)
		c.Add(tools, reg.Ref("app:1"), reg.Ref("twin")).Exits(1, "rg cannot run", phrase)
		clitest.NoWrites(t, reg)
	}
	c.TwinOf(imageOf(loader, library("V2")), tools)
	c.Add(tools, "--no-scan", clitest.ServeBase(t, imageOf()).Ref("app:1")).Exits(1, "rg cannot run")
}

func TestToolsFiles(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, imageOf())
	c.Write("rg", standInTool)
	good, sum := toolsFile("rg", standInTool), kit.Digest(standInTool).Hex
	add := func(content string) clitest.Outcome {
		return c.Add("--sbom", "--tools", c.Write("tools.yaml", []byte(content)), reg.Ref("app:1"))
	}
	want := add(good).Digest()
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"),
		"---\n" + good + "---\n# the end\n",
		strings.NewReplacer("1.10", `"1.10"`, "amd64", "x86_64", sum, "sha256:"+strings.ToUpper(sum), "from: rg", "from: "+c.Path("rg")).Replace(good),
	} {
		clitest.Same(t, saved, add(saved).OK("unchanged").Digest(), want)
	}
	for _, tc := range [][3]string{
		{"sha256:", "sha265:", `line 8: unknown key "sha265"`},
		{"builds:", "Builds:", `line 5: unknown key "Builds"`},
		{"sha256: " + sum, "", "line 6: rg: sha256 is missing"},
		{sum, sum[1:], "64 hex digits"},
		{"from: rg", "from: ftp://localhost/rg", "neither an http or https URL nor a path"},
		{"from: rg", "from: rg\n        from: rg", "line 8"},
		{"linux/amd64", "darwin/arm64", "line 6: rg: the platform"},
		{"    builds:", "\tbuilds:", "line 5: not YAML: indent with spaces"},
		{"builds:\n", "builds:\u00a0\n", "line 5: not YAML: a no-break space"},
		{"        sha256:", "       sha256:", "line 8: not YAML: did not find expected '-' indicator; check its indentation"},
		{"- platform", "  platform", "line 6: want a list"},
		{"version: 1\n", "version: 2\nnew: key\n", "line 1: this rtk-inject reads version 1"},
		{"version: 1\n", "", "want `version: 1`"},
		{"  rg:", "  ../rg:", "cannot be the name of a command"},
		{"    builds:", "    purl: rg\n    builds:", "is not a package URL"},
		{"  rg:", "  rtk:", "rtk is always added"},
		{good, good + "      - {platform: linux/amd64, from: x, sha256: " + sum + "}", "two builds for amd64"},
		{good, good + "---\n" + good, "a second document"},
		{good, "", "lists nothing"},
	} {
		add(strings.Replace(good, tc[0], tc[1], 1)).Exits(clitest.WrongUsage, "tools.yaml", tc[2])
	}
}

func TestAToolThatTheBaseShadowsIsRefused(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	base := kit.Image{
		Layers:   [][]kit.File{{kit.Program("opt/bin/rg", nil)}},
		Settings: kit.Object{"Env": []string{"PATH=/opt/bin"}},
	}.Build()
	c.Add(clitest.ServeBase(t, base).Ref("app:1"), localTool(c, standInTool)).Exits(clitest.Refused, "another rg first, at /opt/bin/rg")
}
