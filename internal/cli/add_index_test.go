package cli_test

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func platformsIn(index kit.Content) []string {
	var names []string
	for _, child := range index.Children() {
		if child.Platform == nil {
			names = append(names, "-")
		} else {
			names = append(names, child.Platform.String())
		}
	}
	return names
}

func TestAnIndexStaysAnIndexInOrder(t *testing.T) {
	t.Parallel()
	builds := []kit.ELF{{Arch: "arm64"}, {Arch: "amd64"}}
	for _, docker := range []bool{false, true} {
		var annotations map[string]string
		if !docker {
			annotations = map[string]string{"keep": "me", clitest.BaseNameKey: "inherited"}
		}
		base := kit.Index(annotations, kit.Image{Platform: "linux/arm64/v8", Docker: docker}.Build(), kit.Image{Docker: docker}.Build())
		twin, _ := clitest.New(t, builds...).TwinOf(base)

		clitest.Same(t, "type", twin.MediaType, base.MediaType)
		clitest.Same(t, "platforms", platformsIn(twin), []string{"linux/arm64/v8", "linux/amd64"})
		for i, child := range twin.Children() {
			files, labels := child.TopLayer(), child.Config().Config.Labels
			clitest.Same(t, "binary", files[len(files)-1].Body, builds[i].Bytes())
			clitest.Same(t, "lineage", labels["io.github.rtk-inject.base.digest"]+labels["io.github.rtk-inject.base.index-digest"], base.Children()[i].Digest.String()+base.Digest.String())
		}
		if !docker {
			clitest.Same(t, "annotations", twin.Manifest().Annotations, map[string]string{"keep": "me", clitest.BaseDigestKey: base.Digest.String()})
		}
	}
}

func TestUnsupportedPlatforms(t *testing.T) {
	t.Parallel()
	amd64, s390x := kit.Image{}.Build(), kit.Image{Platform: "linux/s390x"}.Build()
	windows := kit.Image{Platform: "windows/amd64", Manifest: kit.Object{"layers": []v1.Descriptor{
		{MediaType: types.OCIRestrictedLayer, Digest: kit.Digest(nil), Size: 5, URLs: []string{"https://example.invalid/layer"}},
	}}}.Build()
	base := kit.Index(nil, s390x, amd64, windows, kit.Attestation(amd64), kit.Attestation(s390x))

	twin, out := clitest.New(t).TwinOf(base)
	out.OK("dropped linux/s390x", "no build for s390x", "dropped windows/amd64", "--unsupported keep", "attestations")
	clitest.Same(t, "drop", platformsIn(twin), []string{"linux/amd64"})

	twin, out = clitest.New(t).TwinOf(base, "--unsupported", "keep")
	out.OK("kept linux/s390x without rtk")
	clitest.Same(t, "keep", platformsIn(twin), []string{"linux/s390x", "linux/amd64", "windows/amd64", "unknown/unknown"})
	clitest.Same(t, "kept as it was", []v1.Hash{twin.Children()[0].Digest, twin.Children()[3].Digest}, []v1.Hash{s390x.Digest, kit.Attestation(s390x).Digest})

	twin, out = clitest.New(t).TwinOf(base, "--platform", "linux/x86_64", "--unsupported", "fail")
	clitest.Same(t, "selected", platformsIn(twin), []string{"linux/amd64"})
	clitest.Same(t, "warns of what was not asked for", strings.Contains(out.Stderr, "s390x"), false)

	c, reg := clitest.New(t), clitest.ServeBase(t, base)
	c.Add(reg.Ref("app:1"), "--unsupported", "fail").Exits(1, "linux/s390x")
	c.Add(reg.Ref("app:1"), "--platform", "amd64,s390x").Exits(1, "linux/s390x")
	c.Add(reg.Ref("app:1"), "--platform", "linux/arm64").Exits(1, "no such image", "linux/amd64")
	reg.Put("app:2", kit.Index(nil, s390x, windows))
	c.Add(reg.Ref("app:2"), "--unsupported", "keep").Exits(1, "linux/s390x", "windows/amd64")
	reg.Put("app:3", amd64)
	c.Add(reg.Ref("app:3"), "--platform", "linux/arm64").Exits(1, "no such image")
	clitest.NoWrites(t, reg)

	c.Add(reg.Ref("app:1"), "--unsupported", "keep").OK("created")
	c.Add(reg.Ref("app:1"), "--unsupported", "keep").OK("unchanged")
	c.Add(reg.Ref("app:1")).OK("updated")
}

