package cli_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

const formatLabel = "io.github.rtk-inject.format"

func imageOf(files ...kit.File) kit.Content {
	return kit.Image{Layers: [][]kit.File{files, kit.UsualLayer("top")}}.Build()
}

// tree writes a folder of every kind of entry, with modes as a umask leaves them.
func tree(c *clitest.CLI, name string, umask os.FileMode) string {
	for file, mode := range map[string]os.FileMode{"a.conf": 0o666, "sub/run": 0o777 | os.ModeSetuid} {
		must(c, os.Chmod(c.Write(name+"/"+file, []byte(file)), mode&^umask))
	}
	must(c, os.Mkdir(c.Path(name+"/empty"), 0o777&^umask))
	must(c, os.Symlink("../nowhere", c.Path(name+"/link")))
	must(c, os.Chtimes(c.Path(name+"/a.conf"), time.Time{}, time.Unix(int64(umask), 0)))
	return c.Path(name)
}

func must(c *clitest.CLI, err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

// fileIn returns a file of an image's top layer.
func fileIn(t testing.TB, image kit.Content, name string) kit.File {
	t.Helper()
	files := image.TopLayer()
	i := slices.IndexFunc(files, func(f kit.File) bool { return f.Name == name })
	if i < 0 {
		t.Fatalf("no %s among %q", name, clitest.Describe(files))
	}
	return files[i]
}

func TestCopyGoesThroughTheBasesLinksInOneMoreLayer(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	base := imageOf(kit.Dir("var"), kit.Dir("var/srv").With(0o2775, 7, 50), kit.Symlink("srv", "var/srv"),
		kit.Dir("var/srv/app").With(0o750, 7, 7), kit.Symlink("var/srv/app/sub", "/var/sub"), kit.Dir("var/sub").With(0o1777, 0, 0))
	plain, _ := c.TwinOf(base)

	twin, out := c.TwinOf(base, "--copy", tree(c, "one", 0o022)+":/srv/app", "--copy", c.Write("f:x", nil)+":/new/")

	clitest.Same(t, "the layer", clitest.Describe(twin.TopLayer()), []string{
		"new/ 755 0:0", "var/ 755 0:0", "var/srv/ 2775 7:50", "var/srv/app/ 750 7:7", "var/srv/app/empty/ 755 0:0", "var/sub/ 1777 0:0",
		"new/f:x 644 0:0", "var/srv/app/a.conf 644 0:0", "var/srv/app/link 777 0:0", "var/sub/run 755 0:0",
	})
	clitest.Same(t, "the link", fileIn(t, twin, "var/srv/app/link").Linkname, "../nowhere")
	clitest.Same(t, "the content", string(fileIn(t, twin, "var/sub/run").Body), "sub/run")
	clitest.Same(t, "the layers below", twin.Manifest().Layers[:3], plain.Manifest().Layers)
	clitest.Same(t, "the diff ID", twin.Config().RootFS.DiffIDs[3], kit.Digest(kit.Uncompress(twin.Blobs[twin.Manifest().Layers[3].Digest])))
	clitest.Same(t, "the history", len(twin.Config().History), 4)
	clitest.Same(t, "the formats", plain.Config().Config.Labels[formatLabel]+twin.Config().Config.Labels[formatLabel], "12")

	other := clitest.New(t)
	_, again := other.TwinOf(base, "--copy", other.Write("f:x", nil)+":/new/f:x", "--copy", tree(other, "two", 0o002)+"/:/srv/app/")
	clitest.Same(t, "the digest under another umask, name, time and order", again.Digest(), out.Digest())
}

func TestCopyWidensNoMode(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	key := c.Write("key", nil)
	must(c, os.Chmod(key, 0o440))
	private := tree(c, "private", 0o077)
	for _, dir := range []string{private, private + "/sub"} {
		must(c, os.Chmod(dir, 0o700))
	}

	twin, _ := c.TwinOf(imageOf(kit.Dir("old")), "--copy", private+":/new", "--copy", private+"/sub:/old", "--copy", key+":/new/sub/key", "--verify")

	clitest.Same(t, "the layer", clitest.Describe(twin.TopLayer()), []string{
		"new/ 700 0:0", "new/empty/ 700 0:0", "new/sub/ 700 0:0", "old/ 755 0:0",
		"new/a.conf 600 0:0", "new/link 777 0:0", "new/sub/key 440 0:0", "new/sub/run 700 0:0", "old/run 700 0:0",
	})
}

func TestTheRecipeCoversEveryCopiedByte(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), clitest.ServeBase(t, imageOf())
	args := []string{"--copy", tree(c, "tree", 0o022) + ":/opt/tree", reg.Ref("app:1")}
	seen := []string{c.Add(args...).OK("created").Digest()}
	for name, change := range map[string]func() error{
		"content": func() error { return os.WriteFile(c.Path("tree/a.conf"), []byte("A.CONF"), 0o644) },
		"mode":    func() error { return os.Chmod(c.Path("tree/sub/run"), 0o644) },
		"folder":  func() error { return os.Chmod(c.Path("tree/sub"), 0o750) },
		"name":    func() error { return os.Rename(c.Path("tree/empty"), c.Path("tree/void")) },
		"target": func() error {
			must(c, os.Remove(c.Path("tree/link")))
			return os.Symlink("elsewhere", c.Path("tree/link"))
		},
	} {
		reg.Requests()
		c.Add(args...).OK("unchanged")
		clitest.NoWrites(t, reg)
		must(c, change())
		digest := c.Add(args...).OK("updated").Digest()
		if slices.Contains(seen, digest) {
			t.Errorf("another %s gave the same digest", name)
		}
		seen = append(seen, digest)
	}
}

