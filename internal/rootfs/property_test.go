package rootfs_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	umoci "github.com/opencontainers/umoci/oci/layer"
	"pgregory.net/rapid"

	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

func TestMain(m *testing.M) {
	// Defaults only: -rapid.seed and -rapid.checks explore further.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "200")
	_ = flag.Set("rapid.nofailfile", "true")
	syscall.Umask(0o022)
	os.Exit(m.Run())
}

func standIn(t testing.TB) *verify.Binary {
	data, file := kit.ELF{}.Bytes(), filepath.Join(t.TempDir(), "rtk")
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	release := kit.Must(verify.Open(verify.Options{Version: kit.StandInVersion, Files: []string{file}, SHA256: []string{kit.Digest(data).Hex}}))
	return kit.Must(release.Binary(context.Background(), "amd64"))
}

func baseOf(cache *rootfs.Cache, layers ...[]byte) *rootfs.Base {
	var descs []v1.Descriptor
	blobs := map[v1.Hash][]byte{}
	for _, data := range layers {
		descs, blobs[kit.Digest(data)] = append(descs, v1.Descriptor{Digest: kit.Digest(data), Size: int64(len(data))}), data
	}
	return cache.Base(descs, func(_ context.Context, desc v1.Descriptor) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(blobs[desc.Digest])), nil
	})
}

var linkTargets = []string{"/usr", "/usr/local", "/opt", "/odd/place", "../odd", "../opt/bin", "bin", "local/bin", "..", "/", "/usr/local/bin"}

// drawTree draws a layer's entries under dir, parents first, as builders write them.
func drawTree(t *rapid.T, dir string, depth int) []kit.File {
	var files []kit.File
	names := [][]string{{"usr", "opt", "odd"}, {"local", "bin", "place"}, {"bin", "tool"}, {"tool"}}[depth]
	for _, name := range names {
		p := path.Join(dir, name)
		switch kind := rapid.IntRange(0, 19).Draw(t, p); {
		case kind < 10 && name != "tool":
			mode := rapid.SampledFrom([]int64{0o755, 0o700, 0o2775, 0o1777}).Draw(t, "mode")
			files = append(files, kit.Dir(p).With(mode, rapid.SampledFrom([]int{0, 1000, 3_000_000}).Draw(t, "uid"), rapid.IntRange(0, 1).Draw(t, "gid")*50))
			if kind == 9 {
				files = append(files, kit.Text(p+"/.wh..wh..opq", ""))
			}
			files = append(files, drawTree(t, p, depth+1)...)
		case kind < 10, kind == 13:
			files = append(files, kit.Text(p, p))
		case kind < 13:
			files = append(files, kit.Symlink(p, rapid.SampledFrom(linkTargets).Draw(t, "target")))
		case kind < 16:
			files = append(files, kit.Text(path.Join(dir, ".wh."+name), ""))
		}
	}
	return files
}

// unpack has umoci apply a layer. Only root can give files their owners.
func unpack(t *rapid.T, root string, data []byte) {
	opts := &umoci.UnpackOptions{OnDiskFormat: umoci.DirRootfs{MapOptions: umoci.MapOptions{Rootless: os.Geteuid() != 0}}}
	if err := umoci.UnpackLayer(root, bytes.NewReader(kit.Uncompress(data)), opts); err != nil {
		t.Fatal(err)
	}
}

func snapshot(root string) map[string]string {
	files := map[string]string{}
	_ = filepath.Walk(root, func(p string, info fs.FileInfo, _ error) error {
		stat := info.Sys().(*syscall.Stat_t)
		content, _ := os.Readlink(p)
		if info.Mode().IsRegular() {
			content = kit.Digest(kit.Must(os.ReadFile(p))).Hex
		}
		files[strings.TrimPrefix(p, root)] = fmt.Sprintf("%v %d:%d %s", info.Mode(), stat.Uid, stat.Gid, content)
		return nil
	})
	return files
}

// throughAFile reports whether err blames a path that really is a regular file.
func throughAFile(root string, err error) bool {
	_, blamed, _ := strings.Cut(strings.TrimSuffix(err.Error(), " is a file, not a folder"), ": ")
	info, statErr := os.Lstat(root + blamed)
	return statErr == nil && info.Mode().IsRegular()
}

