package cli_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// Files as other tools write them, and files that must not be lost.

func TestWhatMayHoldImagesIsNotReplaced(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	src, good := c.Write("in.tar", legacyArchive(plainImage("new"))), legacyArchive(plainImage("old"))
	changed := func(data []byte, at int, to ...byte) []byte {
		return slices.Concat(data[:at], to, data[at+len(to):])
	}
	for what, data := range map[string][]byte{
		"a text file":          bytes.Repeat([]byte("text\n"), 500),
		"a tar of other files": kit.Gzip(kit.Tar(kit.UsualLayer("")...)),
		"cut short":            good[:len(good)/2],
		"cut between members":  kit.Tar(kit.Untar(good)[:1]...),
		"a gzip cut short":     kit.Gzip(good)[:200],
		"a damaged header":     changed(good, 0, 'x'),
		"a zeroed start":       changed(good, 0, make([]byte, 1024)...),
		"a damaged magic":      changed(kit.Gzip(append(good, kit.ELF{Padding: 1024}.Bytes()...)), 0, 0),
		"a damaged index":      bytes.Replace(good, []byte(`[{"Config"`), []byte(`[ "Config"`), 1),
		"a layout in a folder": kit.Tar(kit.Text("images/index.json", `{"manifests":[{"digest":"`+kit.Digest(nil).String()+`"}]}`)),
		"a tar of archives":    kit.Tar(kit.Text("app.tar", string(good))),
		"an unknown packing":   append([]byte("\x04\x22\x4d\x18"), good...),
	} {
		dst := c.Write("out.tar", data)
		c.Add(src, dst).Exits(1, "was kept")
		clitest.Same(t, what, kit.Must(os.ReadFile(dst)), data)
		c.Add(src, dst, "--force").OK()
	}
	c.Add(src, c.Write("out.tar", good[:len(good)/2]), "--no-clobber").Exits(3)

	dst := c.Write("images.tar.gz", kit.Gzip(good))
	c.AddWithEnv([]string{"TMPDIR=" + c.Path("missing")}, src, dst).Exits(1, "TMPDIR")
	clitest.Same(t, "without a TMPDIR", kit.Must(os.ReadFile(dst)), kit.Gzip(good))

	site := filepath.Dir(c.Write("site/index.json", []byte(`{"title":"mine"}`)))
	c.Add(src, site).Exits(1, "not an OCI layout")
}

func TestImagesThatOnlyManifestJSONListsStay(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	indexed, named, unnamed := plainImage("indexed"), plainImage("named"), plainImage("unnamed")
	legacy := legacyFiles([][]string{{"a:1"}, {"b:1"}, nil}, indexed, named, unnamed)
	dst := c.Write("out.tar", kit.Tar(append(kit.LayoutFiles(indexed.Named("a:1")), legacy...)...))

	c.Add(c.Write("in.tar", legacyArchive(plainImage("new"))), dst).OK()

	index, names := unpackArchive(kit.Must(os.ReadFile(dst)))
	clitest.Same(t, "names", names, []string{"a:1", "b:1", localName + clitest.TwinSuffix})
	clitest.Same(t, "entries", len(index.Children()), 4)
	clitest.Same(t, "the unnamed one", index.Children()[2].RawConfig(), unnamed.RawConfig())
}

func TestNoIndexIsWrittenOverItsLimit(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	names := make([]string, 20_000)
	for i := range names {
		names[i] = fmt.Sprintf("registry.example.com/%s/app:%d", strings.Repeat("team", 25), i)
	}
	before := kit.Tar(legacyFiles([][]string{names}, plainImage("many"))...)
	dst := c.Write("out.tar", before)

	c.Add(c.Write("in.tar", legacyArchive(plainImage(""))), dst).Exits(1, "index.json would be over the limit of 8 MiB")

	clitest.Same(t, "unchanged", bytes.Equal(kit.Must(os.ReadFile(dst)), before), true)
}

