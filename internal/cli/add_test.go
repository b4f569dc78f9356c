package cli_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/internal/cli"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func TestAddPushesTheTwinAndPrintsIt(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", kit.Image{}.Build())

	out := c.Add(reg.Ref("app:1")).OK("created")

	want := reg.Ref("app:1"+clitest.TwinSuffix) + "@" + reg.Get("app:1"+clitest.TwinSuffix).Digest.String() + "\n"
	if out.Stdout != want {
		t.Errorf("stdout is %q, want %q", out.Stdout, want)
	}
}

func TestAddKeepsTheManifestsFamily(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		image kit.Image
		want  types.MediaType
	}{
		{kit.Image{}, types.OCILayer},
		{kit.Image{Docker: true}, types.DockerLayer},
		{kit.Image{LayerType: types.OCILayerZStd}, types.OCILayer},
		{kit.Image{LayerType: types.OCIUncompressedLayer}, types.OCILayer},
	} {
		tc.image.Layers = [][]kit.File{{kit.Dir("usr"), kit.Dir("usr/local").With(0o2775, 0, 50)}}
		base := tc.image.Build()
		twin, _ := clitest.New(t).TwinOf(base)

		layers := twin.Manifest().Layers
		clitest.Same(t, "manifest type", twin.MediaType, base.MediaType)
		clitest.Same(t, "base layers", layers[:1], base.Manifest().Layers)
		clitest.Same(t, "our layer's type", layers[1].MediaType, tc.want)
		clitest.Same(t, "our layer", clitest.Describe(twin.TopLayer()), []string{"usr/ 755 0:0", "usr/local/ 2775 0:50", "usr/local/bin/ 755 0:0", "usr/local/bin/rtk 755 0:0"})
		clitest.Same(t, "diff ID", twin.Config().RootFS.DiffIDs[1], kit.Digest(kit.Uncompress(twin.Blobs[layers[1].Digest])))
		clitest.Same(t, "has annotations", twin.Manifest().Annotations != nil, !tc.image.Docker)
	}
}

func TestAddChangesNothingElse(t *testing.T) {
	t.Parallel()
	base := kit.Image{
		Settings: kit.Object{
			"User": "1000", "OnBuild": []string{"RUN a && b"}, "Entrypoint": []string{}, "StopTimeout": 7,
			"Healthcheck": kit.Object{"StartInterval": 5}, "Labels": kit.Object{"a": "b"}, "Env": []string{"A=<1>"},
		},
		Config:   kit.Object{"container_config": kit.Object{"x": nil}, "com.example.huge": json.Number("12345678901234567890.10")},
		Manifest: kit.Object{"com.example.key": 1, "annotations": kit.Object{"keep": "me", clitest.BaseNameKey: "inherited", clitest.BaseDigestKey: "inherited"}},
	}.Build()
	twin, _ := clitest.New(t).TwinOf(base)

	config := kit.Decode[kit.Object](twin.RawConfig())
	settings := config["config"].(kit.Object)
	maps.DeleteFunc(settings["Labels"].(kit.Object), func(k string, _ any) bool { return strings.HasPrefix(k, "io.github.rtk-inject.") })
	clitest.Same(t, "Env", settings["Env"], any([]any{"A=<1>", "RTK_TELEMETRY_DISABLED=1"}))
	settings["Env"], config["history"] = settings["Env"].([]any)[:1], config["history"].([]any)[:1]
	config["rootfs"].(kit.Object)["diff_ids"] = config["rootfs"].(kit.Object)["diff_ids"].([]any)[:1]
	clitest.Same(t, "config", config, kit.Decode[kit.Object](base.RawConfig()))
	clitest.Same(t, "keeps a number's digits", bytes.Contains(twin.RawConfig(), []byte("12345678901234567890.10")), true)
	clitest.Same(t, "unknown member", kit.Decode[kit.Object](twin.Blobs[twin.Digest])["com.example.key"], any(1.0))
	clitest.Same(t, "annotations", twin.Manifest().Annotations, map[string]string{"keep": "me", clitest.BaseDigestKey: base.Digest.String()})
}

