package cli_test

import (
	"archive/tar"
	"context"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/audit"
	"github.com/rtk-inject/rtk-inject/internal/cli"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	auditedPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/bin"
	noTelemetry = "RTK_TELEMETRY_DISABLED=1"
)

var placedRTK = kit.Program("usr/local/bin/rtk", kit.ELF{}.Bytes())

// handMade is what a Dockerfile makes: the usual base, more layers, and no label.
func handMade(settings kit.Object, layers ...[]kit.File) kit.Image {
	all := kit.Object{"Env": []string{auditedPath, noTelemetry}}
	maps.Copy(all, settings)
	return kit.Image{Settings: all, Layers: append([][]kit.File{kit.UsualLayer("base")}, layers...)}
}

// stored writes images to a new layout, and returns its reference.
func stored(c *clitest.CLI, images ...kit.Content) string {
	dir := c.T.TempDir()
	kit.WriteLayout(dir, images...)
	return "oci:" + dir
}

// findings wants the checks that failed, as "NAME: DETAIL", to hold one phrase
// each, and the exit code to agree.
func findings(o clitest.Outcome, phrases ...string) {
	o.T.Helper()
	if len(phrases) == 0 {
		o.OK()
	} else {
		o.Exits(clitest.Refused, "failed verification")
	}
	result := kit.Decode[container.Report]([]byte(o.Stdout))
	var got []string
	for _, report := range result.Platforms {
		for _, c := range report.Checks {
			if c.Status == audit.Failed {
				got = append(got, c.Name+": "+c.Detail)
			}
		}
	}
	if !slices.EqualFunc(got, phrases, strings.Contains) || result.OK != (len(phrases) == 0) {
		o.T.Errorf("ok is %t, with the findings\n%s\nwant\n%s", result.OK, strings.Join(got, "\n"), strings.Join(phrases, "\n"))
	}
}

func TestVerifyJudgesTheMergedFilesystem(t *testing.T) {
	t.Parallel()
	type layers = [][]kit.File
	other := kit.ELF{Padding: 1}.Bytes()
	env := func(entries ...string) kit.Object { return kit.Object{"Env": entries} }
	accounts := []kit.File{kit.Text("etc/passwd", "app:x:7:7::/:/bin/sh\n"), kit.Text("etc/group", "tools:x:9:app\n")}
	hardLink := kit.File{Header: tar.Header{Typeflag: tar.TypeLink, Name: "usr/local/bin/rtk", Linkname: "opt/tool", Mode: 0o755}}
	for name, tc := range map[string]struct {
		settings kit.Object
		layers   layers
		want     []string
	}{
		"made by a Dockerfile":      {nil, layers{{placedRTK}}, nil},
		"no PATH":                   {env(noTelemetry), layers{{placedRTK}}, nil},
		"behind a symlink":          {nil, layers{{kit.Program("srv/x/tool", placedRTK.Body), kit.Symlink("usr/bin/rtk", "../../srv/x/tool")}}, nil},
		"a hard link":               {nil, layers{{kit.Program("opt/tool", placedRTK.Body), hardLink}}, nil},
		"after what a shell skips":  {env("PATH=/a:/b:/c:/usr/local/bin", noTelemetry), layers{{placedRTK, kit.Text("a/rtk", "x"), kit.Dir("b/rtk"), kit.Symlink("c/rtk", "gone")}}, nil},
		"open to the user's group":  {kit.Object{"User": "app"}, layers{accounts, {placedRTK.With(0o750, 0, 9)}}, nil},
		"missing":                   {nil, nil, []string{"path: no rtk on PATH"}},
		"removed by a later layer":  {nil, layers{{placedRTK}, {kit.Text("usr/local/bin/.wh.rtk", "")}}, []string{"path: no rtk"}},
		"under an opaque folder":    {nil, layers{{placedRTK}, {kit.Text("usr/local/.wh..wh..opq", "")}}, []string{"path: no rtk"}},
		"not on PATH":               {env("PATH=/bin", noTelemetry), layers{{placedRTK}}, []string{"is there, but not on PATH"}},
		"overwritten":               {nil, layers{{placedRTK}, {kit.Program(placedRTK.Name, other)}}, []string{"digest: /usr/local/bin/rtk is not rtk"}},
		"shadowed":                  {nil, layers{{kit.Program("usr/local/sbin/rtk", other)}, {placedRTK}}, []string{"digest: /usr/local/sbin/rtk is not"}},
		"shadowed from the WORKDIR": {kit.Object{"Env": []string{"PATH=:/usr/local/bin", noTelemetry}, "WorkingDir": "/app"}, layers{{placedRTK, kit.Program("app/rtk", other)}}, []string{"digest: /app/rtk"}},
		"a script":                  {nil, layers{{kit.Program(placedRTK.Name, []byte("#!/bin/sh\n"))}}, []string{"digest:", "platform: /usr/local/bin/rtk is not a Linux executable"}},
		"another architecture":      {nil, layers{{kit.Program(placedRTK.Name, kit.ELF{Arch: "arm64"}.Bytes())}}, []string{"digest:", "built for arm64"}},
		"not executable":            {nil, layers{{placedRTK.With(0o644, 0, 0)}}, []string{"access:"}},
		"closed to the user":        {kit.Object{"User": "app"}, layers{accounts, {placedRTK.With(0o750, 0, 0)}}, []string{"user 7 may not use /usr/local/bin/rtk"}},
		"in a closed folder":        {kit.Object{"User": "7"}, layers{{kit.Dir("usr/local").With(0o700, 0, 0), placedRTK}}, []string{"may not use /usr/local "}},
		"setuid":                    {nil, layers{{placedRTK.With(0o4755, 0, 0)}}, []string{"mode 4755"}},
		"telemetry not set":         {env(auditedPath), layers{{placedRTK}}, []string{"telemetry:"}},
		"telemetry set twice":       {env(auditedPath, "RTK_TELEMETRY_DISABLED=0", noTelemetry), layers{{placedRTK}}, []string{`is "0"`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clitest.New(t)
			findings(c.WithRTK("verify", "--json", stored(c, handMade(tc.settings, tc.layers...).Build())), tc.want...)
		})
	}
}

