package box

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func hardLink(name, target string) kit.File {
	return kit.File{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

// listing describes all under dir, other than the folder skip.
func listing(dir, skip string) string {
	var lines []string
	_ = filepath.Walk(dir, func(p string, info fs.FileInfo, _ error) error {
		if p == skip {
			return filepath.SkipDir
		} else if p != dir && info.IsDir() {
			lines = append(lines, p[len(dir):]+"/")
		} else if p != dir {
			data, _ := os.ReadFile(p)
			lines = append(lines, fmt.Sprintf("%s %s %s", p[len(dir):], info.Mode(), data))
		}
		return nil
	})
	return strings.Join(lines, "\n")
}

func TestUnpackMergesLayers(t *testing.T) {
	root := t.TempDir()
	for _, files := range [][]kit.File{
		{kit.Text("a/gone", ""), kit.Text("b/gone", ""), kit.Text("tool", "1").With(0o4755, 5, 5), kit.Text("old", "1")},
		{kit.Text("a/.wh.gone", ""), kit.Text("b/new", "2"), kit.Text("b/.wh..wh..opq", ""), hardLink("twin", "tool"), kit.Text("old", "2")},
	} {
		if err := oci.EachEntry(t.Context(), bytes.NewReader(kit.Tar(files...)), newUnpacker(root).put); err != nil {
			t.Fatal(err)
		}
	}
	want := "/a/\n/b/\n/b/new -rw-r--r-- 2\n/old -rw-r--r-- 2\n/tool -rwxr-xr-x 1\n/twin -rwxr-xr-x 1"
	if got := listing(root, ""); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestUnpackStaysInItsFolder(t *testing.T) {
	dir := t.TempDir()
	root, outside := filepath.Join(dir, "root"), filepath.Join(dir, "outside")
	if err := os.WriteFile(outside, []byte("kept"), 0o600); err != nil {
		t.Fatal(err)
	}
	before := listing(dir, root)
	for i, files := range [][]kit.File{
		{kit.Text("../outside", "x")},
		{kit.Text(outside, "x")},
		{kit.Symlink("up", ".."), kit.Text("up/outside", "x")},
		{kit.Symlink("abs", dir), kit.Text("abs/outside", "x"), kit.Text("abs/.wh.outside", ""), kit.Text("abs/.wh..wh..opq", "")},
		{kit.Symlink("link", outside), kit.Text("link", "x")},
		{kit.Symlink("link", outside), hardLink("hard", "link").With(0o777, 0, 0)},
		{hardLink("hard", "../outside")},
		{kit.Symlink(".", dir), kit.Text("outside", "x")},
		{kit.Text(".wh...", "")},
		{kit.Text("../.wh.outside", "")},
	} {
		_, _ = os.RemoveAll(root), os.Mkdir(root, 0o755)
		_ = oci.EachEntry(t.Context(), bytes.NewReader(kit.Tar(files...)), newUnpacker(root).put) // refusing is as good as confining
		if got := listing(dir, root); got != before || strings.Contains(listing(root, ""), "/hard -") {
			t.Fatalf("layer %d reached outside:\n%s", i, listing(dir, ""))
		}
	}
}

func TestSweepSparesBoxesInUse(t *testing.T) {
	parent := t.TempDir()
	for _, name := range []string{folderPrefix + "live", folderPrefix + "stale", folderPrefix + "young", "other"} {
		p := filepath.Join(parent, name)
		_ = os.Mkdir(p, 0o700)
		if name != folderPrefix+"young" {
			_ = os.Chtimes(p, time.Time{}, time.Now().Add(-time.Hour))
		}
	}
	defer kit.Must(lockFolder(filepath.Join(parent, folderPrefix+"live"))).Close()

	sweep(parent)

	if got, want := listing(parent, ""), "/other/\n/"+folderPrefix+"live/\n/"+folderPrefix+"young/"; got != want {
		t.Errorf("left\n%s\nwant\n%s", got, want)
	}
}
