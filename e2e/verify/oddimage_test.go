//go:build e2e

package verify

import (
	"archive/tar"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"strings"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/released"
)

// standIns returns a stand-in for rtk, which exits 0, and an impostor.
func standIns() (rtk, impostor []byte) {
	rtk = kit.Must(os.ReadFile(released.Path("inputs/rtk-amd64")))
	const clearStatus, setStatus = "\x31\xff\x0f\x05a", "\x40\xb7\x2a\x0f\x05" // xor edi,edi; and mov dil,42
	return rtk, []byte(strings.Replace(string(rtk), clearStatus, setStatus, 1))
}

// oddImage starts as a sound image with rtk, and gets a few odd entries.
type oddImage struct {
	layers     [][]kit.File
	user, path string
}

const rtkPath = "usr/local/bin/rtk"

func soundImage(rtk []byte) oddImage {
	return oddImage{path: "/usr/local/sbin:/usr/local/bin:/usr/bin", layers: [][]kit.File{{
		kit.Dir("etc"), kit.Text("etc/passwd", "root:x:0:0::/:/bin/sh\napp:x:7:8::/:/bin/sh\n"), kit.Text("etc/group", "root:x:0:\ntools:x:9:app\n"),
		kit.Dir("dev"), kit.Dir("dev/shm"), kit.Dir("opt"), kit.Dir("srv"),
		kit.Dir("usr"), kit.Dir("usr/bin"), kit.Dir("usr/local"), kit.Dir("usr/local/bin"), kit.Dir("usr/local/sbin"),
		kit.Program(rtkPath, rtk),
	}}}
}

func hardLink(name, target string, mode int64) kit.File {
	return kit.File{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target, Mode: mode}}
}

func withXattr(f kit.File, name string, value ...any) kit.File {
	var data []byte
	for _, v := range value {
		data = kit.Must(binary.Append(data, binary.LittleEndian, v))
	}
	f.PAXRecords = map[string]string{"SCHILY.xattr." + name: string(data)}
	return f
}

// withACL gives the owner all rights, user 7 its own, and everyone else those of others.
func withACL(f kit.File, user7, others uint16) kit.File {
	type rule struct {
		Tag, Permissions uint16
		ID               uint32
	}
	const none = 1<<32 - 1
	rules := []rule{{1, 7, none}, {2, user7, 7}, {4, others, none}, {16, 7, none}, {32, others, none}}
	return withXattr(f, "system.posix_acl_access", uint32(2), rules)
}

// withSysAdmin gives a program a capability that containers lack.
func withSysAdmin(f kit.File) kit.File {
	return withXattr(f, "security.capability", [5]uint32{0x02000001, 1 << 21})
}