func TestTheResultIsTheBasePlusRTK(t *testing.T) {
	bin, cacheDir, scratch := standIn(t), t.TempDir(), t.TempDir()
	outcomes := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		root := kit.Must(os.MkdirTemp(scratch, ""))
		defer os.RemoveAll(root)
		var layers [][]byte
		for range rapid.IntRange(1, 4).Draw(t, "layers") {
			data := kit.Tar(drawTree(t, "", 0)...)
			layers = append(layers, rapid.SampledFrom([]func([]byte) []byte{bytes.Clone, kit.Gzip, kit.Zstd}).Draw(t, "compression")(data))
			unpack(t, root, data)
		}
		want := snapshot(root)

		built, err := baseOf(&rootfs.Cache{Dir: cacheDir}, layers...).Build(context.Background(), bin)
		dir, resolveErr := securejoin.SecureJoin(root, "/usr/local/bin")
		if errors.Is(err, rootfs.ErrBadPath) {
			if resolveErr == nil && !throughAFile(root, err) {
				t.Fatalf("refused a base that has room at %s: %v", dir, err)
			}
			outcomes["refused"]++
			return
		} else if err != nil || resolveErr != nil {
			t.Fatal(err, resolveErr)
		}
		unpack(t, root, kit.Must(io.ReadAll(built.Reader())))
		got := snapshot(root)

		rtk := strings.TrimPrefix(filepath.Join(dir, "rtk"), root)
		if !strings.HasPrefix(got[rtk], "-rwxr-xr-x ") || !strings.HasSuffix(got[rtk], bin.Digest().Encoded()) {
			t.Fatalf("%s is %q", rtk, got[rtk])
		}
		maps.DeleteFunc(got, func(p, what string) bool { return p == rtk || want[p] == "" && strings.HasPrefix(what, "drwxr-xr-x ") })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("more than rtk and new 0755 folders has changed:\n%s", diff)
		}
		if again := kit.Must(baseOf(&rootfs.Cache{Dir: cacheDir}, layers...).Build(context.Background(), bin)); again.Digest != built.Digest {
			t.Fatal("cached scans give another layer")
		}
		outcomes[map[bool]string{true: "in place", false: "through a link"}[rtk == rootfs.RTKPath]]++
	})
	if !t.Failed() && min(outcomes["refused"], outcomes["in place"], outcomes["through a link"]) < 10 {
		t.Errorf("the bases lack variety: %v", outcomes)
	}
}

func TestParentsAreRepeatedExactly(t *testing.T) {
	local := kit.Dir("./usr/local").With(0o2775, 1000, 50)
	local.Uname, local.PAXRecords = "app", map[string]string{"SCHILY.xattr.user.note": "\xff\x00", "SCHILY.xattr.trusted.overlay.opaque": "y"}
	// The top layer has a file in the folder, and no entry for it.
	layers := [][]byte{kit.Tar(local), kit.Tar(kit.Text("/usr/local/other", ""))}

	cacheDir := t.TempDir()
	for _, scan := range []string{"fresh", "cached"} {
		built := kit.Must(baseOf(&rootfs.Cache{Dir: cacheDir}, layers...).Build(t.Context(), standIn(t)))
		got := kit.Untar(kit.Must(io.ReadAll(built.Reader())))[1]
		want := []any{"usr/local/", int64(0o2775), 1000, 50, "app", map[string]string{"SCHILY.xattr.user.note": "\xff\x00"}}
		if diff := cmp.Diff(want, []any{got.Name, got.Mode, got.Uid, got.Gid, got.Uname, got.PAXRecords}); diff != "" {
			t.Errorf("%s scan:\n%s", scan, diff)
		}
	}
}

func TestStatFollowsHardLinks(t *testing.T) {
	link := kit.File{Header: tar.Header{Typeflag: tar.TypeLink, Name: "usr/bin/rtk", Linkname: "srv/original"}}
	got, err := baseOf(new(rootfs.Cache), kit.Tar(kit.Text("srv/original", "content"), link)).Digest(t.Context(), "/usr/bin/rtk")
	if err != nil || got.String() != kit.Digest([]byte("content")).String() {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestOnlyAVerifiedBinaryReachesALayer(t *testing.T) {
	if _, err := baseOf(new(rootfs.Cache)).Build(t.Context(), new(verify.Binary)); err == nil {
		t.Error("a Binary made by hand was accepted")
	}
}

func FuzzScan(f *testing.F) {
	f.Add(kit.Tar(kit.Symlink("usr", "opt/.."), kit.Dir("usr/local"), kit.Text("local/.wh.bin", ""), kit.Program("lib/libc.so.6", kit.ELF{Provides: []string{"V"}}.Bytes())))
	f.Add(kit.Gzip(kit.Tar(kit.UsualLayer("")...)))
	bin := standIn(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		built, err := baseOf(new(rootfs.Cache), data).Build(t.Context(), bin)
		if err != nil {
			return
		}
		for _, file := range kit.Untar(kit.Must(io.ReadAll(built.Reader()))) {
			if !filepath.IsLocal(file.Name) || strings.Contains("/"+file.Name, "/.wh.") {
				t.Errorf("the layer has the entry %q", file.Name)
			}
		}
	})
}