func TestVerifyLooksForLibraries(t *testing.T) {
	t.Parallel()
	dynamic := kit.ELF{Loader: "/lib/ld.so", Needs: map[string][]string{"libc.so.6": {"GLIBC_2.39"}}}
	c := clitest.New(t, dynamic)
	with := func(version string) string {
		return stored(c, handMade(nil, []kit.File{
			kit.Program(placedRTK.Name, dynamic.Bytes()), kit.Program("lib/ld.so", kit.ELF{}.Bytes()),
			kit.Program("lib/libc.so.6", kit.ELF{Provides: []string{version}}.Bytes()),
		}).Build())
	}
	findings(c.WithRTK("verify", "--json", with("GLIBC_2.39")))
	findings(c.WithRTK("verify", "--json", with("GLIBC_2.36")), "needs GLIBC_2.39")
}

func TestVerifyTrustsNoLabel(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", kit.Image{}.Build())
	c.Add(reg.Ref("app:1")).OK()
	out := c.WithRTK("verify", reg.Ref("app:1"+clitest.TwinSuffix)).OK()
	if !strings.Contains(out.Stdout, "linux/amd64  digest     ok      rtk "+kit.StandInVersion) {
		t.Errorf("the table is\n%s", out.Stdout)
	}

	labels := kit.Object{"Labels": reg.Get("app:1" + clitest.TwinSuffix).Config().Config.Labels}
	findings(c.WithRTK("verify", "--json", stored(c, handMade(labels).Build())), "no rtk on PATH")
}

func TestVerifyChecksEveryPlatform(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	good, bare := handMade(nil, []kit.File{placedRTK}).Build(), kit.Image{Platform: "linux/s390x"}.Build()
	image := stored(c, kit.Index(nil, good, kit.Attestation(good), kit.Index(nil, bare), kit.Image{Platform: "windows/amd64"}.Build()))

	findings(c.WithRTK("verify", "--json", image), "no rtk on PATH", "telemetry:", "only in Linux images")
	findings(c.WithRTK("verify", "--json", "--platform", "linux/amd64", image))
	c.WithRTK("verify", "--platform", "linux/arm64", image).Exits(clitest.Failed, "no image for linux/arm64, but for linux/amd64")

	bare.Blobs = nil
	if out := c.WithRTK("verify", stored(c, kit.Index(nil, good, bare))).OK(); !strings.Contains(out.Stdout, "absent") {
		t.Errorf("the table hides the platform that is not there:\n%s", out.Stdout)
	}
	c.WithRTK("verify", stored(c, kit.Index(nil, bare))).Exits(clitest.Failed, "not there")
}

