package cli_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func otherProgram(name string) kit.File { return kit.Program(name, []byte("other")) }

func withPath(list string) kit.Object { return kit.Object{"Env": []string{"PATH=" + list}} }

// buried returns a base whose odd files lie under a layer that has all of rtk's folders.
func buried(settings kit.Object, files ...kit.File) kit.Content {
	return handMade(settings, files, kit.UsualLayer("top")).Build()
}

func TestAddWritesOnlyWhatVerifyAccepts(t *testing.T) {
	t.Parallel()
	const refused = clitest.Refused
	app := kit.Object{"User": "app"}
	passwd := kit.Text("etc/passwd", "app:x:7:7::/:/bin/sh\n")
	sameSize := kit.Program("opt/x", append([]byte("x"), placedRTK.Body[1:]...))
	onTop := func(settings kit.Object, files ...kit.File) kit.Content { return handMade(settings, files).Build() }
	for name, tc := range map[string]struct {
		base kit.Content
		code int
		says string // an error, or the only warning
	}{
		"another rtk":              {buried(nil, otherProgram("usr/local/sbin/rtk")), refused, "another rtk first, at /usr/local/sbin/rtk"},
		"in an unusual folder":     {buried(withPath("/home/a/.cargo/bin:/usr/local/bin"), otherProgram("home/a/.cargo/bin/rtk")), refused, "--env 'PATH=/usr/local/bin:/home/a/.cargo/bin"},
		"before what we append":    {buried(withPath("/usr/bin"), otherProgram("usr/bin/rtk")), refused, "at /usr/bin/rtk"},
		"put there through a link": {buried(nil, kit.Dir("usr/local/sbin"), kit.Symlink("t", "usr/local/sbin"), otherProgram("t/rtk")), refused, "another rtk"},
		"a link to rtk's size":     {buried(nil, sameSize, kit.Symlink("usr/local/sbin/rtk", "/opt/x")), refused, "another rtk"},
		"its folder in /dev":       {onTop(nil, kit.Symlink("usr/local/bin", "/dev/shm")), refused, "leads into /dev"},
		"a closed folder":          {handMade(app, []kit.File{passwd}, []kit.File{kit.Dir("usr/local").With(0o750, 0, 0)}).Build(), refused, "user 7 may not use /usr/local "},
		"a bare PATH":              {buried(kit.Object{"Env": []string{auditedPath, "PATH"}}), refused, "PATH last without a value"},
		"a folder at its path":     {buried(nil, kit.Dir(placedRTK.Name), kit.Text(placedRTK.Name+"/x", "")), clitest.Failed, "it is a folder"},

		"a file at its path":       {buried(nil, otherProgram(placedRTK.Name)), 0, "replaced the base's /usr/local/bin/rtk"},
		"a link to its path":       {buried(nil, otherProgram(placedRTK.Name), kit.Symlink("usr/local/sbin/rtk", "../bin/rtk")), 0, "replaced the base's"},
		"the same rtk at its path": {buried(nil, placedRTK), 0, ""},
		"the same rtk earlier":     {buried(nil, kit.Program("opt/x", placedRTK.Body), kit.Symlink("usr/local/sbin/rtk", "/opt/x")), 0, ""},
		"later on PATH":            {buried(nil, otherProgram("usr/bin/rtk")), 0, ""},
		"one that cannot be run":   {buried(nil, kit.Text("usr/local/sbin/rtk", "")), 0, ""},
		"one that was removed":     {handMade(nil, []kit.File{otherProgram("usr/local/sbin/rtk")}, []kit.File{kit.Text("usr/local/sbin/.wh.rtk", "")}).Build(), 0, ""},
		"a link to a file/":        {buried(nil, otherProgram("opt/x"), kit.Symlink("usr/local/sbin/rtk", "/opt/x/")), 0, ""},
		"a USER in a lower layer":  {buried(app, passwd), 0, ""},

		"an unknown USER": {buried(kit.Object{"User": "ghost"}, passwd), 0, "the base itself may not start"},
		"a name twice":    {buried(nil, otherProgram("x"), otherProgram("x")), 0, "the base itself may not start"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, reg := clitest.New(t), clitest.ServeBase(t, tc.base)
			shared := "--cache-ref=" + reg.Ref("scans")
			for _, scans := range []string{"fresh", "local", "shared"} {
				if scans == "shared" {
					c.Cache = t.TempDir()
				}
				out := c.Add(shared, reg.Ref("app:1"), reg.Ref(scans+":1")).Exits(tc.code, tc.says)
				if tc.code != 0 {
					clitest.Same(t, scans+" tags", len(reg.Tags(scans)), 0)
				} else {
					clitest.Same(t, scans+" warnings", strings.Count(out.Stderr, "warning:"), min(1, len(tc.says)))
				}
			}
			if tc.code == 0 && !strings.Contains(tc.says, "may not start") {
				c.WithRTK("verify", reg.Ref("fresh:1"), "--base", reg.Ref("app:1")).OK()
			} else if tc.code != 0 {
				c.Add("--no-scan", reg.Ref("app:1"), reg.Ref("blind:1")).OK()
				c.WithRTK("verify", reg.Ref("blind:1"), "--base", reg.Ref("app:1")).Exits(refused)
			}
		})
	}
}

