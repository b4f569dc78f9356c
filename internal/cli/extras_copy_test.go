package cli

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const formatLabel = "io.github.rtk-inject.format"

func imageOf(files ...kit.File) kit.Content {
	return kit.Image{Layers: [][]kit.File{files, kit.UsualLayer("top")}}.Build()
}

// tree writes a folder of every kind of entry, with modes as a umask leaves them.
func (c *cli) tree(name string, umask os.FileMode) string {
	for file, mode := range map[string]os.FileMode{"a.conf": 0o666, "sub/run": 0o777 | os.ModeSetuid} {
		c.must(os.Chmod(c.write(name+"/"+file, []byte(file)), mode&^umask))
	}
	c.must(os.Mkdir(c.path(name+"/empty"), 0o777&^umask))
	c.must(os.Symlink("../nowhere", c.path(name+"/link")))
	c.must(os.Chtimes(c.path(name+"/a.conf"), time.Time{}, time.Unix(int64(umask), 0)))
	return c.path(name)
}

func (c *cli) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// fileIn returns a file of an image's top layer.
func fileIn(t testing.TB, image kit.Content, name string) kit.File {
	t.Helper()
	files := image.TopLayer()
	i := slices.IndexFunc(files, func(f kit.File) bool { return f.Name == name })
	if i < 0 {
		t.Fatalf("no %s among %q", name, describe(files))
	}
	return files[i]
}

func TestCopyGoesThroughTheBasesLinksInOneMoreLayer(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	base := imageOf(kit.Dir("var"), kit.Dir("var/srv").With(0o2775, 7, 50), kit.Symlink("srv", "var/srv"),
		kit.Dir("var/srv/app").With(0o750, 7, 7), kit.Symlink("var/srv/app/sub", "/var/sub"), kit.Dir("var/sub").With(0o1777, 0, 0))
	plain, _ := c.twinOf(base)

	twin, out := c.twinOf(base, "--copy", c.tree("one", 0o022)+":/srv/app", "--copy", c.write("f:x", nil)+":/new/")

	same(t, "the layer", describe(twin.TopLayer()), []string{
		"new/ 755 0:0", "var/ 755 0:0", "var/srv/ 2775 7:50", "var/srv/app/ 750 7:7", "var/srv/app/empty/ 755 0:0", "var/sub/ 1777 0:0",
		"new/f:x 644 0:0", "var/srv/app/a.conf 644 0:0", "var/srv/app/link 777 0:0", "var/sub/run 755 0:0",
	})
	same(t, "the link", fileIn(t, twin, "var/srv/app/link").Linkname, "../nowhere")
	same(t, "the content", string(fileIn(t, twin, "var/sub/run").Body), "sub/run")
	same(t, "the layers below", twin.Manifest().Layers[:3], plain.Manifest().Layers)
	same(t, "the diff ID", twin.Config().RootFS.DiffIDs[3], kit.Digest(kit.Uncompress(twin.Blobs[twin.Manifest().Layers[3].Digest])))
	same(t, "the history", len(twin.Config().History), 4)
	same(t, "the formats", plain.Config().Config.Labels[formatLabel]+twin.Config().Config.Labels[formatLabel], "12")

	other := newCLI(t)
	_, again := other.twinOf(base, "--copy", other.write("f:x", nil)+":/new/f:x", "--copy", other.tree("two", 0o077)+"/:/srv/app/")
	same(t, "the digest under another umask, name, time and order", again.digest(), out.digest())
}

func TestTheRecipeCoversEveryCopiedByte(t *testing.T) {
	t.Parallel()
	c, reg := newCLI(t), serveBase(t, imageOf())
	args := []string{"--copy", c.tree("tree", 0o022) + ":/opt/tree", reg.Ref("app:1")}
	seen := []string{c.add(args...).ok("created").digest()}
	for name, change := range map[string]func() error{
		"content": func() error { return os.WriteFile(c.path("tree/a.conf"), []byte("A.CONF"), 0o644) },
		"mode":    func() error { return os.Chmod(c.path("tree/sub/run"), 0o644) },
		"name":    func() error { return os.Rename(c.path("tree/empty"), c.path("tree/void")) },
		"target": func() error {
			c.must(os.Remove(c.path("tree/link")))
			return os.Symlink("elsewhere", c.path("tree/link"))
		},
	} {
		reg.Requests()
		c.add(args...).ok("unchanged")
		noWrites(t, reg)
		c.must(change())
		digest := c.add(args...).ok("updated").digest()
		if slices.Contains(seen, digest) {
			t.Errorf("another %s gave the same digest", name)
		}
		seen = append(seen, digest)
	}
}