func TestAddEnvironment(t *testing.T) {
	t.Parallel()
	const off = "RTK_TELEMETRY_DISABLED=1"
	for _, tc := range []struct{ base, flags, want []string }{
		{nil, nil, []string{off, "PATH=" + runtimePath}},
		{[]string{"PATH=/bin", "PATH"}, []string{"--env", "PATH=/bin"}, []string{"PATH=/bin:/usr/local/bin", "PATH", off, "PATH=/bin:/usr/local/bin"}},
		{[]string{"PATH=/bin"}, nil, []string{"PATH=/bin:/usr/local/bin", off}},
		{[]string{"PATH="}, nil, []string{"PATH=/usr/local/bin", off}},
		{[]string{"PATH=/usr/local/bin/:/bin"}, nil, []string{"PATH=/usr/local/bin/:/bin", off}},
		{[]string{"PATH=/opt/usr/local/bin"}, nil, []string{"PATH=/opt/usr/local/bin:/usr/local/bin", off}},
		{[]string{"RTK_TELEMETRY_DISABLED=0", "A=1", "RTK_TELEMETRY_DISABLED="}, nil, []string{off, "A=1", off}},
		{[]string{"A=1"}, []string{"--env", "A=x,y=z", "--env", "PATH=/x"}, []string{"A=x,y=z", off, "PATH=/x:/usr/local/bin"}},
	} {
		twin, _ := clitest.New(t).TwinOf(kit.Image{Settings: kit.Object{"Env": tc.base}}.Build(), tc.flags...)
		clitest.Same(t, fmt.Sprint(tc.base), twin.Config().Config.Env, tc.want)
	}
}

func TestAddKeepsHistoryInStep(t *testing.T) {
	t.Parallel()
	for name, image := range map[string]kit.Image{
		"no history": {Layers: [][]kit.File{kit.UsualLayer("a"), kit.UsualLayer("b")}, Config: kit.Object{"history": nil, "created": nil, "config": nil}},
		"no layers":  {Layers: [][]kit.File{}},
	} {
		twin, _ := clitest.New(t).TwinOf(image.Build())
		clitest.Same(t, name, len(twin.Config().History), len(twin.Manifest().Layers))
	}
}

func TestAddRefusesABaseWithNoPlaceForRTK(t *testing.T) {
	t.Parallel()
	for phrase, files := range map[string][]kit.File{
		"/usr/local is a file":     {kit.Dir("usr"), kit.Text("usr/local", "")},
		"/usr/local/bin is a file": {kit.Text("usr/local/bin", "")},
		"part of a loop":           {kit.Symlink("usr/local", "/opt"), kit.Symlink("opt", "usr/local")},
		"it is a folder":           {kit.Text("usr/local/bin/rtk/data", "")},
	} {
		c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{Layers: [][]kit.File{files}}.Build())
		c.Add(reg.Ref("app:1")).Exits(1, phrase)
		clitest.NoWrites(t, reg)
	}
}

func TestAddWarnsWhereRTKMayBeOutOfReach(t *testing.T) {
	t.Parallel()
	closed := [][]kit.File{{
		kit.Text("etc/passwd", "app:x:1000:1000::/app:/bin/sh\ndev:x:1001:1001::/dev:/bin/sh\n"), kit.Text("etc/group", "staff:x:50:dev\n"),
		kit.Dir("usr/local").With(0o750, 0, 50),
	}}
	for _, tc := range []struct {
		image kit.Image
		want  string
	}{
		{kit.Image{Settings: kit.Object{"Volumes": kit.Object{"/usr/local/": kit.Object{}}}}, "VOLUME /usr/local/"},
		{kit.Image{Settings: kit.Object{"Volumes": kit.Object{"/usr/local/b": kit.Object{}}}}, ""},
		{kit.Image{Layers: closed, Settings: kit.Object{"User": "dev"}}, ""},
		{kit.Image{Layers: closed, Settings: kit.Object{"User": "1000:staff"}}, ""},
		{kit.Image{Layers: closed}, ""},
	} {
		_, out := clitest.New(t).TwinOf(tc.image.Build())
		out.OK(tc.want)
		clitest.Same(t, fmt.Sprint("warns for ", tc.image.Settings), strings.Contains(out.Stderr, "warning"), tc.want != "")
	}
}

func TestAddChecksComeBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	c, src, dst := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build()), kit.Serve(t, &kit.Registry{})
	dst.Put("app:taken", kit.Image{Docker: true}.Build())
	add := func(to string, flags ...string) clitest.Outcome {
		c.Cache = t.TempDir() // so that the layer is read, which could start a copy
		return c.Add(append(flags, src.Ref("app:1"), dst.Ref(to))...)
	}

	planned := add("app", "--dry-run").OK("planned").Digest()
	add("app", "--expect-digest", kit.Digest(nil).String()).Exits(3, "got  "+planned, "want "+kit.Digest(nil).String())
	add("app:new", "--no-clobber", "--tag", "taken").Exits(3, dst.Get("app:taken").Digest.String(), planned)
	clitest.NoWrites(t, dst)

	clitest.Same(t, "digest", add("app", "--expect-digest", planned, "--no-clobber").Digest(), planned)
	add("app", "--expect-digest", planned, "--no-clobber").OK("unchanged")
	add("app", "--expect-digest", kit.Digest(nil).String()).Exits(3)
}

func TestAddVerifiesBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	shadowed := kit.Image{Layers: [][]kit.File{{kit.Program("bin/rtk", []byte("another"))}}, Settings: kit.Object{"Env": []string{"PATH=/bin"}}}
	linked := kit.Image{Layers: [][]kit.File{{kit.Symlink("usr/local", "/opt"), kit.Dir("opt")}}}
	c, src, dst := clitest.New(t), clitest.ServeBase(t, shadowed.Build()), kit.Serve(t, &kit.Registry{})
	src.Put("app:2", kit.Index(nil, linked.Build(), kit.Image{Platform: "linux/s390x"}.Build()))

	c.Add("--verify", src.Ref("app:1"), dst.Ref("app")).Exits(3, "/bin/rtk")
	c.Add("--verify", "--no-scan", src.Ref("app:2"), dst.Ref("app")).Exits(3, "/usr/local")
	clitest.NoWrites(t, dst)

	for _, status := range []string{"created", "unchanged"} {
		c.Add("--verify", "--unsupported", "keep", "--env", "A=1", "--label", "b=2", src.Ref("app:2"), dst.Ref("app")).OK("verified", status)
	}
	c.Add("--verify", dst.Ref("app:2"+clitest.TwinSuffix), dst.Ref("app:again")).OK("verified")
	c.Add("--verify", c.Write("in.tar", legacyArchive(plainImage(""))), dst.Ref("legacy")).OK("verified")
}

func TestAddReportsEachStatus(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	status := func(flags ...string) string {
		out := c.Add(append(flags, "--json", "--quiet", reg.Ref("app:1"))...).OK()
		clitest.Same(t, "stderr", out.Stderr, "")
		r := kit.Decode[cli.AddResult]([]byte(out.Stdout))
		clitest.Same(t, "result", []any{r.Reference, r.Platforms}, []any{reg.Ref("app:1" + clitest.TwinSuffix), []string{"linux/amd64"}})
		return string(r.Status)
	}
	clitest.Same(t, "statuses",
		[]string{status("--dry-run"), status(), status(), status("--tag", "a,b"), status("--label", "k=v")},
		[]string{"planned", "created", "unchanged", "created", "updated"})
	clitest.Same(t, "tags", reg.Tags("app"), []string{"1", "1" + clitest.TwinSuffix, "a", "b"})

	reg.Put("app:1", kit.Image{Layers: [][]kit.File{kit.UsualLayer("moved on")}}.Build())
	clitest.Same(t, "after the base has moved", status("--label", "k=v"), "updated")
}