func TestVerifyReadsEveryImageOnStandardInput(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	c.Stdin = kit.Tar(kit.LayoutFiles(handMade(nil).Build().Named("bad"), handMade(nil, []kit.File{placedRTK}).Build().Named("good"))...)
	out := c.WithRTK("verify", "--json", "-").Exits(clitest.Refused)
	if strings.Count(out.Stdout, `"ok":true`) != 1 || strings.Count(out.Stdout, `"ok":false`) != 1 {
		t.Errorf("stdout is\n%s", out.Stdout)
	}
	c.Stdin = c.Stdin[:len(c.Stdin)/2]
	c.WithRTK("verify", "-").Exits(clitest.Failed)
}

func TestVerifyTellsDamageFromAFinding(t *testing.T) {
	t.Parallel()
	c, image := clitest.New(t), handMade(nil, []kit.File{placedRTK}).Build()
	ref := stored(c, image)
	c.WithRTK("verify", ref).OK()

	top := image.Manifest().Layers[1]
	if err := os.WriteFile(strings.TrimPrefix(ref, "oci:")+"/blobs/sha256/"+top.Digest.Hex, make([]byte, top.Size), 0o644); err != nil {
		t.Fatal(err)
	}
	c.WithRTK("verify", ref).Exits(clitest.Failed, "corrupt") // so the first run's scan was not kept
	c.WithRTK("verify", stored(c, kit.Artifact("application/x.chart", "application/x.data", ""))).Exits(clitest.Failed, "not a container image")
}

func TestVerifyDownloadsOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	c, image := clitest.New(t), handMade(nil, []kit.File{placedRTK}).Build()
	archive := kit.Gzip(kit.Tar(kit.Program("rtk", placedRTK.Body)))
	server := kit.Unstarted(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v0.0.1/rtk-x86_64-unknown-linux-musl.tar.gz" {
			t.Errorf("it asked for %s", r.URL.Path)
		}
		_, _ = w.Write(archive)
	}))
	server.Start()
	check := func(tag string, args ...string) clitest.Outcome {
		return c.Run(append([]string{"verify", "--json", "--rtk-url", server.URL, stored(c, image.Named(tag))}, args...)...)
	}
	findings(check("1"), "is not rtk "+verify.DefaultVersion)
	findings(check("1-rtk1.1.0"), "is not rtk 1.1.0")
	findings(check("1-rtk1.1.0", "--rtk-version", verify.DefaultVersion), "is not rtk "+verify.DefaultVersion)
	findings(check("1-rtk0.0.2", "--rtk-sha256", kit.Digest(placedRTK.Body).Hex))
	findings(check("1-rtk0.0.1", "--rtk-sha256", kit.Digest(archive).Hex))
	check("1-rtk0.0.1").Exits(clitest.WrongUsage, "no built-in digest")
}

func TestVerifyNamesAPlatformThatWasKeptWithoutRTK(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/s390x"}.Build()))
	c.Add("--unsupported", "keep", reg.Ref("app:1"), reg.Ref("app:2")).OK()
	table := c.WithRTK("verify", "--base", reg.Ref("app:1"), reg.Ref("app:2")).Exits(clitest.Refused).Stdout
	for _, phrase := range []string{"kept without rtk", "--platform linux/amd64", "with no layer added", "plus rtk"} {
		clitest.Same(t, phrase, strings.Count(table, phrase), 1)
	}
}

