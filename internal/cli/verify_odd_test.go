package cli_test

import (
	"archive/tar"
	"fmt"
	"strings"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// e2e/verify holds such images to what podman makes of them.
func TestVerifyJudgesOddLayers(t *testing.T) {
	t.Parallel()
	type layers = [][]kit.File
	other := func(name string) kit.File { return kit.Program(name, kit.ELF{Padding: 1}.Bytes()) }
	rtkAt := func(name string) kit.File { return kit.Program(name, placedRTK.Body) }
	hard := func(name, target string, mode int64) kit.File {
		return kit.File{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target, Mode: mode}}
	}
	marked := func(f kit.File, name, value string) kit.File {
		f.PAXRecords = map[string]string{"SCHILY.xattr." + name: value}
		return f
	}
	const aclBarring7 = "\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x07\x00\x00\x00" +
		"\x04\x00\x05\x00\xff\xff\xff\xff" + "\x10\x00\x05\x00\xff\xff\xff\xff" + "\x20\x00\x05\x00\xff\xff\xff\xff"
	tools, passwd := kit.Symlink("tools", "usr/local/bin"), "app:x:7:7::/:/bin/sh\n"
	for name, tc := range map[string]struct {
		user   string
		layers layers
		want   []string
	}{
		"a link, then a file":           {"", layers{{placedRTK, tools, other("tools/rtk")}}, []string{"digest:"}},
		"two links, then a file":        {"", layers{{placedRTK, tools, kit.Symlink("a/b", "../tools"), other("a/b/rtk")}}, []string{"digest:"}},
		"rtk through a link":            {"", layers{{other(placedRTK.Name), tools, rtkAt("tools/rtk")}}, nil},
		"a hard link to a link":         {"", layers{{placedRTK, tools, hard("same", "tools", 0o777), other("same/rtk")}}, []string{"digest:"}},
		"a link in a lower layer":       {"", layers{{placedRTK, tools}, {other("tools/rtk")}}, []string{"runtimes differ, and under the vfs"}},
		"a whiteout through that link":  {"", layers{{placedRTK, tools}, {kit.Text("tools/.wh.rtk", "")}}, []string{"vfs drivers of podman and Docker: no rtk"}},
		"another file through it":       {"", layers{{placedRTK, tools}, {other("tools/x")}}, nil},
		"a folder in place of it":       {"", layers{{placedRTK, tools}, {kit.Dir("tools"), other("tools/rtk")}}, nil},
		"a link that leads nowhere yet": {"", layers{{placedRTK}, {tools, other("tools/x")}}, []string{"layers: in layer 3, tools/x lies under a link"}},
		"a name twice":                  {"", layers{{placedRTK, other("x"), other("./x")}}, []string{"./x is listed twice"}},
		"an opaque mark":                {"", layers{{placedRTK}, {marked(kit.Dir("usr/local"), "trusted.overlay.opaque", "y")}}, []string{"under the overlay"}},

		"a hard link's mode":         {"", layers{{placedRTK, hard("x", placedRTK.Name, 0o644)}}, []string{"mode 0644, owner 0:0, from a hard link's header"}},
		"that of a link to the link": {"", layers{{placedRTK, hard("x", placedRTK.Name, 0o755), hard("y", "x", 0o4755)}}, []string{"mode 4755"}},
		"rtk as that link":           {"", layers{{rtkAt("x"), hard(placedRTK.Name, "x", 0o644)}}, []string{"mode 0644"}},
		"a target replaced later":    {"", layers{{other("x"), hard(placedRTK.Name, "x", 0o755), rtkAt("/x")}}, []string{"digest:"}},
		"a target in a lower layer":  {"", layers{{rtkAt("x")}, {hard(placedRTK.Name, "x", 0o755)}}, []string{"no file of the same layer"}},

		"a capability":           {"", layers{{marked(placedRTK, "security.capability", "x")}}, []string{"security.capability"}},
		"an ACL":                 {"7", layers{{marked(placedRTK, "system.posix_acl_access", aclBarring7)}}, []string{"and an ACL"}},
		"an ACL for another":     {"8", layers{{marked(placedRTK, "system.posix_acl_access", aclBarring7)}}, nil},
		"an unknown USER":        {"ghost", layers{{placedRTK, kit.Text("etc/passwd", passwd)}}, []string{`does not define its USER "ghost"`}},
		"an unknown group":       {"app:ghosts", layers{{placedRTK, kit.Text("etc/passwd", passwd)}}, []string{"unable to find group"}},
		"passwd under a link":    {"app", layers{{placedRTK, kit.Text("nix/abc-users", passwd), kit.Symlink("etc/passwd", "/nix/abc-users")}}, nil},
		"rtk in /dev":            {"", layers{{rtkAt("dev/shm/x"), kit.Symlink(placedRTK.Name, "/dev/shm/x")}}, []string{"leads into /dev"}},
		"a link in /proc":        {"", layers{{rtkAt("x"), kit.Symlink("proc/x", "/x"), kit.Symlink(placedRTK.Name, "/proc/x")}}, []string{"leads into /proc"}},
		"an earlier one, closed": {"7", layers{{placedRTK, rtkAt("usr/local/sbin/rtk").With(0o700, 0, 0)}}, []string{"may not use /usr/local/sbin/rtk"}},
		"one in a closed folder": {"7", layers{{placedRTK, kit.Dir("usr/local/sbin").With(0o700, 0, 0), other("usr/local/sbin/rtk")}}, nil},
		"a closed root":          {"7", layers{{kit.Dir(".").With(0o700, 0, 0), placedRTK}}, []string{"vfs drivers of podman and Docker: as USER 7"}},
		"closed but to overlay":  {"7", layers{{kit.Dir("usr/local").With(0o700, 0, 0)}, {placedRTK}}, []string{"it passes under the overlay"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clitest.New(t)
			findings(c.WithRTK("verify", "--json", stored(c, handMade(kit.Object{"User": tc.user}, tc.layers...).Build())), tc.want...)
		})
	}
}