func TestTheWayOutOfAShadowedRTKWorks(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, buried(withPath("/opt:/bin"), otherProgram("opt/rtk")))
	const way = "PATH=/usr/local/bin:/opt:/bin"
	c.Add(reg.Ref("app:1")).Exits(clitest.Refused, "--env '"+way, "--no-scan")
	c.Add(reg.Ref("app:1"), "--env", way, "--verify").OK()
}

func TestMirrorAndServeRefuseATwinThatWouldNotWork(t *testing.T) {
	t.Parallel()
	r := clitest.NewMirrorRig(t, "good")
	r.Src.Put("app:bad", buried(nil, otherProgram("usr/local/sbin/rtk")))
	if out := r.Mirror().Exits(clitest.Refused); !strings.Contains(out.Stdout+out.Stderr, "another rtk first") {
		t.Errorf("mirror does not name the cause:\n%s%s", out.Stdout, out.Stderr)
	}
	r.WantTags("good+")

	answer := r.Serve(r.Src.Host).Get("/v2/app/manifests/bad" + clitest.TwinSuffix).Is(http.StatusNotFound)
	if !strings.Contains(string(answer.Data), "another rtk first") {
		t.Errorf("serve does not name the cause: %s", answer.Data)
	}
}

// Earlier releases wrote such twins. Here, one is made of a sound twin and the labels of a bad base.
func TestARerunRefusesAnExistingTwinThatDoesNotWork(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	sound, bad := buried(withPath("/bin:/usr/local/bin"), otherProgram("opt/rtk")), buried(withPath("/opt:/usr/local/bin"), otherProgram("opt/rtk"))
	reg := clitest.ServeBase(t, sound)
	c.Add(reg.Ref("app:1")).OK()
	twin := edited(reg.Get("app:1"+clitest.TwinSuffix), "PATH=/bin:", "PATH=/opt:")
	twin = withManifest(edited(twin, sound.Digest.String(), bad.Digest.String()), func(manifest kit.Object) {
		manifest["annotations"] = kit.Object{"org.opencontainers.image.base.digest": bad.Digest.String()}
	})
	reg.Put("app:1", bad)
	reg.Put("app:1"+clitest.TwinSuffix, twin)

	c.Add(reg.Ref("app:1")).Exits(clitest.Refused, "another rtk first")
	c.WithRTK("mirror", reg.Ref("app"), reg.Ref("app")).Exits(clitest.Refused)
	out := c.WithRTK("mirror", "--check", reg.Ref("app"), reg.Ref("app")).Exits(clitest.Refused)
	if !strings.Contains(out.Stdout, "would not work") || strings.Contains(out.Stdout, "edited") {
		t.Errorf("--check does not name the cause:\n%s", out.Stdout)
	}
}

