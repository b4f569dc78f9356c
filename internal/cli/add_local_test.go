package cli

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

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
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
			c, reg := newCLI(t), kit.Serve(t, &kit.Registry{})
			src := c.write("in.tar", data)

			c.add(src, reg.Ref("app")).ok("created")
			pushed := reg.Get("app:1.0" + twinSuffix)
			same(t, "pushed layers", kit.Uncompress(pushed.Blobs[pushed.Manifest().Layers[0].Digest]), kit.Tar(kit.UsualLayer("base")...))
			c.add(src, reg.Ref("app")).ok("unchanged")

			c.add(src, c.path("layout")).ok("created")
			index := kit.Must(layout.ImageIndexFromPath(c.path("layout")))
			same(t, "type in a layout", kit.Must(index.IndexManifest()).Manifests[0].MediaType, types.OCIManifestSchema1)
			c.add(c.path("layout"), reg.Ref("app:from-layout")).ok("created")

			c.stdin = data
			piped := c.add("-", "-").ok(localName + twinSuffix + "@sha256:")
			entries, names := unpackArchive([]byte(piped.stdout))
			same(t, "names", names, []string{localName + twinSuffix})
			same(t, "name for containerd", entries.Children()[0].Annotations["io.containerd.image.name"], localName+twinSuffix)
			copied := entries.Children()[0].Manifest().Layers[0].Digest
			same(t, "the layer is copied as it is", bytes.Contains(kit.Uncompress(data), entries.Blobs[copied]), true)

			c.add(src).ok("created")
			beside := c.path("in" + twinSuffix + ".tar")
			same(t, "a file is what a pipe is", kit.Digest(kit.Must(os.ReadFile(beside))), kit.Digest([]byte(piped.stdout)))
			c.add(src).ok("unchanged")
			c.add(beside).exits(2, "itself")
			c.add(beside, reg.Ref("app:from-twin")).ok("created")

			for _, out := range []string{"out.tar.gz", "out.tar.zst"} {
				c.add(reg.Ref("app:from-twin"), "docker-archive:"+c.path(out)+":"+localName).ok()
				compressed := kit.Must(os.ReadFile(c.path(out)))
				plain := kit.Uncompress(compressed)
				same(t, out+" is compressed", len(plain) > len(compressed), true)
				if form == "legacy" { // another reader's verdict; it takes only gzipped layers
					tag := kit.Must(name.NewTag(localName))
					image := kit.Must(tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(plain)), nil }, &tag))
					same(t, "validation", validate.Image(image), nil)
				}
			}
			same(t, "the input", kit.Must(os.ReadFile(src)), data)
		})
	}
}

func TestLayoutsKeepTypesAndDigests(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), serveBase(t, kit.Index(nil, kit.Image{Docker: true}.Build()))
	want := c.add(reg.Ref("app:1")).digest()
	for _, dst := range []string{"oci:" + c.path("layout"), "oci-archive:" + c.path("a.tar")} {
		out := c.add(reg.Ref("app:1"), dst).ok("docker-archive:")
		same(t, "printed", out.stdout, dst+":1"+twinSuffix+"@"+want+"\n")
		same(t, "back again", c.add(strings.TrimSpace(out.stdout), reg.Ref("back")).digest(), want)
	}
	same(t, "validation", validate.Index(kit.Must(layout.ImageIndexFromPath(c.path("layout")))), nil)
}