func TestAddOnItsOwnOutput(t *testing.T) {
	t.Parallel()
	image := kit.Image{Settings: kit.Object{"Env": []string{"A=1", "PATH=/bin"}, "Labels": kit.Object{"l": "1"}}, Config: kit.Object{"history": nil}}
	options := []string{"--env", "A=2", "--env", "B=2", "--label", "l=2", "--label", "m=2", "--base-name=example.com/a:1"}
	for name, base := range map[string]kit.Content{"image": image.Build(), "index": kit.Index(nil, image.Build(), kit.Image{Platform: "linux/s390x"}.Build())} {
		c, other, reg := clitest.New(t), clitest.New(t, kit.ELF{Padding: 1}), clitest.ServeBase(t, base)
		first := c.Add(append(options, reg.Ref("app:1"), reg.Ref("app:first"))...).Digest()
		direct := other.Add(append(options[:8:8], reg.Ref("app:1"), reg.Ref("app:direct"))...).Digest()
		reg.Untag("app:1")

		clitest.Same(t, name+": same recipe", c.Add(append(options, reg.Ref("app:first"), reg.Ref("app:again"))...).Digest(), first)
		c.Add(append(options, reg.Ref("app:first"), reg.Ref("app:first"))...).OK("unchanged")
		clitest.Same(t, name+": another recipe", other.Add(reg.Ref("app:first"), reg.Ref("app:second")).Digest(), direct)
	}
}

func TestAnImageBuiltOnATwinIsABase(t *testing.T) {
	t.Parallel()
	twin, _ := clitest.New(t).TwinOf(kit.Index(nil, kit.Image{}.Build()))
	twin = twin.Children()[0]
	derived := kit.Image{
		Layers:   [][]kit.File{kit.UsualLayer("linux/amd64"), twin.TopLayer(), {kit.Text("app", "")}},
		Settings: kit.Object{"Labels": twin.Config().Config.Labels},
	}.Build()

	again, _ := clitest.New(t).TwinOf(derived)

	labels := again.Config().Config.Labels
	clitest.Same(t, "layers", len(again.Manifest().Layers), 4)
	clitest.Same(t, "base", labels["io.github.rtk-inject.base.digest"], derived.Digest.String())
	clitest.Same(t, "inherited index", labels["io.github.rtk-inject.base.index-digest"], "")
}

// golden is the twin of a fixed base. If it changes, so does every user's
// digest: that needs a reason, and a new deflateFormat in package layer.
const golden = "sha256:146c6a120075ec2c226be3515c40887c11674a2671d41adf64d6baa7c747cd1f"

func TestTheDigestDependsOnlyOnBaseAndOptions(t *testing.T) {
	t.Parallel()
	base := kit.Image{LayerType: types.OCIUncompressedLayer, Layers: [][]kit.File{{kit.Dir("usr"), kit.Dir("usr/local").With(0o2775, 0, 50)}}}.Build()
	reg := clitest.ServeBase(t, base)
	for i, machine := range []struct{ umask, zone, procs, src string }{
		{"022", "UTC", "1", reg.Ref("app:1")},
		{"077", "Asia/Kathmandu", "8", "oci:images:other-name"},
	} {
		c := clitest.New(t, kit.ELF{Padding: 1 << 20, Provides: strings.Fields(strings.Repeat("text that compresses ", 1000))})
		kit.WriteLayout(c.Path("images"), base.Named("other-name"))
		for _, cache := range []string{"cold", "warm"} {
			cmd := c.Under("umask "+machine.umask, c.Process("add", machine.src, "oci:"+cache))
			cmd.Env = append(cmd.Env, "TZ="+machine.zone, "GOMAXPROCS="+machine.procs)
			clitest.Same(t, fmt.Sprint("machine ", i, ", ", cache), c.Wait(cmd).Digest(), golden)
		}
	}
}