func TestALinkWithALastSlashLeadsToNoProgram(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	for _, target := range []string{"/file/", "/file/.", "/file/../file"} {
		image := handMade(nil, []kit.File{kit.Program("file", placedRTK.Body), kit.Symlink(placedRTK.Name, target)})
		findings(c.WithRTK("verify", "--json", stored(c, image.Build())), "no rtk on PATH")
	}
}

func TestACopyThatTheUserCannotReadIsANotice(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	c.Write("tree/open", []byte("open"))
	clitest.Same(t, "chmod", os.Chmod(c.Write("tree/secret", []byte("secret")), 0o600), nil)
	for user, want := range map[string]string{"7": "user 7 may not use /srv/tree/secret (mode 0600", "0": ""} {
		_, out := c.TwinOf(buried(kit.Object{"User": user}), "--verify", "--copy", c.Path("tree")+":/srv/tree")
		clitest.Same(t, "warnings for USER "+user, strings.Count(out.OK(want).Stderr, "warning:"), min(1, len(want)))
	}
}

func TestALibraryIsFoundThroughTheLoadersSettings(t *testing.T) {
	t.Parallel()
	const glibc, musl = "/lib/ld-linux.so.2", "/lib/ld-musl-x86_64.so.1"
	type files = []kit.File
	conf := kit.Text("etc/ld.so.conf", "# comment\r\ninclude ld.so.conf.d/*.conf\r\n")
	vendor := kit.Text("etc/ld.so.conf.d/vendor.conf", "/opt/vendor/lib\n")
	for name, tc := range map[string]struct {
		loader string
		files  files
		found  bool
	}{
		"ld.so.conf":           {glibc, files{kit.Text(conf.Name, "/opt/vendor/lib\n")}, true},
		"an included file":     {glibc, files{conf, vendor}, true},
		"ld.so.cache":          {glibc, files{kit.Text("etc/ld.so.cache", "glibc-ld.so.cache1.1\x00libv.so.1\x00/opt/vendor/lib/libv.so.1\x00")}, true},
		"musl's path file":     {musl, files{kit.Text("etc/ld-musl-x86_64.path", "/lib:/opt/vendor/lib\n")}, true},
		"no settings":          {glibc, nil, false},
		"a file not included":  {glibc, files{vendor}, false},
		"ld.so.conf with musl": {musl, files{conf, vendor}, false},
		"a stale ld.so.cache":  {glibc, files{conf, vendor, kit.Text("etc/ld.so.cache", "glibc-ld.so.cache1.1\x00")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clitest.New(t, kit.ELF{Loader: tc.loader, Needs: map[string][]string{"libv.so.1": {"V1"}}})
			libraries := files{
				kit.Program(tc.loader[1:], kit.ELF{}.Bytes()), kit.Symlink("opt/vendor/lib/libv.so.1", "libv.so.1.2"),
				kit.Program("opt/vendor/lib/libv.so.1.2", kit.ELF{Provides: []string{"V1"}}.Bytes()),
			}
			out := c.Add("--verify", clitest.ServeBase(t, buried(nil, slices.Concat(libraries, tc.files)...)).Ref("app:1"))
			if tc.found {
				out.OK()
			} else {
				out.Exits(clitest.Failed, "cannot run", "libv.so.1")
				clitest.Same(t, "it advises ldconfig", strings.Contains(out.Stderr, "run ldconfig"), name == "a stale ld.so.cache")
			}
		})
	}
}

func TestAToolFindsACopiedLibraryThroughItsRunPath(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tool := localTool(c, kit.ELF{Loader: "/lib/ld.so", RunPath: "$ORIGIN/../vendor", Needs: map[string][]string{"libv.so.1": {"V1"}}}.Bytes())
	library := "--copy=" + c.Write("libv.so.1", kit.ELF{Provides: []string{"V1"}}.Bytes())
	base := clitest.ServeBase(t, buried(nil, kit.Program("lib/ld.so", kit.ELF{}.Bytes()))).Ref("app:1")

	c.Add(base, tool, library+":/opt/").Exits(clitest.Failed, "rg cannot run", "lacks libv.so.1")
	c.Add(base, tool, library+":/usr/local/vendor/", "--verify").OK()
}