func TestArchiveWithSeveralImages(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), kit.Serve(t, &kit.Registry{})
	src := c.write("in.tar", kit.Tar(legacyFiles([][]string{{"a:1", "a:latest"}, {"b:1"}, nil}, plainImage("a"), plainImage("b"), plainImage("unnamed"))...))

	entries, names := unpackArchive([]byte(c.add(src, "-").ok("usable name").stdout))
	same(t, "all", names, []string{"a:1" + twinSuffix, "a:latest" + twinSuffix, "b:1" + twinSuffix})
	same(t, "entries", len(entries.Children()), 4)

	_, names = unpackArchive([]byte(c.add("docker-archive:"+src+":docker.io/library/b:1", "-").ok().stdout))
	same(t, "the one named", names, []string{"docker.io/library/b:1" + twinSuffix})
	c.add("docker-archive:"+src+":c:1", "-").exits(1, "a:1, a:latest, b:1")
	c.add(src, reg.Ref("app")).exits(2, "would both become")
	c.add(src, reg.Ref("app:1")).exits(2, "a:1, a:latest, b:1")

	c.add("docker-archive:"+src+":b:1", "docker-archive:"+src).ok()
	entries, names = unpackArchive(kit.Must(os.ReadFile(src)))
	same(t, "in place, nothing is lost", names, []string{"a:1", "a:latest", "b:1", "b:1" + twinSuffix})
	same(t, "entries", len(entries.Children()), 5)
}

func TestPlatformsListedButAbsent(t *testing.T) {
	t.Parallel()
	c := newCLI(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	amd64, arm64 := kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build()
	attestation := kit.Attestation(amd64)
	arm64.Blobs, attestation.Blobs = nil, nil

	c.stdin = modernArchive(kit.Index(nil, arm64, amd64, attestation))
	entries, _ := unpackArchive([]byte(c.add("-", "-").ok("dropped linux/arm64").stdout))
	same(t, "platforms", platformsIn(entries.Children()[0]), []string{"linux/amd64"})
	c.add("-", "-", "--platform", "linux/arm64").exits(1, "no such image")

	delete(amd64.Blobs, amd64.Manifest().Layers[0].Digest)
	c.stdin = modernArchive(kit.Index(nil, arm64, amd64))
	c.add("-", c.path("out.tar")).exits(1, "not found", "save it again")
	c.add("-", c.path("out.tar"), "--no-scan").exits(1, "not found")
}

func TestBadArchivesNameTheCause(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	base := plainImage("a marker to damage")
	good := legacyArchive(base)
	outside := c.write("outside.json", base.RawConfig())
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
		c.stdin = tc.data
		for _, src := range []string{"-", c.write("bad.tar", tc.data)} {
			c.cache = t.TempDir()
			c.add(src, c.path("out/../out.tar")).exits(1, tc.phrase)
		}
	}
	same(t, "outputs", kit.Must(filepath.Glob(c.path("*out.tar*"))), nil)
}

func TestTooManyMembersAreRefused(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	c.stdin = bytes.Repeat(kit.Gzip(bytes.Repeat(kit.Tar(kit.Dir("d"))[:512], 1000)), 201)
	c.add("-", "-").exits(1, "over 200000 members")
}

func TestTwentyWritersLoseNoTag(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	kit.WriteLayout(c.path("in"), kit.Image{}.Build().Named("1"))
	var writers sync.WaitGroup
	outcomes := make([]outcome, 20)
	for i := range outcomes {
		writers.Go(func() {
			outcomes[i] = c.wait(c.process("add", "oci:in:1", fmt.Sprint("oci:out:tag", i), "--label", fmt.Sprint("n=", i)))
		})
	}
	writers.Wait()
	for _, o := range outcomes {
		o.ok()
	}
	index := kit.Must(layout.ImageIndexFromPath(c.path("out")))
	same(t, "tags", len(kit.Must(index.IndexManifest()).Manifests), 20)
	same(t, "validation", validate.Index(index), nil)
}

