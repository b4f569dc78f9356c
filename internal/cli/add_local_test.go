package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/rtk-inject/rtk-inject/internal/cli"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const localName = "localhost/my-image:1.0"

func plainImage(marker string) kit.Content {
	return kit.Image{LayerType: types.OCIUncompressedLayer, Layers: [][]kit.File{kit.UsualLayer(marker)}}.Build()
}

// legacyFiles is what `docker save` wrote before version 25. Names go with images in order.
func legacyFiles(names [][]string, images ...kit.Content) []kit.File {
	var files []kit.File
	var manifest []kit.Object
	for i, image := range images {
		m := image.Manifest()
		var layers []string
		for _, l := range m.Layers {
			layers = append(layers, "id-"+l.Digest.Hex[:8]+"/layer.tar")
			files = append(files, kit.Text(l.Digest.Hex+".tar", string(image.Blobs[l.Digest])), kit.Symlink(layers[len(layers)-1], "../"+l.Digest.Hex+".tar"))
		}
		files = append(files, kit.Text(m.Config.Digest.Hex+".json", string(image.RawConfig())))
		manifest = append(manifest, kit.Object{"Config": m.Config.Digest.Hex + ".json", "RepoTags": names[i], "Layers": layers})
	}
	return append(files, kit.Text("manifest.json", string(kit.JSON(manifest))))
}

func legacyArchive(image kit.Content) []byte {
	return kit.Tar(legacyFiles([][]string{{localName}}, image)...)
}

// modernArchive is what Docker 25 and the containerd store write.
func modernArchive(image kit.Content) []byte {
	image = image.Named("1.0")
	image.Annotations["io.containerd.image.name"] = localName
	return kit.Tar(append(kit.LayoutFiles(image), kit.Text("manifest.json", `[{"Config":"unused","RepoTags":["`+localName+`"],"LayerSources":{}}]`))...)
}

// unpackArchive returns an archive's entries, and its names in manifest.json.
func unpackArchive(data []byte) (index kit.Content, repoTags []string) {
	index.Blobs = map[v1.Hash][]byte{}
	for _, f := range kit.Untar(data) {
		index.Blobs[kit.Digest(f.Body)] = f.Body
		switch f.Name {
		case "index.json":
			index.Digest = kit.Digest(f.Body)
		case "manifest.json":
			for _, image := range kit.Decode[tarball.Manifest](f.Body) {
				repoTags = append(repoTags, image.RepoTags...)
			}
		}
	}
	return index, repoTags
}

func TestEveryLocalFormInEveryPairing(t *testing.T) {
	t.Parallel()
	base := plainImage("base")
	inputs := map[string][]byte{
		"legacy": legacyArchive(base), "docker25": modernArchive(base), "oci": kit.Tar(kit.LayoutFiles(base.Named(localName))...),
		"gzip": kit.Gzip(legacyArchive(base)), "zstd": kit.Zstd(modernArchive(base)),
		"gzipped-layers": legacyArchive(kit.Image{Layers: [][]kit.File{kit.UsualLayer("base")}}.Build()),
	}
	for form, data := range inputs {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{})
			src := c.Write("in.tar", data)

			c.Add(src, reg.Ref("app")).OK("created")
			pushed := reg.Get("app:1.0" + clitest.TwinSuffix)
			clitest.Same(t, "pushed layers", kit.Uncompress(pushed.Blobs[pushed.Manifest().Layers[0].Digest]), kit.Tar(kit.UsualLayer("base")...))
			c.Add(src, reg.Ref("app")).OK("unchanged")

			c.Add(src, c.Path("layout")).OK("created")
			index := kit.Must(layout.ImageIndexFromPath(c.Path("layout")))
			clitest.Same(t, "type in a layout", kit.Must(index.IndexManifest()).Manifests[0].MediaType, types.OCIManifestSchema1)
			c.Add(c.Path("layout"), reg.Ref("app:from-layout")).OK("created")

			c.Stdin = data
			piped := c.Add("-", "-").OK(localName + clitest.TwinSuffix + "@sha256:")
			entries, names := unpackArchive([]byte(piped.Stdout))
			clitest.Same(t, "names", names, []string{localName + clitest.TwinSuffix})
			clitest.Same(t, "name for containerd", entries.Children()[0].Annotations["io.containerd.image.name"], localName+clitest.TwinSuffix)
			copied := entries.Children()[0].Manifest().Layers[0].Digest
			clitest.Same(t, "the layer is copied as it is", bytes.Contains(kit.Uncompress(data), entries.Blobs[copied]), true)

			c.Add(src).OK("created")
			beside := c.Path("in" + clitest.TwinSuffix + ".tar")
			clitest.Same(t, "a file is what a pipe is", kit.Digest(kit.Must(os.ReadFile(beside))), kit.Digest([]byte(piped.Stdout)))
			c.Add(src).OK("unchanged")
			c.Add(beside).Exits(2, "itself")
			c.Add(beside, reg.Ref("app:from-twin")).OK("created")

			for _, out := range []string{"out.tar.gz", "out.tar.zst"} {
				c.Add(reg.Ref("app:from-twin"), "docker-archive:"+c.Path(out)+":"+localName).OK()
				compressed := kit.Must(os.ReadFile(c.Path(out)))
				plain := kit.Uncompress(compressed)
				clitest.Same(t, out+" is compressed", len(plain) > len(compressed), true)
				if form == "legacy" { // another reader's verdict; it takes only gzipped layers
					tag := kit.Must(name.NewTag(localName))
					image := kit.Must(tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(plain)), nil }, &tag))
					clitest.Same(t, "validation", validate.Image(image), nil)
				}
			}
			clitest.Same(t, "the input", kit.Must(os.ReadFile(src)), data)
		})
	}
}