func TestPatchingATwinReplacesBothLayers(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	variants := [][]string{nil, {"--copy", c.write("a", []byte("a")) + ":/etc/a"}, {"--sbom", "--env", "A=1"}}
	for _, base := range []kit.Content{imageOf(), kit.Index(nil, kit.Image{Docker: true}.Build())} {
		for _, first := range variants {
			twin, _ := c.twinOf(base, first...)
			for _, second := range variants {
				want, _ := c.twinOf(base, second...)
				got, _ := c.twinOf(twin, second...)
				same(t, fmt.Sprintf("%q over %q", second, first), got.Digest, want.Digest)
			}
		}
	}
	twin, _ := c.twinOf(imageOf(), variants[1]...)
	_, out := c.twinOf(twin, "--sbom")
	out.ok("the earlier twin was made with /etc/a", "--copy")
}

func TestCopyReplacesNothingSilently(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	reg := serveBase(t, imageOf(kit.Dir("data"), kit.Text("data/old", "old"), kit.Text("data/same", "new"),
		kit.Symlink("data/link", "old"), kit.Symlink("bin", "usr/local/bin"), kit.Symlink("gone", "/made"), kit.Dir("many")))
	file, tree := c.write("file", []byte("new")), c.tree("tree", 0o022)
	c.write("whiteout/.wh.old", nil)
	c.must(os.Mkdir(c.path("pipes"), 0o755))
	c.must(syscall.Mkfifo(c.path("pipes/p"), 0o644))
	for i := range 300 { // more than the first scan watches
		c.write(fmt.Sprint("large/", i), nil)
	}
	c.write("large/old", nil)
	for _, tc := range []struct {
		copies []string
		code   int
		phrase string
	}{
		{[]string{file + ":/data/old"}, 0, "replaced the base's /data/old"},
		{[]string{file + ":/data/link"}, 0, "replaced the base's /data/link"},
		{[]string{c.path("large") + ":/data"}, 0, "replaced the base's /data/old"},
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
		{[]string{c.path("whiteout") + ":/data"}, 1, "deletes a file"},
		{[]string{c.path("pipes") + ":/data"}, 1, "pipe, socket or device"},
		{[]string{c.path("missing") + ":/data"}, 1, "no such file"},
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
		if c.add(args...).exits(tc.code, tc.phrase); tc.code != 0 {
			noWrites(t, reg)
		}
	}
	same(t, "what an equal file causes", c.add("--quiet", "--copy", file+":/data/same", reg.Ref("app:1")).ok().stderr, "")
	c.add("--no-scan", "--copy", file+":/data/old", reg.Ref("app:1")).ok("no layer was read", "/data/old")
}

func TestCopyWarnsOfWhatWouldHideIt(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	reg := serveBase(t, kit.Image{
		Layers:   [][]kit.File{append(kit.UsualLayer(""), kit.Dir("root").With(0o700, 0, 0))},
		Settings: kit.Object{"User": "1000", "Volumes": kit.Object{"/home": kit.Object{}}, "Env": []string{"PATH=/opt/bin:/usr/local/bin"}},
	}.Build())
	file := c.write("file", nil)
	c.must(os.Chmod(file, 0o755))
	for dest, phrase := range map[string]string{
		"/home/a/f": "VOLUME /home", "/root/f": "may not use /root", "/dev/f": "runtimes mount over", "/opt/bin/rtk": "before /usr/local/bin/rtk",
	} {
		c.add("--copy", file+":"+dest, reg.Ref("app:1")).ok("warning", phrase)
	}
}