func TestVerifyBaseJudgesByContent(t *testing.T) {
	t.Parallel()
	type files = []kit.File
	capable := placedRTK
	capable.PAXRecords = map[string]string{"SCHILY.xattr.security.capability": "x"}
	for name, tc := range map[string]struct {
		settings kit.Object
		added    files
		flags    []string
		want     []string
	}{
		"rtk alone":           {},
		"a builder's traces":  {kit.Object{"Labels": kit.Object{"io.buildah.version": "1"}, "Image": "sha256:1", "Cmd": nil, "Tty": false}, files{kit.Dir("etc")}, nil, nil},
		"a link to rtk":       {nil, files{kit.Text("usr/local/sbin/.wh..wh..opq", ""), kit.Symlink("usr/local/sbin/rtk", "../bin/rtk")}, nil, nil},
		"named differences":   {kit.Object{"Env": []string{auditedPath, noTelemetry, "A=1"}, "Labels": kit.Object{"b": ""}}, nil, []string{"--env", "A=1", "--label", "b="}, nil},
		"unnamed differences": {kit.Object{"Env": []string{auditedPath, noTelemetry, "A=1"}, "Labels": kit.Object{"b": ""}}, nil, nil, []string{`variable A is set, and in the base unset`, "label b"}},
		"named, and not made": {nil, nil, []string{"--env", "A=1", "--label", "b=2"}, []string{"comes from --env", "comes from --label"}},
		"another PATH":        {kit.Object{"Env": []string{"PATH=/usr/local/bin", noTelemetry}}, nil, nil, []string{"variable PATH"}},
		"other settings":      {kit.Object{"User": "7", "Entrypoint": []string{"x"}, "Volumes": kit.Object{"/v": kit.Object{}}}, nil, nil, []string{"config.Entrypoint", "config.User", "config.Volumes"}},
		"another file":        {nil, files{kit.Text("etc/new\nline", "")}, nil, []string{"it adds /etc/new"}},
		"an empty folder":     {nil, files{kit.Dir("srv")}, nil, []string{"it adds the folder /srv"}},
		"a changed file":      {nil, files{kit.Text("etc/marker", "x")}, nil, []string{"it replaces /etc/marker"}},
		"a removed file":      {nil, files{kit.Text("etc/.wh.marker", "")}, nil, []string{"it removes /etc/marker"}},
		"an emptied folder":   {nil, files{kit.Text("etc/.wh..wh..opq", "")}, nil, []string{"it removes /etc"}},
		"a changed folder":    {nil, files{kit.Dir("usr/local").With(0o777, 0, 0)}, nil, []string{"it changes /usr/local from mode 0755"}},
		"a false licence":     {nil, files{kit.Text("usr/local/share/doc/rtk/LICENSE", "x")}, nil, []string{"it adds /usr/local/share/doc/rtk/LICENSE"}},
		"a hidden other rtk":  {nil, files{kit.Program(placedRTK.Name, []byte("x"))}, nil, []string{"it adds /usr/local/bin/rtk"}},
		"rtk with privileges": {nil, files{capable}, nil, []string{"security.capability"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clitest.New(t)
			base := stored(c, handMade(kit.Object{"Env": []string{auditedPath}}).Build())
			image := stored(c, handMade(tc.settings, tc.added, files{placedRTK}).Build())
			findings(c.WithRTK("verify", append(tc.flags, "--json", "--base", base, image)...), tc.want...)
		})
	}
}

func TestVerifyBaseSeesWhatAFixedLayerBreaks(t *testing.T) {
	t.Parallel()
	for want, files := range map[string][]kit.File{
		"it replaces the symlink /usr/local/bin":   {kit.Symlink("usr/local/bin", "../../gone/bin")},
		"it changes /usr/local/bin from mode 2775": {kit.Dir("usr/local/bin").With(0o2775, 0, 50)},
	} {
		c := clitest.New(t)
		base := stored(c, handMade(nil, files).Build().Named("1"))
		c.Add(base, "oci:"+c.Path("scanned")).OK()
		findings(c.WithRTK("verify", "--json", "--base", base, c.Path("scanned")))
		c.Add("--no-scan", base, "oci:"+c.Path("blind")).OK()
		findings(c.WithRTK("verify", "--json", "--base", base, c.Path("blind")), want)
	}
}