func TestLayoutsKeepTypesAndDigests(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Index(nil, kit.Image{Docker: true}.Build()))
	want := c.Add(reg.Ref("app:1")).Digest()
	for _, dst := range []string{"oci:" + c.Path("layout"), "oci-archive:" + c.Path("a.tar")} {
		out := c.Add(reg.Ref("app:1"), dst).OK("docker-archive:")
		clitest.Same(t, "printed", out.Stdout, dst+":1"+clitest.TwinSuffix+"@"+want+"\n")
		clitest.Same(t, "back again", c.Add(strings.TrimSpace(out.Stdout), reg.Ref("back")).Digest(), want)
	}
	clitest.Same(t, "validation", validate.Index(kit.Must(layout.ImageIndexFromPath(c.Path("layout")))), nil)
}

func TestArchiveWithSeveralImages(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{})
	src := c.Write("in.tar", kit.Tar(legacyFiles([][]string{{"a:1", "a:latest"}, {"b:1"}, nil}, plainImage("a"), plainImage("b"), plainImage("unnamed"))...))

	entries, names := unpackArchive([]byte(c.Add(src, "-").OK("usable name").Stdout))
	clitest.Same(t, "all", names, []string{"a:1" + clitest.TwinSuffix, "a:latest" + clitest.TwinSuffix, "b:1" + clitest.TwinSuffix})
	clitest.Same(t, "entries", len(entries.Children()), 4)

	_, names = unpackArchive([]byte(c.Add("docker-archive:"+src+":docker.io/library/b:1", "-").OK().Stdout))
	clitest.Same(t, "the one named", names, []string{"docker.io/library/b:1" + clitest.TwinSuffix})
	c.Add("docker-archive:"+src+":c:1", "-").Exits(1, "a:1, a:latest, b:1")
	c.Add(src, reg.Ref("app")).Exits(2, "would both become")
	c.Add(src, reg.Ref("app:1")).Exits(2, "a:1, a:latest, b:1")

	c.Add("docker-archive:"+src+":b:1", "docker-archive:"+src).OK()
	entries, names = unpackArchive(kit.Must(os.ReadFile(src)))
	clitest.Same(t, "in place, nothing is lost", names, []string{"a:1", "a:latest", "b:1", "b:1" + clitest.TwinSuffix})
	clitest.Same(t, "entries", len(entries.Children()), 5)
}