// drawImage adds up to three odd steps to a sound image, each maybe in a new layer.
func drawImage(r *rand.Rand, rtk, impostor []byte) oddImage {
	one := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	mode := func() int64 { return []int64{0o755, 0o755, 0o750, 0o700, 0o644, 0o711}[r.IntN(6)] }
	program := func(name string) kit.File { return kit.Program(name, [][]byte{rtk, impostor}[r.IntN(2)]) }
	folder := func() string { return one("usr/local", "usr/local/bin", "usr/local/bin", "usr/local/sbin", "opt") }
	file := func() string { return one(rtkPath, rtkPath, "usr/local/sbin/rtk", "usr/bin/rtk", "opt/rtk", "srv/x") }
	link := func() string { return one("tools", "tools", "srv/link", "lib") }
	whiteout := func(p string) kit.File {
		i := strings.LastIndex(p, "/") + 1
		return kit.Text(p[:i]+".wh."+p[i:], "")
	}
	steps := []func() []kit.File{
		func() []kit.File { return []kit.File{program(file()).With(mode(), 0, 9*r.IntN(2))} },
		func() []kit.File { return []kit.File{kit.Dir(folder()).With(mode(), 7*r.IntN(2), 9*r.IntN(2))} },
		func() []kit.File { return []kit.File{kit.Symlink(link(), "/"+folder())} },
		func() []kit.File { return []kit.File{program(link() + one("/rtk", "/rtk", "/bin/rtk"))} },
		func() []kit.File {
			name := link()
			return []kit.File{kit.Symlink(name, "/"+folder()), program(name + "/rtk")}
		},
		func() []kit.File {
			name := link()
			return []kit.File{kit.Symlink(name, "/"+folder()), {}, []kit.File{program(name + "/rtk"), whiteout(name + "/rtk")}[r.IntN(2)]}
		},
		func() []kit.File { return []kit.File{kit.Symlink(folder(), one("/opt", "/dev/shm", "../bin", "/srv"))} },
		func() []kit.File {
			name := one("opt/rtk", "srv/x", "dev/shm/rtk", "dev/x")
			return []kit.File{program(name), kit.Symlink(rtkPath, "/"+name)}
		},
		func() []kit.File { return []kit.File{hardLink(one("srv/y", "opt/rtk"), file(), mode())} },
		func() []kit.File {
			return []kit.File{program("srv/x"), hardLink(file(), "srv/x", mode()), []kit.File{program("srv/x"), hardLink("srv/y", "srv/x", mode())}[r.IntN(2)]}
		},
		func() []kit.File { return []kit.File{whiteout(one(file(), folder()))} },
		func() []kit.File { return []kit.File{kit.Text(one(folder(), "usr")+"/.wh..wh..opq", "")} },
		func() []kit.File {
			name := folder()
			return []kit.File{[]kit.File{kit.Text(name, ""), whiteout(name)}[r.IntN(2)], kit.Dir(name)}
		},
		func() []kit.File { return []kit.File{withSysAdmin(program(file()))} },
		func() []kit.File {
			return []kit.File{withXattr(kit.Dir(folder()), "trusted.overlay.opaque", byte('y'))}
		},
		func() []kit.File {
			f := []kit.File{program(file()), kit.Dir(folder())}[r.IntN(2)]
			return []kit.File{withACL(f, uint16(4+r.IntN(2)), uint16(4+r.IntN(2)))}
		},
		func() []kit.File { return []kit.File{whiteout(one("etc/passwd", "etc/group"))} },
		func() []kit.File { return []kit.File{kit.Dir(".").With(mode(), 0, 0)} },
	}

	image := soundImage(rtk)
	image.user = one("", "", "", "app", "app", "app", "7", "7", "app:tools", "7:9", "root", one("ghost", "app:ghosts"))
	image.path = one(image.path, image.path, "/usr/local/bin", "/opt:/tools:/usr/local/bin:/usr/bin")
	for range 1 + r.IntN(3) {
		entries := steps[r.IntN(len(steps))]()
		if r.IntN(2) == 0 {
			entries = append([]kit.File{{}}, entries...)
		}
		image.add(entries...)
	}
	if r.IntN(4) > 0 {
		image.disguiseRepeats()
	}
	return image
}

// add appends entries to the top layer. A zero File starts a new layer.
func (o *oddImage) add(entries ...kit.File) {
	for _, f := range entries {
		if f.Name == "" {
			o.layers = append(o.layers, nil)
		} else {
			o.layers[len(o.layers)-1] = append(o.layers[len(o.layers)-1], f)
		}
	}
}

// disguiseRepeats spells a repeated name with a leading slash, which podman lets pass.
func (o oddImage) disguiseRepeats() {
	for _, files := range o.layers {
		seen := map[string]bool{}
		for i, f := range files {
			if seen[path.Clean(f.Name)] {
				files[i].Name = "/" + f.Name
			}
			seen[path.Clean(f.Name)] = true
		}
	}
}

// build marks each layer with id. podman may fail to rebuild a layer that it
// has from another odd image.
func (o oddImage) build(id string) kit.Content {
	var layers [][]kit.File
	for i, files := range o.layers {
		layers = append(layers, append([]kit.File{kit.Text(fmt.Sprint(id, "-", i), "")}, files...))
	}
	settings := kit.Object{"User": o.user, "Env": []string{"PATH=" + o.path, "RTK_TELEMETRY_DISABLED=1"}}
	return kit.Image{Layers: layers, Settings: settings}.Build().Named("1")
}

// String lists what was added to the sound image.
func (o oddImage) String() string {
	rtk, _ := standIns()
	text := fmt.Sprintf("USER %q, PATH %s", o.user, o.path)
	for i, files := range o.layers {
		if i == 0 {
			files = files[len(soundImage(nil).layers[0]):]
		}
		for _, f := range files {
			text += fmt.Sprintf("\n  layer %d: %c %04o %d:%d %s %s", i+1, f.Typeflag, f.Mode, f.Uid, f.Gid, f.Name, f.Linkname)
			if len(f.Body) > 0 && string(f.Body) != string(rtk) {
				text += "(impostor)"
			}
			for name, value := range f.PAXRecords {
				text += fmt.Sprintf(" %s=%x", name, value)
			}
		}
	}
	return text
}