func TestSourceDateEpoch(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Image{}.Build())
	plain := c.Add(reg.Ref("app:1")).Digest()
	clitest.Same(t, "created", reg.Get("app:1"+clitest.TwinSuffix).Config().Created.Year(), 2020)

	c.AddWithEnv([]string{"SOURCE_DATE_EPOCH=1700000000"}, reg.Ref("app:1")).OK("updated")
	clitest.Same(t, "created", reg.Get("app:1"+clitest.TwinSuffix).Config().Created.Unix(), 1700000000)
	clitest.Same(t, "undone", c.Add(reg.Ref("app:1"+clitest.TwinSuffix), reg.Ref("app:undone")).Digest(), plain)
	c.AddWithEnv([]string{"SOURCE_DATE_EPOCH=yesterday"}, reg.Ref("app:1")).Exits(2, "SOURCE_DATE_EPOCH")
}

func TestBaseNameAndSignatures(t *testing.T) {
	t.Parallel()
	base := kit.Image{}.Build()
	c, reg := clitest.New(t), clitest.ServeBase(t, base)
	reg.Put("app:sha256-"+base.Digest.Hex+".sig", kit.Attestation(base))

	c.Add("--base-name", reg.Ref("app:1"), reg.Ref("copy")).OK()

	clitest.Same(t, "base.name", reg.Get("copy:1" + clitest.TwinSuffix).Manifest().Annotations[clitest.BaseNameKey], reg.Ref("app:1"))
	for i, args := range [][]string{{"--base-name", "a.test/b:1", reg.Ref("app:1"), reg.Ref("app")}, {reg.Ref("app:1"), "--base-name", "a.test/b:2"}} {
		c.Add(args...).OK()
		clitest.Same(t, "a name of its own", reg.Get("app:1" + clitest.TwinSuffix).Manifest().Annotations[clitest.BaseNameKey], fmt.Sprint("a.test/b:", i+1))
	}
	reg.Put("upstream:1", base)
	c.Add("--base-name", reg.Ref("upstream:1"), reg.Ref("app:1")).Exits(2, "--base-name=NAME")
	clitest.Same(t, "the signature stays behind", reg.Tags("copy"), []string{"1" + clitest.TwinSuffix})
}

func TestProgressBarsOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t, kit.ELF{Padding: 1 << 20}), clitest.ServeBase(t, kit.Image{}.Build())
	out := c.Add(reg.Ref("app:1")).OK("uploading")
	clitest.Same(t, "escape codes in a pipe", strings.Contains(out.Stderr, "\x1b"), false)

	// The upload is held until its bar has been drawn.
	drawn := make(chan struct{})
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.ContentLength > 1<<20 {
			select {
			case <-drawn:
			case <-time.After(20 * time.Second):
			}
		}
		next.ServeHTTP(w, req)
	})
	c = clitest.New(t, kit.ELF{Padding: 24 << 20}) // more than the socket buffers take
	cmd := c.Process("add", reg.Ref("app:1"), reg.Ref("other"))
	cmd.Stdin = nil
	terminal := kit.Must(pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100}))
	defer terminal.Close()
	screen, _ := bufio.NewReader(terminal).ReadString(']')
	close(drawn)
	rest, _ := io.ReadAll(terminal)
	clitest.Same(t, "exit", cmd.Wait(), nil)
	if !regexp.MustCompile(`uploading \w+ +\[[=>-]+\]`).MatchString(screen) || !strings.Contains(string(rest), "@sha256:") {
		t.Errorf("the terminal shows %q", screen+string(rest))
	}
}
