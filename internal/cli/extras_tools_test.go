package cli

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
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
func (c *cli) localTool(data []byte, more ...string) string {
	c.write("tools/download", data)
	return "--tools=" + c.write("tools/tools.yaml", []byte(toolsFile("download", data, more...)))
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
			c, reg := newCLI(t), serveBase(t, imageOf())
			out := c.add(c.localTool(tc.data, "member: "+tc.member), reg.Ref("app:1"), reg.Ref("twin:1"))
			if tc.phrase != "" {
				out.exits(1, "rg 1.10", tc.phrase)
				noWrites(t, reg)
				return
			}
			out.ok()
			same(t, "the layer", describe(reg.Get("twin:1").TopLayer())[3:], []string{"usr/local/bin/rg 755 0:0"})
			same(t, "the tool", fileIn(t, reg.Get("twin:1"), "usr/local/bin/rg").Body, standInTool)
		})
	}
}

func TestToolsAreDownloadedOnceAndHashedFirst(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), serveBase(t, imageOf())
	var downloads atomic.Int32
	server := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		_, _ = w.Write(standInTool)
	}))
	server.Start()
	from := strings.Replace(server.URL, "//", "//user:secret@", 1) + "/@scope/rg?signature=secret"
	tools := func(data []byte) string { return "--tools=" + c.write("tools.yaml", []byte(toolsFile(from, data))) }

	refused := c.add(tools([]byte("other")), reg.Ref("app:1")).exits(exitRefused, "checksum mismatch", server.URL+"/@scope/rg")
	noWrites(t, reg)
	downloads.Store(0)
	c.add(tools(standInTool), "--sbom", reg.Ref("app:1")).ok("created")
	c.add(tools(standInTool), reg.Ref("app:1"), reg.Ref("other")).ok("created")
	newCLI(t).add(tools(standInTool), "--sbom", reg.Ref("app:1")).ok("unchanged")

	same(t, "the downloads", downloads.Load(), 1)
	sbom := string(fileIn(t, reg.Get("app:1"+twinSuffix), sbomPath).Body)
	if strings.Contains(refused.stderr+sbom, "secret") || !strings.Contains(sbom, server.URL+"/@scope/rg") {
		t.Errorf("want the URL without its secrets in:\n%s%s", refused.stderr, sbom)
	}

	local := c.localTool(standInTool)
	c.add(local, reg.Ref("app:1")).ok()
	c.write("tools/download", []byte("no archive, and never unpacked"))
	c.add(local, reg.Ref("app:1"), reg.Ref("third")).exits(exitRefused, "checksum mismatch")
}

func TestAToolThatCannotRunMakesThePlatformUnsupported(t *testing.T) {
	t.Parallel()
	c := newCLI(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	index := kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build())
	tools := c.localTool(standInTool)

	dropped, out := c.twinOf(index, tools)
	out.ok("dropped linux/arm64", "rg 1.10 has no build for arm64")
	same(t, "the platforms", len(dropped.Children()), 1)
	kept, _ := c.twinOf(index, tools, "--unsupported", "keep")
	same(t, "the kept image", kept.Children()[1].Digest, index.Children()[1].Digest)
	failed := c.add(tools, "--unsupported", "fail", serveBase(t, index).Ref("app:1")).exits(1, "rg 1.10 has no build")
	if strings.Contains(failed.stderr, "--rtk-") {
		t.Errorf("another rtk would not help:\n%s", failed.stderr)
	}

	tools = c.localTool(kit.ELF{Loader: "/lib/ld.so", Needs: map[string][]string{"libpcre.so": {"V2"}}}.Bytes())
	loader := kit.Program("lib/ld.so", kit.ELF{}.Bytes())
	library := func(version string) kit.File {
		return kit.Text("lib/libpcre.so", string(kit.ELF{Provides: []string{version}}.Bytes()))
	}
	for phrase, base := range map[string]kit.Content{
		"lacks the loader": imageOf(), "lacks libpcre.so": imageOf(loader), "needs V2": imageOf(loader, library("V1")),
	} {
		reg := serveBase(t, base)
		c.add(tools, reg.Ref("app:1"), reg.Ref("twin")).exits(1, "rg cannot run", phrase)
		noWrites(t, reg)
	}
	c.twinOf(imageOf(loader, library("V2")), tools)
	c.add(tools, "--no-scan", serveBase(t, imageOf()).Ref("app:1")).exits(1, "rg cannot run")
}

func TestToolsFiles(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), serveBase(t, imageOf())
	c.write("rg", standInTool)
	good, sum := toolsFile("rg", standInTool), kit.Digest(standInTool).Hex
	add := func(content string) outcome {
		return c.add("--sbom", "--tools", c.write("tools.yaml", []byte(content)), reg.Ref("app:1"))
	}
	want := add(good).digest()
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"),
		"---\n" + good + "---\n# the end\n",
		strings.NewReplacer("1.10", `"1.10"`, "amd64", "x86_64", sum, "sha256:"+strings.ToUpper(sum), "from: rg", "from: "+c.path("rg")).Replace(good),
	} {
		same(t, saved, add(saved).ok("unchanged").digest(), want)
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
		{"  rg:", "  ../rg:", "no name for a command"},
		{"    builds:", "    purl: rg\n    builds:", "is no purl"},
		{"  rg:", "  rtk:", "rtk is always added"},
		{good, good + "      - {platform: linux/amd64, from: x, sha256: " + sum + "}", "two builds for amd64"},
		{good, good + "---\n" + good, "a second document"},
		{good, "", "lists nothing"},
	} {
		add(strings.Replace(good, tc[0], tc[1], 1)).exits(exitUsage, "tools.yaml", tc[2])
	}
}

func TestAToolThatTheBaseShadowsIsNamed(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	base := kit.Image{
		Layers:   [][]kit.File{{kit.Program("opt/bin/rg", nil)}},
		Settings: kit.Object{"Env": []string{"PATH=/opt/bin"}},
	}.Build()
	_, out := c.twinOf(base, c.localTool(standInTool))
	out.ok("the base's /opt/bin/rg comes before /usr/local/bin/rg on PATH")
}