// A twin that takes over no file of an earlier one has the digest that its base would give.
func TestPatchingATwinReplacesBothLayers(t *testing.T) {
	t.Parallel()
	c, newer := clitest.New(t), withNewerRTK(t)
	copyA, copyB := []string{"--copy", c.Write("a", []byte("a")) + ":/etc/a"}, []string{"--copy", c.Write("b", []byte("b")) + ":/etc/b"}
	settings, all := []string{"--sbom", "--env", "A=1"}, everyExtra(c)
	for _, base := range []kit.Content{imageOf(), kit.Index(nil, kit.Image{Docker: true}.Build())} {
		for _, tc := range []struct{ first, second, direct []string }{
			{nil, copyA, copyA}, {copyA, copyB, copyB}, {all, all, all},
			{settings, nil, settings}, {settings, copyA, slices.Concat(settings, copyA)},
		} {
			twin, _ := c.TwinOf(base, tc.first...)
			want, _ := newer.TwinOf(base, tc.direct...)
			got, _ := newer.TwinOf(twin, tc.second...)
			clitest.Same(t, fmt.Sprintf("%q over %q", tc.second, tc.first), got.Digest, want.Digest)
		}
	}
	reg := clitest.ServeBase(t, imageOf())
	c.Add(append(copyA, reg.Ref("app:1"))...).OK()
	c.Add("--sbom", reg.Ref("app:1")).OK("the earlier twin was made with /etc/a", "--copy")
}