func TestVerifyBaseNamesThePlatformsThatATwinLacks(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	base := stored(c, kit.Index(nil, kit.Image{}.Build(), kit.Image{Platform: "linux/s390x"}.Build()).Named("1")) + ":1"
	c.Add(base, "oci:"+c.Path("twin")).OK()
	table := c.WithRTK("verify", "--base", base, c.Path("twin")).OK().Stdout
	if !strings.Contains(strings.Join(strings.Fields(table), " "), "linux/s390x base absent the base has this platform") {
		t.Errorf("the table is\n%s", table)
	}
}

func TestVerifyReadsEachLayerOnce(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t), kit.Serve(t, &kit.Registry{})
	var images []kit.Content
	for i := range 3 { // each with names of its own to watch
		image := handMade(kit.Object{"Env": []string{fmt.Sprintf("PATH=/app%d/bin:/usr/local/bin", i)}}, []kit.File{kit.Text("x", fmt.Sprint(i))})
		image.Platform = fmt.Sprint("linux/amd64/v", i+1)
		images = append(images, image.Build())
	}
	reg.Put("app:1", kit.Index(nil, images...))
	c.Add(reg.Ref("app:1")).OK()

	for _, flags := range [][]string{nil, {"--base", reg.Ref("app:1")}} {
		reg.Requests()
		c.WithRTK("verify", append(flags, reg.Ref("app:1"+clitest.TwinSuffix))...).OK()
		requests := reg.Requests()
		for _, twin := range reg.Get("app:1" + clitest.TwinSuffix).Children() {
			for _, l := range twin.Manifest().Layers {
				clitest.Same(t, fmt.Sprint(flags, " downloads"), len(kit.Matching(requests, "^GET .*"+l.Digest.String())), 1)
			}
		}
	}
}