func TestAnApkoLayoutIsOneImage(t *testing.T) {
	t.Parallel()
	c := clitest.New(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	amd64, arm64 := kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build()
	dir, reg := c.Path("apko"), kit.Serve(t, &kit.Registry{})
	kit.WriteLayout(dir, amd64, arm64)
	index := kit.Must(os.ReadFile(dir + "/index.json"))
	c.Write("apko/index.json", append([]byte("\ufeff"+`{"annotations":{"made.by":"apko"},`), index[1:]...))

	digest := c.Add(dir, reg.Ref("app:1")).Digest()
	twin := reg.Get("app:1")
	clitest.Same(t, "platforms", platformsIn(twin), []string{"linux/amd64", "linux/arm64"})
	clitest.Same(t, "annotation", kit.Decode[v1.IndexManifest](twin.Blobs[twin.Digest]).Annotations["made.by"], "apko")
	clitest.Same(t, "into a layout", c.Add(dir, c.Path("out")).Digest(), digest)
	c.WithRTK("verify", reg.Ref("app:1"), "--base", dir).OK()

	c.Add(dir+"@"+arm64.Digest.String(), reg.Ref("app:arm64")).OK()
	clitest.Same(t, "one by its digest", reg.Get("app:arm64").Config().Architecture, "arm64")

	kit.WriteLayout(c.Path("two"), plainImage("a"), plainImage("b"))
	c.Add(c.Path("two"), reg.Ref("app:2")).Exits(2, "several")
}

func TestANydusEntryIsUnsupported(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	nydus := kit.Image{LayerType: "application/vnd.oci.image.layer.nydus.blob.v1"}.Build()
	nydus.Platform.OSFeatures = []string{"nydus.remoteimage.v1"}
	base := kit.Index(nil, kit.Image{}.Build(), nydus)
	for _, flags := range [][]string{nil, {"--platform", "linux/amd64", "--verify"}, {"--no-scan"}, {"--sbom"}} {
		twin, out := c.TwinOf(base, flags...)
		out.OK("dropped linux/amd64", "nydus")
		clitest.Same(t, "entries", len(twin.Children()), 1)
	}
	twin, _ := c.TwinOf(base, "--unsupported", "keep")
	clitest.Same(t, "kept", twin.Children()[1].Digest, nydus.Digest)
	table := c.WithRTK("verify", clitest.ServeBase(t, twin).Ref("app:1")).OK().Stdout
	if !regexp.MustCompile(`content +absent .*nydus`).MatchString(table) {
		t.Errorf("the Nydus entry has no row:\n%s", table)
	}
	c.Add(clitest.ServeBase(t, nydus).Ref("app:1")).Exits(1, "cannot add rtk", "nydus")
}

func TestEveryCompressionThatPodmanLoads(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{})
	const dir = "./testdata/compressed/"
	want := c.Add(dir+"image.tar.xz", reg.Ref("app:1"), "--verify").Digest()
	for _, file := range []string{"image.tar.bz2", "layers.tar.xz"} {
		clitest.Same(t, file, c.Add(dir+file, reg.Ref(file+":1"), "--verify").Digest(), want)
	}
	c.Stdin = kit.Must(os.ReadFile(dir + "layers.tar.xz"))
	c.Add("-", "-").OK()

	src := c.Write("app.tar.xz", c.Stdin)
	c.Add(src).OK()
	c.WithRTK("verify", c.Path("app"+clitest.TwinSuffix+".tar.gz"), "--base", src).OK()
	c.Add(src, src).Exits(1, "can only be read")
	c.Add(c.Write("cut.tar.xz", c.Stdin[:300]), "-").Exits(1, "truncated")
}

func TestAWindowOverTheLimitIsNamed(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	wide := []byte("\x28\xb5\x2f\xfd\x00\x98\x01\x00\x00") // an empty zstd frame that asks for 512 MiB
	for _, src := range []string{
		"./testdata/compressed/window.tar.xz",
		c.Write("wide.tar.zst", wide),
		c.Write("layer.tar", kit.Tar(
			kit.Text("l", string(wide)), kit.Text("c", string(plainImage("").RawConfig())),
			kit.Text("manifest.json", `[{"Config":"c","RepoTags":["a:1"],"Layers":["l"]}]`))),
	} {
		out := c.Add(src, "-").Exits(1, "window over the limit of 128 MiB")
		clitest.Same(t, "called corrupt", strings.Contains(out.Stderr, "corrupt"), false)
	}
}

