package rootfs_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func repeat(n int, entries func(i int) []kit.File) []byte {
	var files []kit.File
	for i := range n {
		files = append(files, entries(i)...)
	}
	return kit.Tar(files...)
}

// allocated counts bytes in place of time, which would depend on the machine.
func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestAScanGrowsInStepWithItsLayer(t *testing.T) {
	for name, layerOf := range map[string]func(n int) []byte{
		"a deep path": func(n int) []byte { return kit.Tar(kit.Text(strings.Repeat("usr/", n)+"x", "")) },
		"a path that flips": func(n int) []byte {
			return repeat(n, func(i int) []kit.File {
				return []kit.File{kit.Dir(fmt.Sprintf("lib/libc.so.%d", i)), kit.Text("opt", ""), kit.Dir("opt")}
			})
		},
		"files under links": func(n int) []byte {
			return repeat(n, func(i int) []kit.File {
				return []kit.File{kit.Symlink(fmt.Sprint("link", i), "."), kit.Text(fmt.Sprint("link", i, "/x"), "")}
			})
		},
	} {
		cost := func(n int) int {
			base := baseOf(new(rootfs.Cache), layerOf(n))
			return allocated(func() {
				if _, _, err := base.Stat(t.Context(), rootfs.RTKPath); !errors.Is(err, rootfs.ErrMissing) {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
		if small, large := cost(500), cost(5000); large > 15*small {
			t.Errorf("%s: ten times the layer took %d bytes, against %d", name, large, small)
		}
	}
}

func TestLimitsAreNamed(t *testing.T) {
	heavy := func(i int) []kit.File {
		f := kit.Dir(fmt.Sprint("lib/libc.so.", i))
		f.PAXRecords = map[string]string{"SCHILY.xattr.user.x": strings.Repeat("x", 1000<<10)}
		return []kit.File{f}
	}
	chain := func(links int) []byte {
		return repeat(links, func(i int) []kit.File {
			return []kit.File{kit.Symlink(strings.Replace(fmt.Sprint("libc.so.", i), "libc.so.0", "usr", 1), fmt.Sprint("libc.so.", i+1))}
		})
	}
	detours := repeat(6000, func(i int) []kit.File {
		if i == 0 {
			return []kit.File{kit.Symlink("opt", strings.Repeat("../", 1300)), kit.Symlink("var", "opt/opt")}
		}
		return []kit.File{kit.Text(fmt.Sprint("var/", i), "")}
	})
	for want, data := range map[string][]byte{
		"take over 32 MiB to record":       repeat(35, heavy),
		"limit of 40 in one path":          chain(41),
		"over the limit of 128 folders":    kit.Tar(kit.Symlink("usr", strings.Repeat("opt/", 200))),
		"over 4095 bytes":                  kit.Tar(kit.Symlink("usr", strings.Repeat("x", 4096))),
		"take over 10000000 steps to foll": detours,
	} {
		if _, err := baseOf(new(rootfs.Cache), data).Build(t.Context(), standIn(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
	if _, err := baseOf(new(rootfs.Cache), chain(40)).Build(t.Context(), standIn(t)); err != nil {
		t.Errorf("40 links: %v", err)
	}
}

// The tar ends after the header, so reading the file would be another error.
func TestAFileOverTheLimitIsRefusedUnread(t *testing.T) {
	var header bytes.Buffer
	if err := tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "rtk", Size: 8<<30 + 1}); err != nil {
		t.Fatal(err)
	}
	if _, err := baseOf(new(rootfs.Cache), header.Bytes()).Digest(t.Context(), "/rtk"); err == nil || !strings.Contains(err.Error(), "over 8 GiB") {
		t.Errorf("got %v, want the limit", err)
	}
}

func TestTheLayersOfAnImageShareOneLimit(t *testing.T) {
	// Each name of a file counts in full, so small layers will do.
	table := kit.Text("etc/passwd", strings.Repeat("x", 1<<20)+":x:1:1::/:\n")
	var layers [][]byte
	for n := range 6 {
		layers = append(layers, repeat(30, func(i int) []kit.File {
			if i == 0 {
				return []kit.File{table}
			}
			return []kit.File{{Header: tar.Header{Typeflag: tar.TypeLink, Name: fmt.Sprint("libc.so.", n, i), Linkname: table.Name}}}
		}))
	}
	if _, _, err := baseOf(new(rootfs.Cache), layers...).Stat(t.Context(), "/usr"); err == nil || !strings.Contains(err.Error(), "128 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestBuildSeesThroughALinkOfAnyName(t *testing.T) {
	data := kit.Tar(append(kit.UsualLayer(""),
		kit.Dir("srv"), kit.Symlink("srv/a", "../b"), kit.Symlink("b", "usr/local"), kit.Dir("srv/a/bin").With(0o2775, 0, 50))...)
	built := kit.Must(baseOf(new(rootfs.Cache), data).Build(t.Context(), standIn(t)))
	if bin := kit.Untar(kit.Must(io.ReadAll(built.Reader())))[2]; bin.Name != "usr/local/bin/" || bin.Mode != 0o2775 {
		t.Errorf("the layer resets %s to %o", bin.Name, bin.Mode)
	}
}

type scanStore struct {
	sync.Mutex
	values   map[string][]byte
	rejected int
}

func (s *scanStore) Get(_ context.Context, key string) ([]byte, bool) {
	s.Lock()
	defer s.Unlock()
	value, ok := s.values[key]
	return value, ok
}

func (s *scanStore) Put(key string, value []byte) {
	s.Lock()
	defer s.Unlock()
	s.values[key] = value
}

func (s *scanStore) Reject(v1.Hash) {
	s.Lock()
	defer s.Unlock()
	s.rejected++
}

// sharing returns the filesystem of one layer, whose scan is kept in dir and in shared.
func sharing(dir string, shared rootfs.ScanStore, data []byte) (*rootfs.Cache, *rootfs.Base) {
	cache := &rootfs.Cache{Dir: dir}
	base := baseOf(cache, data)
	base.Shared = shared
	return cache, base
}

func TestSharedScans(t *testing.T) {
	data := kit.Tar(kit.Dir("usr"), kit.Dir("usr/local").With(0o2775, 0, 50))
	shared, dir := &scanStore{values: map[string][]byte{}}, t.TempDir()
	want := kit.Must(baseOf(new(rootfs.Cache), data).Build(t.Context(), standIn(t))).Digest
	downloads := func(dir string, shared rootfs.ScanStore, trust rootfs.Trust) bool {
		t.Helper()
		cache, base := sharing(dir, shared, data)
		base.Trust = trust
		if got := kit.Must(base.Build(t.Context(), standIn(t))).Digest; got != want {
			t.Errorf("the layer is %s, want %s", got, want)
		}
		return cache.Scanned() > 0
	}
	downloads("", shared, rootfs.TrustShared)
	if downloads(dir, shared, rootfs.TrustShared) {
		t.Error("a shared scan was not used")
	}
	if !downloads(dir, nil, rootfs.TrustShared) {
		t.Error("a shared scan reached the disk")
	}
	if !downloads("", shared, rootfs.TrustDisk) || !downloads(dir, shared, rootfs.TrustNone) {
		t.Error("a scan was used that is not trusted")
	}

	key := slices.Collect(maps.Keys(shared.values))[0]
	good := shared.values[key]
	clear(shared.values)
	if downloads(dir, shared, rootfs.TrustShared) || !bytes.Equal(shared.values[key], good) {
		t.Error("a scan from the disk was not shared")
	}
	for _, bad := range []string{
		"", "{}", "[]", string(good[:len(good)/2]), string(good) + strings.Repeat(" ", 1<<20),
		`{"root":{"children":{"usr":null}}}`,
		`{"root":{"children":{"usr":{"entry":{"Type":53,"Mode":-1}}}}}`,
		`{"root":{"children":{"usr":{"entry":{"Type":53,"Xattrs":{"a=b":""}}}}}}`,
	} {
		shared.values[key] = []byte(bad)
		if !downloads("", shared, rootfs.TrustShared) || !bytes.Equal(shared.values[key], good) {
			t.Errorf("%.80q was not taken for a miss, and replaced", bad)
		}
	}
	if shared.rejected != 0 {
		t.Errorf("%d scans were rejected, and none was wrong", shared.rejected)
	}
}

func FuzzSharedScan(f *testing.F) {
	data, bin := kit.Tar(kit.Symlink("usr", "opt"), kit.Dir("opt")), standIn(f)
	seed := &scanStore{values: map[string][]byte{}}
	_, first := sharing("", seed, data)
	kit.Must(first.Build(f.Context(), bin))
	key := slices.Collect(maps.Keys(seed.values))[0]
	f.Add(seed.values[key])
	f.Fuzz(func(t *testing.T, value []byte) {
		_, base := sharing("", &scanStore{values: map[string][]byte{key: value}}, data)
		built, err := base.Build(t.Context(), bin)
		if err != nil {
			if bytes.Equal(value, seed.values[key]) {
				t.Fatal(err)
			}
			return
		}
		for _, file := range kit.Untar(kit.Must(io.ReadAll(built.Reader()))) {
			if file.Typeflag != tar.TypeDir && kit.Digest(file.Body).String() != bin.Digest().String() {
				t.Errorf("the layer has %q, which is not rtk", file.Name)
			}
		}
	})
}