func TestOddIndexEntries(t *testing.T) {
	t.Parallel()
	bare, embedded := kit.Image{}.Build(), kit.Image{Layers: [][]kit.File{kit.UsualLayer("embedded")}}.Build()
	bare.Platform = nil
	embedded.Data, embedded.Annotations = embedded.Blobs[embedded.Digest], map[string]string{clitest.BaseNameKey: "scratch"}
	chart := kit.Artifact("application/vnd.cncf.helm.config.v1+json", "application/x-chart", "chart")
	opaque := kit.Content{
		Descriptor: v1.Descriptor{MediaType: "application/x-future", Digest: kit.Digest([]byte("{}\n")), Size: 3},
		Blobs:      map[v1.Hash][]byte{kit.Digest([]byte("{}\n")): []byte("{}\n")},
	}

	twin, _ := clitest.New(t).TwinOf(kit.Index(nil, chart, kit.Index(nil, bare), kit.Index(nil, kit.Image{Platform: "linux/s390x"}.Build()), embedded, opaque))

	children := twin.Children()
	clitest.Same(t, "entries", len(children), 4)
	clitest.Same(t, "passed through", []v1.Hash{children[0].Digest, children[3].Digest}, []v1.Hash{chart.Digest, opaque.Digest})
	clitest.Same(t, "nested image's layers", len(children[1].Children()[0].Manifest().Layers), 2)
	clitest.Same(t, "stale data", len(children[2].Data), 0)
	clitest.Same(t, "entry's annotations", children[2].Annotations, map[string]string{clitest.BaseDigestKey: embedded.Digest.String()})
}

func TestWhatIsNoImageIsRefused(t *testing.T) {
	t.Parallel()
	deep, wide := kit.Image{}.Build(), kit.Image{}.Build()
	for range 10 {
		deep = kit.Index(nil, deep)
	}
	for range 5 { // a few small documents, and 10^5 paths through them
		wide = kit.Index(nil, wide, wide, wide, wide, wide, wide, wide, wide, wide, wide)
	}
	schema1 := kit.Image{Manifest: kit.Object{"mediaType": types.DockerManifestSchema1}}.Build()
	for phrase, base := range map[string]kit.Content{
		"artifact of type":    kit.Artifact("application/x-chart", "application/x-chart", ""),
		"layer of type":       kit.Attestation(deep),
		"index of no images":  kit.Index(nil),
		"schema 1":            schema1,
		"limit of 8 deep":     deep,
		"over 4096 manifests": wide,
		"limit of 8 MiB":      kit.Image{Manifest: kit.Object{"padding": strings.Repeat("x", 8<<20)}}.Build(),
		"lists 0 layers":      kit.Image{Config: kit.Object{"rootfs": nil}}.Build(),
		"malformed image":     kit.Image{Settings: kit.Object{"Env": "A=1"}}.Build(),
	} {
		clitest.New(t).Add(clitest.ServeBase(t, base).Ref("app:1")).Exits(1, phrase)
	}
}

func TestADynamicRTKNeedsItsLibraries(t *testing.T) {
	t.Parallel()
	const loader = "/lib/ld-linux-aarch64.so.1"
	gnu := kit.ELF{Arch: "arm64", Loader: loader, Needs: map[string][]string{"libc.so.6": {"GLIBC_2.17", "GLIBC_2.39"}, "libgcc_s.so.1": nil}}
	library := func(name string, versions ...string) kit.File {
		return kit.Program("usr/lib/aarch64-linux-gnu/"+name, kit.ELF{Arch: "arm64", Provides: versions}.Bytes())
	}
	debian := func(more ...kit.File) []kit.File {
		return append([]kit.File{kit.Symlink("lib", "usr/lib"), library("ld-linux-aarch64.so.1"), kit.Symlink("usr"+loader, "aarch64-linux-gnu/ld-linux-aarch64.so.1")}, more...)
	}
	recent := debian(library("libc.so.6", "GLIBC_2.17", "GLIBC_2.39"), library("libgcc_s.so.1"))
	for _, tc := range []struct {
		layers  [][]kit.File
		flags   []string
		dropped string
	}{
		{[][]kit.File{recent}, nil, ""},
		{[][]kit.File{recent}, []string{"--no-scan"}, "--no-scan"},
		{[][]kit.File{kit.UsualLayer("alpine")}, nil, "lacks the loader"},
		{[][]kit.File{debian(library("libc.so.6", "GLIBC_2.17"), library("libgcc_s.so.1"))}, nil, "needs GLIBC_2.39"},
		{[][]kit.File{recent, {kit.Text("usr/lib/aarch64-linux-gnu/.wh.libgcc_s.so.1", "")}}, nil, "lacks libgcc_s.so.1"},
	} {
		base := kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/arm64", Layers: tc.layers}.Build())
		twin, out := clitest.New(t, kit.ELF{}, gnu).TwinOf(base, tc.flags...)
		want := []string{"linux/amd64", "linux/arm64"}
		if tc.dropped != "" {
			out.OK(tc.dropped, "--rtk-version 1.2.1 has a static build")
			want = want[:1]
		}
		clitest.Same(t, tc.dropped, platformsIn(twin), want)
	}
}