func TestPlatformsListedButAbsent(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	amd64, arm64 := kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build()
	attestation := kit.Attestation(amd64)
	arm64.Blobs, attestation.Blobs = nil, nil

	c.Stdin = modernArchive(kit.Index(nil, arm64, amd64, attestation))
	entries, _ := unpackArchive([]byte(c.Add("-", "-").OK("dropped linux/arm64").Stdout))
	clitest.Same(t, "platforms", platformsIn(entries.Children()[0]), []string{"linux/amd64"})
	c.Add("-", "-", "--platform", "linux/arm64").Exits(1, "no such image")

	delete(amd64.Blobs, amd64.Manifest().Layers[0].Digest)
	c.Stdin = modernArchive(kit.Index(nil, arm64, amd64))
	c.Add("-", c.Path("out.tar")).Exits(1, "not found", "save it again")
	c.Add("-", c.Path("out.tar"), "--no-scan").Exits(1, "not found")
}

func TestBadArchivesNameTheCause(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	base := plainImage("a marker to damage")
	good := legacyArchive(base)
	outside := c.Write("outside.json", base.RawConfig())
	escaping := func(config string, more ...kit.File) []byte {
		return kit.Tar(append(more, kit.Text("manifest.json", `[{"Config":"`+config+`","RepoTags":["a:1"]}]`))...)
	}
	for _, tc := range []struct {
		phrase string
		data   []byte
	}{
		{"empty", nil},
		{"not a tar archive", bytes.Repeat([]byte("text\n"), 500)},
		{"truncated", good[:700]},
		{"truncated", good[:len(good)-1024]},
		{"truncated", kit.Gzip(good)[:200]},
		{"corrupt", bytes.Replace(good, []byte("marker to"), []byte("MARKER to"), 1)},
		{"corrupt", bytes.Replace(modernArchive(base), []byte("testkit"), []byte("TESTKIT"), 1)},
		{"corrupt", bytes.Replace(modernArchive(base), []byte("marker to"), []byte("MARKER to"), 1)},
		{"manifest.json is corrupt", kit.Tar(kit.Text("manifest.json", "{"))},
		{"index.json is corrupt", kit.Tar(kit.Text("index.json", `{"manifests":[{"digest":"sha256:../../outside.json"}]}`))},
		{"docker export", kit.Tar(kit.UsualLayer("")...)},
		{"not found", escaping("../outside.json")},
		{"not found", escaping(outside)},
		{"not found", escaping("link", kit.Symlink("link", outside))},
		{"not found", escaping("loop", kit.Symlink("loop", "loop"))},
	} {
		c.Stdin = tc.data
		for _, src := range []string{"-", c.Write("bad.tar", tc.data)} {
			c.Cache = t.TempDir()
			c.Add(src, c.Path("out/../out.tar")).Exits(1, tc.phrase)
		}
	}
	clitest.Same(t, "outputs", kit.Must(filepath.Glob(c.Path("*out.tar*"))), nil)
}

func TestTooManyMembersAreRefused(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	c.Stdin = bytes.Repeat(kit.Gzip(bytes.Repeat(kit.Tar(kit.Dir("d"))[:512], 1000)), 201)
	c.Add("-", "-").Exits(1, "over 200000 members")
}

func TestTwentyWritersLoseNoTag(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	kit.WriteLayout(c.Path("in"), kit.Image{}.Build().Named("1"))
	var writers sync.WaitGroup
	outcomes := make([]clitest.Outcome, 20)
	for i := range outcomes {
		writers.Go(func() {
			outcomes[i] = c.Wait(c.Process("add", "oci:in:1", fmt.Sprint("oci:out:tag", i), "--label", fmt.Sprint("n=", i)))
		})
	}
	writers.Wait()
	for _, o := range outcomes {
		o.OK()
	}
	index := kit.Must(layout.ImageIndexFromPath(c.Path("out")))
	clitest.Same(t, "tags", len(kit.Must(index.IndexManifest()).Manifests), 20)
	clitest.Same(t, "validation", validate.Index(index), nil)
}