func TestVerifyBaseReadsLayersThatAreCompressedAnotherWay(t *testing.T) {
	t.Parallel()
	c, plain := clitest.New(t), handMade(nil)
	plain.LayerType = types.OCIUncompressedLayer
	base, honest := stored(c, plain.Build()), handMade(nil, []kit.File{placedRTK})
	findings(c.WithRTK("verify", "--json", "--base", base, stored(c, honest.Build())))

	liar := handMade(nil, []kit.File{placedRTK})
	liar.Layers[0], liar.Config = kit.UsualLayer("other"), kit.Object{"rootfs": honest.Build().Config().RootFS}
	findings(c.WithRTK("verify", "--json", "--base", base, stored(c, liar.Build())), "not built on this base")
}

func TestVerifyTellsWhenTheBaseHasMovedOn(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{})
	reg.Put("app:1", kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/s390x"}.Build()))
	c.Add(reg.Ref("app:1")).OK()
	check := func() clitest.Outcome {
		return c.WithRTK("verify", "--json", "--base", reg.Ref("app:1"), reg.Ref("app:1"+clitest.TwinSuffix))
	}
	findings(check())
	reg.Put("app:1", handMade(nil).Build())
	findings(check(), "the base has moved on: the image says", "lacks the base's layer 1")
	reg.Put("app:1", kit.Image{Platform: "linux/s390x"}.Build())
	findings(check(), "the base has no image for linux/amd64")
}

func TestVerifyRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	two := stored(c, handMade(nil).Build().Named("a"), kit.Image{}.Build().Named("b"))
	for phrase, args := range map[string][]string{
		"argument is missing": {},
		"need --base":         {two, "--env", "A=1"},
		"--base is empty":     {two, "--base", ""},
		"not KEY=VALUE":       {two, "--base", two + ":a", "--env", "A"},
		"cannot hold both":    {"-", "--base", "-"},
		"name one of: a, b":   {two + ":a", "--base", two},
	} {
		c.WithRTK("verify", args...).Exits(clitest.WrongUsage, phrase)
	}
}

func TestVerifyTwin(t *testing.T) {
	t.Parallel()
	c, ctx := clitest.New(t), context.Background()
	archive := kit.Gzip(kit.Tar(kit.Program("rtk", placedRTK.Body), kit.Text("LICENSE", "terms")))
	rtk := verify.Options{Version: kit.StandInVersion, Files: []string{c.Write("rtk.tar.gz", archive)}, SHA256: []string{kit.Digest(archive).Hex}}
	pool := container.NewPool(container.PoolOptions{Client: kit.Must(store.NewClient(store.Options{}))})
	open := func(image kit.Content) store.Image {
		s := kit.Must(kit.Must(store.NewClient(store.Options{})).Source(ctx, kit.Must(store.ParseRef(stored(c, image.Named("1"))))))
		t.Cleanup(func() { s.Close() })
		return kit.Must(s.Resolve(ctx, "1"))
	}
	check := func(base store.Image, opts container.Options) (store.Image, error) {
		injector := kit.Must(pool.Injector(ctx, rtk, opts, ""))
		twin := kit.Must(injector.Inject(ctx, base))
		return twin.Image, injector.Verify(ctx, twin)
	}

	base := handMade(kit.Object{"Env": []string{"PATH=/bin", "A=0"}, "Labels": kit.Object{"a": "0"}}).Build()
	image := open(kit.Index(nil, base, kit.Image{Platform: "linux/s390x"}.Build()))
	for i, opts := range []container.Options{ // each on the twin before it
		{Unsupported: container.Keep, Env: []string{"A=1", "B=1"}, Labels: map[string]string{"a": "1", "b": "1"}},
		{Env: []string{"PATH=/opt"}, NoScan: true},
		{Platforms: []v1.Platform{*base.Platform}},
	} {
		var err error
		if image, err = check(image, opts); err != nil {
			t.Errorf("twin %d: %v", i, err)
		}
	}

	_, err := check(open(handMade(nil, []kit.File{kit.Program("usr/local/sbin/rtk", []byte("old"))}).Build()), container.Options{NoScan: true})
	if cli.ExitCode(err) != clitest.Refused || !strings.Contains(err.Error(), "/usr/local/sbin/rtk is not rtk") {
		t.Errorf("a shadowed rtk gave %v", err)
	}
}