func TestAnEditedLegacyConfigIsUsed(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	c.Stdin = bytes.Replace(legacyArchive(plainImage("")), []byte("testkit"), []byte("TESTKIT"), 1)
	out := c.Add("-", "-").OK()
	clitest.Same(t, "warnings", strings.Count(out.Stderr, "was edited"), 1)
	index, _ := unpackArchive([]byte(out.Stdout))
	clitest.Same(t, "history", index.Children()[0].Config().History[0].CreatedBy, "TESTKIT")
}

func TestAMistypedLayerGoesByItsBytes(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{})
	for _, actual := range []types.MediaType{types.DockerLayer, types.OCILayerZStd} {
		base := kit.Image{Docker: true, LayerType: actual}.Build()
		raw := bytes.Replace(base.Blobs[base.Digest], []byte(actual), []byte(types.DockerUncompressedLayer), 1)
		base.Digest, base.Size = kit.Digest(raw), int64(len(raw))
		base.Blobs[base.Digest] = raw
		dir := t.TempDir()
		kit.WriteLayout(dir, base.Named("1"))

		c.Add(dir, reg.Ref("app:1")).OK()

		twin := reg.Get("app:1")
		layer := twin.Manifest().Layers[0]
		clitest.Same(t, "type", layer.MediaType, types.DockerLayer)
		clitest.Same(t, "diff ID", kit.Digest(kit.Uncompress(twin.Blobs[layer.Digest])), twin.Config().RootFS.DiffIDs[0])
		clitest.Same(t, "the bytes are kept", layer.Digest == base.Manifest().Layers[0].Digest, actual == types.DockerLayer)
	}
}

func TestADaemonsImageIsPipedByItsOwnTool(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	c.Add("docker-daemon:app:1").Exits(2, "docker save app:1 | rtk-inject add - - | docker load")
	c.Add("containers-storage:app:1").Exits(2, "podman save app:1")
}

func TestWaitingOnFilesEndsWithTheTimeout(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	src, pipe := c.Write("in.tar", legacyArchive(plainImage(""))), c.Path("pipe.tar")
	clitest.Same(t, "mkfifo", syscall.Mkfifo(pipe, 0o600), nil)
	kit.WriteLayout(c.Path("layout"))
	for _, locked := range []string{c.Write(".out.tar.lock", nil), c.Path("layout")} {
		f := kit.Must(os.Open(locked))
		defer f.Close()
		clitest.Same(t, "flock", syscall.Flock(int(f.Fd()), syscall.LOCK_EX), nil)
	}
	for _, args := range [][]string{{pipe, "-"}, {src, pipe}, {src, c.Path("out.tar")}, {src, c.Path("layout")}} {
		c.Wait(c.Process("add", append(args, "--timeout", "200ms")...)).Exits(1, "timeout")
	}
}

func TestAnImageOfNoPlatform(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	for _, config := range []kit.Object{{"os": "", "architecture": ""}, {"os": ""}, {"architecture": ""}} {
		out := c.Add(clitest.ServeBase(t, kit.Image{Config: config}.Build()).Ref("app:1")).Exits(1, "states no platform")
		clitest.Same(t, "a gap in the message", strings.Contains(out.Stderr, " :"), false)
	}
}

func TestADockerDirIsRead(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	image := kit.Image{Docker: true}.Build()
	for folder, base := range map[string]kit.Content{"image": image, "list": kit.Index(nil, image)} {
		c.Write(folder+"/version", []byte("Directory Transport Version: 1.1\n"))
		for digest, data := range base.Blobs {
			name := map[v1.Hash]string{image.Digest: digest.Hex + ".manifest.json", base.Digest: "manifest.json"}[digest]
			c.Write(folder+"/"+cmp.Or(name, digest.Hex), data)
		}
		reg := clitest.ServeBase(t, base)
		clitest.Same(t, folder, c.Add(c.Path(folder), reg.Ref("twin:1"), "--verify").Digest(), c.Add(reg.Ref("app:1")).Digest())
		c.Add(c.Path(folder)).Exits(1, "not an OCI layout")
	}
}