func TestCopyReplacesNothingSilently(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	reg := clitest.ServeBase(t, imageOf(kit.Dir("data"), kit.Text("data/old", "old"), kit.Text("data/same", "new"),
		kit.Symlink("data/link", "old"), kit.Symlink("bin", "usr/local/bin"), kit.Symlink("gone", "/made"), kit.Dir("many")))
	file, tree := c.Write("file", []byte("new")), tree(c, "tree", 0o022)
	c.Write("whiteout/.wh.old", nil)
	must(c, os.Mkdir(c.Path("pipes"), 0o755))
	must(c, syscall.Mkfifo(c.Path("pipes/p"), 0o644))
	for i := range 300 { // more than the first scan watches
		c.Write(fmt.Sprint("large/", i), nil)
	}
	c.Write("large/old", nil)
	for _, tc := range []struct {
		copies []string
		code   int
		phrase string
	}{
		{[]string{file + ":/data/old"}, 0, "replaced the base's /data/old"},
		{[]string{file + ":/data/link"}, 0, "replaced the base's /data/link"},
		{[]string{c.Path("large") + ":/data"}, 0, "replaced the base's /data/old"},
		{[]string{file + ":/data"}, 1, "it is a folder"},
		{[]string{file + ":/bin"}, 1, "it is a folder"},
		{[]string{file + ":/"}, 0, "updated"},
		{[]string{tree + ":/data/old"}, 1, "is a file, not a folder"},
		{[]string{file + ":/data/old/x"}, 1, "is a file, not a folder"},
		{[]string{file + ":/bin/rtk"}, 1, "rtk's own"},
		{[]string{tree + ":/bin/rtk"}, 1, "rtk's own"},
		{[]string{file + ":/x/a.conf", tree + ":/x"}, 1, "two different files"},
		{[]string{file + ":/x/link/y", tree + ":/x"}, 1, "it is a folder"},
		{[]string{file + ":/gone", file + ":/gone/y"}, 1, "it is a folder"},
		{[]string{c.Path("whiteout") + ":/data"}, 1, "deletes a file"},
		{[]string{c.Path("pipes") + ":/data"}, 1, "pipe, socket or device"},
		{[]string{c.Path("missing") + ":/data"}, 1, "no such file"},
		{[]string{file + ":/data/" + strings.Repeat("n", 255)}, 0, "updated"},
		{[]string{file + ":/data/" + strings.Repeat("n", 256)}, 2, "limit of 255 bytes"},
		{[]string{tree + ":" + strings.Repeat("/"+strings.Repeat("n", 215), 18) + "/" + strings.Repeat("n", 204)}, 1, "limit of 4095 bytes"},
		{[]string{file + ":/data/\xff"}, 2, "not UTF-8"},
		{[]string{file}, 2, "is not SRC:DEST"},
		{[]string{file + ":data"}, 2, "is not SRC:DEST"},
		{[]string{file + ":/data/../x"}, 2, "has .. in its DEST"},
		{[]string{file + ":/data:ro"}, 2, "leave out :ro"},
		{[]string{file + ":/data/:rw"}, 2, "leave out :rw"},
		{[]string{file + ":/data:z"}, 2, "leave out :z"},
		{[]string{file + ":/data:Z"}, 2, "leave out :Z"},
		{[]string{file + ":/data:ro,Z"}, 2, "leave out :ro,Z"},
	} {
		args := []string{reg.Ref("app:1")}
		for _, spec := range tc.copies {
			args = append(args, "--copy", spec)
		}
		reg.Requests()
		if c.Add(args...).Exits(tc.code, tc.phrase); tc.code != 0 {
			clitest.NoWrites(t, reg)
		}
	}
	clitest.Same(t, "what an equal file causes", c.Add("--quiet", "--copy", file+":/data/same", reg.Ref("app:1")).OK().Stderr, "")
	c.Add("--no-scan", "--copy", file+":/data/old", reg.Ref("app:1")).OK("no layer was read", "/data/old")
}

func TestCopyWarnsOfWhatWouldHideIt(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	reg := clitest.ServeBase(t, kit.Image{
		Layers:   [][]kit.File{append(kit.UsualLayer(""), kit.Dir("root").With(0o700, 0, 0))},
		Settings: kit.Object{"User": "1000", "Volumes": kit.Object{"/home": kit.Object{}}, "Env": []string{"PATH=/opt/bin:/usr/local/bin"}},
	}.Build())
	file := c.Write("file", nil)
	must(c, os.Chmod(file, 0o755))
	for dest, phrase := range map[string]string{"/home/a/f": "VOLUME /home", "/root/f": "may not use /root"} {
		c.Add("--copy", file+":"+dest, reg.Ref("app:1")).OK("warning", phrase)
	}
	c.Write("root/etc/hosts", nil)
	for spec, phrase := range map[string]string{
		file + ":/dev/f": "runtimes mount over", c.Path("root") + ":/": "leads into /etc/hosts", file + ":/opt/bin/rtk": "another rtk first",
	} {
		c.Add("--copy", spec, reg.Ref("app:1")).Exits(clitest.Refused, phrase)
	}
}
