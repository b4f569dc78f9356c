package cli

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
)

// Files as other tools write them, and files that must not be lost.

func TestWhatMayHoldImagesIsNotReplaced(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	src, good := c.write("in.tar", legacyArchive(plainImage("new"))), legacyArchive(plainImage("old"))
	changed := func(data []byte, at int, to ...byte) []byte {
		return slices.Concat(data[:at], to, data[at+len(to):])
	}
	for what, data := range map[string][]byte{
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
		dst := c.write("out.tar", data)
		c.add(src, dst).exits(1, "was kept")
		same(t, what, kit.Must(os.ReadFile(dst)), data)
	}
	c.add(src, c.write("out.tar", good[:len(good)/2]), "--no-clobber").exits(3)

	dst := c.write("images.tar.gz", kit.Gzip(good))
	c.addWithEnv([]string{"TMPDIR=" + c.path("missing")}, src, dst).exits(1, "TMPDIR")
	same(t, "without a TMPDIR", kit.Must(os.ReadFile(dst)), kit.Gzip(good))

	c.add(src, c.write("out.tar", bytes.Repeat([]byte("text\n"), 500))).ok("replaced")
	c.add(src, c.write("out.tar", kit.Gzip(kit.Tar(kit.UsualLayer("")...)))).ok("replaced")

	site := filepath.Dir(c.write("site/index.json", []byte(`{"title":"mine"}`)))
	c.add(src, site).exits(1, "not an OCI layout")
}

func TestImagesThatOnlyManifestJSONListsStay(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	indexed, named, unnamed := plainImage("indexed"), plainImage("named"), plainImage("unnamed")
	legacy := legacyFiles([][]string{{"a:1"}, {"b:1"}, nil}, indexed, named, unnamed)
	dst := c.write("out.tar", kit.Tar(append(kit.LayoutFiles(indexed.Named("a:1")), legacy...)...))

	c.add(c.write("in.tar", legacyArchive(plainImage("new"))), dst).ok()

	index, names := unpackArchive(kit.Must(os.ReadFile(dst)))
	same(t, "names", names, []string{"a:1", "b:1", localName + twinSuffix})
	same(t, "entries", len(index.Children()), 4)
	same(t, "the unnamed one", index.Children()[2].RawConfig(), unnamed.RawConfig())
}

func TestNoIndexIsWrittenOverItsLimit(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	names := make([]string, 20_000)
	for i := range names {
		names[i] = fmt.Sprintf("registry.example.com/%s/app:%d", strings.Repeat("team", 25), i)
	}
	before := kit.Tar(legacyFiles([][]string{names}, plainImage("many"))...)
	dst := c.write("out.tar", before)

	c.add(c.write("in.tar", legacyArchive(plainImage(""))), dst).exits(1, "index.json would be over the limit of 8 MiB")

	same(t, "unchanged", bytes.Equal(kit.Must(os.ReadFile(dst)), before), true)
}

func TestAnApkoLayoutIsOneImage(t *testing.T) {
	t.Parallel()
	c := newCLI(t, kit.ELF{}, kit.ELF{Arch: "arm64"})
	amd64, arm64 := kit.Image{}.Build(), kit.Image{Platform: "linux/arm64"}.Build()
	dir, reg := c.path("apko"), kit.Serve(t, &kit.Registry{})
	kit.WriteLayout(dir, amd64, arm64)
	index := kit.Must(os.ReadFile(dir + "/index.json"))
	c.write("apko/index.json", append([]byte("\ufeff"+`{"annotations":{"made.by":"apko"},`), index[1:]...))

	digest := c.add(dir, reg.Ref("app:1")).digest()
	twin := reg.Get("app:1")
	same(t, "platforms", platformsIn(twin), []string{"linux/amd64", "linux/arm64"})
	same(t, "annotation", kit.Decode[v1.IndexManifest](twin.Blobs[twin.Digest]).Annotations["made.by"], "apko")
	same(t, "into a layout", c.add(dir, c.path("out")).digest(), digest)
	c.withRTK("verify", reg.Ref("app:1"), "--base", dir).ok()

	c.add(dir+"@"+arm64.Digest.String(), reg.Ref("app:arm64")).ok()
	same(t, "one by its digest", reg.Get("app:arm64").Config().Architecture, "arm64")

	kit.WriteLayout(c.path("two"), plainImage("a"), plainImage("b"))
	c.add(c.path("two"), reg.Ref("app:2")).exits(2, "several")
}

func TestANydusEntryIsUnsupported(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	nydus := kit.Image{LayerType: "application/vnd.oci.image.layer.nydus.blob.v1"}.Build()
	nydus.Platform.OSFeatures = []string{"nydus.remoteimage.v1"}
	base := kit.Index(nil, kit.Image{}.Build(), nydus)
	for _, flags := range [][]string{nil, {"--platform", "linux/amd64", "--verify"}, {"--no-scan"}, {"--sbom"}} {
		twin, out := c.twinOf(base, flags...)
		out.ok("dropped linux/amd64", "nydus")
		same(t, "entries", len(twin.Children()), 1)
	}
	twin, _ := c.twinOf(base, "--unsupported", "keep")
	same(t, "kept", twin.Children()[1].Digest, nydus.Digest)
	table := c.withRTK("verify", serveBase(t, twin).Ref("app:1")).ok().stdout
	if !regexp.MustCompile(`content +absent .*nydus`).MatchString(table) {
		t.Errorf("the Nydus entry has no row:\n%s", table)
	}
	c.add(serveBase(t, nydus).Ref("app:1")).exits(1, "cannot add rtk", "nydus")
}