func TestLayoutInPlace(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	dir := c.path("images")
	kit.WriteLayout(dir, plainImage("a").Named("a"), plainImage("b").Named("b"))
	index := kit.Must(os.ReadFile(dir + "/index.json"))
	c.write("images/index.json", bytes.Replace(index, []byte(`{`), []byte(`{"com.example":1,`), 2))

	same(t, "twins", strings.Count(c.add(dir).ok().stderr, "created"), 2)
	same(t, "twins on a rerun", strings.Count(c.add(dir).ok().stderr, "unchanged"), 2)
	c.add("oci:"+dir+":a", "--label", "k=v").ok("updated")
	index = kit.Must(os.ReadFile(dir + "/index.json"))
	same(t, "entries", len(kit.Decode[v1.IndexManifest](index).Manifests), 4)
	same(t, "unknown members", bytes.Count(index, []byte("com.example")), 2)

	// A damaged blob in the destination is written again.
	c.add("oci:"+dir+":a", c.path("out")).ok()
	blob := "out/blobs/sha256/" + plainImage("a").Manifest().Layers[0].Digest.Hex
	whole := kit.Must(os.ReadFile(c.path(blob)))
	c.write(blob, make([]byte, len(whole)))
	c.add("oci:"+dir+":a", c.path("out"), "--label", "k=v").ok()
	same(t, "mended", kit.Must(os.ReadFile(c.path(blob))), whole)

	c.add("oci:"+dir+":a", "oci:"+c.dir).exits(1, "not an OCI layout")
}

func TestNamesInLayouts(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	entries := func(dir string) []v1.Descriptor {
		return kit.Decode[v1.IndexManifest](kit.Must(os.ReadFile(c.path(dir + "/index.json")))).Manifests
	}
	c.add(c.write("in.tar", legacyArchive(plainImage(""))), c.path("named")).ok()
	same(t, "by tag, and in full", entries("named")[0].Annotations, map[string]string{
		"org.opencontainers.image.ref.name": "1.0" + twinSuffix, "io.containerd.image.name": localName + twinSuffix,
	})
	_, names := unpackArchive([]byte(c.add(c.path("named"), "-").ok().stdout))
	same(t, "back in an archive", names, []string{localName + twinSuffix})

	kit.WriteLayout(c.path("unnamed"), plainImage(""))
	c.add(c.path("unnamed")).exits(2, "name a DST")
	same(t, "tags", kit.Decode[addResult]([]byte(c.add("--json", c.path("unnamed"), c.path("out")).ok().stdout)).Tags, []string{})
	c.add(c.path("unnamed"), c.path("out"), "--env", "A=1").ok("updated")
	c.add(c.path("unnamed"), c.path("out"), "--env", "A=1").ok("unchanged")
	same(t, "entries", len(entries("out")), 1)
}

func TestOnlyAnArchiveIsOverwritten(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	src := c.write("in.tar", legacyArchive(plainImage("")))
	c.add(src, c.write("notes.txt", []byte("notes"))).exits(1, "no image archive")
	same(t, "notes", string(kit.Must(os.ReadFile(c.path("notes.txt")))), "notes")
	c.add(src, c.path("out.tar.xz")).exits(1, ".tar.zst")
	c.add(src, c.write("broken.tar", []byte("broken")), "--no-clobber").exits(3)
	c.add(src, c.path("broken.tar")).ok("warning: replaced")
}

// A limit on file size stands in for a full disk.
func TestAFullDiskLeavesEarlierOutputIntact(t *testing.T) {
	t.Parallel()
	c := newCLI(t, kit.ELF{Padding: 1 << 20})
	c.write("in.tar", legacyArchive(plainImage("")))
	for dst, file := range map[string]string{"./out.tar": "out.tar", "oci:layout": "layout/index.json"} {
		small := newCLI(t)
		small.dir = c.dir
		small.wait(small.process("add", "./in.tar", dst)).ok()
		before, files := kit.Must(os.ReadFile(c.path(file))), kit.Must(filepath.Glob(filepath.Dir(c.path(file))+"/*"))

		c.wait(c.under("ulimit -f 500", c.process("add", "./in.tar", dst))).exits(1, "file too large")

		same(t, file, kit.Must(os.ReadFile(c.path(file))), before)
		same(t, "files", kit.Must(filepath.Glob(filepath.Dir(c.path(file))+"/*")), files)
	}
}

func TestNoArchiveOnATerminal(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	c.write("in.tar", legacyArchive(plainImage("")))
	for _, args := range [][]string{{"./in.tar", "-"}, {"-", "./out.tar"}, {"./in.tar", "docker-archive:/dev/stdout"}} {
		cmd := c.process("add", args...)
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