func TestLayoutInPlace(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	dir := c.Path("images")
	kit.WriteLayout(dir, plainImage("a").Named("a"), plainImage("b").Named("b"))
	index := kit.Must(os.ReadFile(dir + "/index.json"))
	c.Write("images/index.json", bytes.Replace(index, []byte(`{`), []byte(`{"com.example":1,`), 2))

	clitest.Same(t, "twins", strings.Count(c.Add(dir).OK().Stderr, "created"), 2)
	clitest.Same(t, "twins on a rerun", strings.Count(c.Add(dir).OK().Stderr, "unchanged"), 2)
	c.Add("oci:"+dir+":a", "--label", "k=v").OK("updated")
	index = kit.Must(os.ReadFile(dir + "/index.json"))
	clitest.Same(t, "entries", len(kit.Decode[v1.IndexManifest](index).Manifests), 4)
	clitest.Same(t, "unknown members", bytes.Count(index, []byte("com.example")), 2)

	// A damaged blob in the destination is written again.
	c.Add("oci:"+dir+":a", c.Path("out")).OK()
	blob := "out/blobs/sha256/" + plainImage("a").Manifest().Layers[0].Digest.Hex
	whole := kit.Must(os.ReadFile(c.Path(blob)))
	c.Write(blob, make([]byte, len(whole)))
	c.Add("oci:"+dir+":a", c.Path("out"), "--label", "k=v").OK()
	clitest.Same(t, "mended", kit.Must(os.ReadFile(c.Path(blob))), whole)

	c.Add("oci:"+dir+":a", "oci:"+c.Dir).Exits(1, "not an OCI layout")
}

func TestNamesInLayouts(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	entries := func(dir string) []v1.Descriptor {
		return kit.Decode[v1.IndexManifest](kit.Must(os.ReadFile(c.Path(dir + "/index.json")))).Manifests
	}
	c.Add(c.Write("in.tar", legacyArchive(plainImage(""))), c.Path("named")).OK()
	clitest.Same(t, "by tag, and in full", entries("named")[0].Annotations, map[string]string{
		"org.opencontainers.image.ref.name": "1.0" + clitest.TwinSuffix, "io.containerd.image.name": localName + clitest.TwinSuffix,
	})
	_, names := unpackArchive([]byte(c.Add(c.Path("named"), "-").OK().Stdout))
	clitest.Same(t, "back in an archive", names, []string{localName + clitest.TwinSuffix})

	kit.WriteLayout(c.Path("unnamed"), plainImage(""))
	c.Add(c.Path("unnamed")).Exits(2, "name a DST")
	clitest.Same(t, "tags", kit.Decode[cli.AddResult]([]byte(c.Add("--json", c.Path("unnamed"), c.Path("out")).OK().Stdout)).Tags, []string{})
	c.Add(c.Path("unnamed"), c.Path("out"), "--env", "A=1").OK("updated")
	c.Add(c.Path("unnamed"), c.Path("out"), "--env", "A=1").OK("unchanged")
	clitest.Same(t, "entries", len(entries("out")), 1)
}

// A limit on file size stands in for a full disk.
func TestAFullDiskLeavesEarlierOutputIntact(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{Padding: 1 << 20})
	c.Write("in.tar", legacyArchive(plainImage("")))
	for dst, file := range map[string]string{"./out.tar": "out.tar", "oci:layout": "layout/index.json"} {
		small := clitest.New(t)
		small.Dir = c.Dir
		small.Wait(small.Process("add", "./in.tar", dst)).OK()
		before, files := kit.Must(os.ReadFile(c.Path(file))), kit.Must(filepath.Glob(filepath.Dir(c.Path(file))+"/*"))

		c.Wait(c.Under("ulimit -f 500", c.Process("add", "./in.tar", dst))).Exits(1, "file too large")

		clitest.Same(t, file, kit.Must(os.ReadFile(c.Path(file))), before)
		clitest.Same(t, "files", kit.Must(filepath.Glob(filepath.Dir(c.Path(file))+"/*")), files)
	}
}

func TestNoArchiveOnATerminal(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	c.Write("in.tar", legacyArchive(plainImage("")))
	for _, args := range [][]string{{"./in.tar", "-"}, {"-", "./out.tar"}, {"./in.tar", "docker-archive:/dev/stdout"}} {
		cmd := c.Process("add", args...)
		cmd.Stdin = nil
		terminal := kit.Must(pty.Start(cmd))
		screen, _ := io.ReadAll(terminal)
		_ = cmd.Wait()
		terminal.Close()
		if cmd.ProcessState.Success() || !strings.Contains(string(screen), "terminal") || slices.Contains(screen, 0) {
			t.Errorf("%q: %v, %.200q", args, cmd.ProcessState, screen)
		}
	}
}