func TestEveryCompressionThatPodmanLoads(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), kit.Serve(t, &kit.Registry{})
	const dir = "./testdata/compressed/"
	want := c.add(dir+"image.tar.xz", reg.Ref("app:1"), "--verify").digest()
	for _, file := range []string{"image.tar.bz2", "layers.tar.xz"} {
		same(t, file, c.add(dir+file, reg.Ref(file+":1"), "--verify").digest(), want)
	}
	c.stdin = kit.Must(os.ReadFile(dir + "layers.tar.xz"))
	c.add("-", "-").ok()

	src := c.write("app.tar.xz", c.stdin)
	c.add(src).ok()
	c.withRTK("verify", c.path("app"+twinSuffix+".tar.gz"), "--base", src).ok()
	c.add(src, src).exits(1, "only read")
	c.add(c.write("cut.tar.xz", c.stdin[:300]), "-").exits(1, "truncated")
}

func TestAWindowOverTheLimitIsNamed(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	wide := []byte("\x28\xb5\x2f\xfd\x00\x98\x01\x00\x00") // an empty zstd frame that asks for 512 MiB
	for _, src := range []string{
		"./testdata/compressed/window.tar.xz",
		c.write("wide.tar.zst", wide),
		c.write("layer.tar", kit.Tar(
			kit.Text("l", string(wide)), kit.Text("c", string(plainImage("").RawConfig())),
			kit.Text("manifest.json", `[{"Config":"c","RepoTags":["a:1"],"Layers":["l"]}]`))),
	} {
		out := c.add(src, "-").exits(1, "window over the limit of 128 MiB")
		same(t, "called corrupt", strings.Contains(out.stderr, "corrupt"), false)
	}
}

func TestAnEditedLegacyConfigIsUsed(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	c.stdin = bytes.Replace(legacyArchive(plainImage("")), []byte("testkit"), []byte("TESTKIT"), 1)
	out := c.add("-", "-").ok()
	same(t, "warnings", strings.Count(out.stderr, "was edited"), 1)
	index, _ := unpackArchive([]byte(out.stdout))
	same(t, "history", index.Children()[0].Config().History[0].CreatedBy, "TESTKIT")
}

func TestAMistypedLayerGoesByItsBytes(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), kit.Serve(t, &kit.Registry{})
	for _, actual := range []types.MediaType{types.DockerLayer, types.OCILayerZStd} {
		base := kit.Image{Docker: true, LayerType: actual}.Build()
		raw := bytes.Replace(base.Blobs[base.Digest], []byte(actual), []byte(types.DockerUncompressedLayer), 1)
		base.Digest, base.Size = kit.Digest(raw), int64(len(raw))
		base.Blobs[base.Digest] = raw
		dir := t.TempDir()
		kit.WriteLayout(dir, base.Named("1"))

		c.add(dir, reg.Ref("app:1")).ok()

		twin := reg.Get("app:1")
		layer := twin.Manifest().Layers[0]
		same(t, "type", layer.MediaType, types.DockerLayer)
		same(t, "diff ID", kit.Digest(kit.Uncompress(twin.Blobs[layer.Digest])), twin.Config().RootFS.DiffIDs[0])
		same(t, "the bytes are kept", layer.Digest == base.Manifest().Layers[0].Digest, actual == types.DockerLayer)
	}
}

func TestADaemonsImageIsPipedByItsOwnTool(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	c.add("docker-daemon:app:1").exits(2, "docker save app:1 | rtk-inject add - - | docker load")
	c.add("containers-storage:app:1").exits(2, "podman save app:1")
}

func TestWaitingOnFilesEndsWithTheTimeout(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	src, pipe := c.write("in.tar", legacyArchive(plainImage(""))), c.path("pipe.tar")
	same(t, "mkfifo", syscall.Mkfifo(pipe, 0o600), nil)
	kit.WriteLayout(c.path("layout"))
	for _, locked := range []string{c.write(".out.tar.lock", nil), c.path("layout")} {
		f := kit.Must(os.Open(locked))
		defer f.Close()
		same(t, "flock", syscall.Flock(int(f.Fd()), syscall.LOCK_EX), nil)
	}
	for _, args := range [][]string{{pipe, "-"}, {src, pipe}, {src, c.path("out.tar")}, {src, c.path("layout")}} {
		c.wait(c.process("add", append(args, "--timeout", "200ms")...)).exits(1, "timeout")
	}
}

func TestAnImageOfNoPlatform(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	for _, config := range []kit.Object{{"os": "", "architecture": ""}, {"os": ""}, {"architecture": ""}} {
		out := c.add(serveBase(t, kit.Image{Config: config}.Build()).Ref("app:1")).exits(1, "states no platform")
		same(t, "a gap in the message", strings.Contains(out.stderr, " :"), false)
	}
}

func TestADockerDirIsRead(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	image := kit.Image{Docker: true}.Build()
	for folder, base := range map[string]kit.Content{"image": image, "list": kit.Index(nil, image)} {
		c.write(folder+"/version", []byte("Directory Transport Version: 1.1\n"))
		for digest, data := range base.Blobs {
			name := map[v1.Hash]string{image.Digest: digest.Hex + ".manifest.json", base.Digest: "manifest.json"}[digest]
			c.write(folder+"/"+cmp.Or(name, digest.Hex), data)
		}
		reg := serveBase(t, base)
		same(t, folder, c.add(c.path(folder), reg.Ref("twin:1"), "--verify").digest(), c.add(reg.Ref("app:1")).digest())
		c.add(c.path(folder)).exits(1, "not an OCI layout")
	}
}
