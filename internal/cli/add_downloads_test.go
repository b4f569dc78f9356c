package cli_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

// layeredBase has three layers of 300 KiB.
func layeredBase() kit.Content {
	filler := func(n int) []kit.File {
		return []kit.File{kit.Text(fmt.Sprint("data", n), string(kit.ELF{Padding: 300<<10 + n}.Bytes()))}
	}
	return kit.Image{Layers: [][]kit.File{append(kit.UsualLayer(""), filler(0)...), filler(1), filler(2)}}.Build()
}

func layerDownloads(reg *kit.Server, base kit.Content) (counts []int) {
	requests := reg.Requests()
	for _, layer := range base.Manifest().Layers {
		counts = append(counts, len(kit.Matching(requests, "^GET .*/blobs/"+layer.Digest.String())))
	}
	return counts
}

func TestEachLayerIsDownloadedOnce(t *testing.T) {
	t.Parallel()
	base := layeredBase()
	src := clitest.ServeBase(t, base)
	digest := clitest.New(t).Add(src.Ref("app:1"), "--dry-run").Digest()
	for i, flags := range [][]string{nil, {"--verify"}, {"--no-clobber"}, {"--expect-digest", digest}} {
		c, other := clitest.New(t), kit.Serve(t, &kit.Registry{})
		for _, dst := range []string{other.Ref("app"), src.Ref(fmt.Sprint("copy", i)), c.Path("layout"), c.Path("out.tar"), "-"} {
			c.Cache = t.TempDir()
			src.Requests()
			c.Add(append(flags, src.Ref("app:1"), dst)...).OK()
			clitest.Same(t, fmt.Sprint("downloads for ", dst, flags), layerDownloads(src, base), []int{1, 1, 1})
		}
	}
}

func TestAFailedCheckUploadsNothing(t *testing.T) {
	t.Parallel()
	c, dst := clitest.New(t), kit.Serve(t, &kit.Registry{})
	shadowed := kit.Image{
		Layers:   [][]kit.File{{kit.Dir("opt"), kit.Program("opt/rtk", []byte("another"))}, kit.UsualLayer("")},
		Settings: kit.Object{"Env": []string{"PATH=/opt:/usr/local/bin"}},
	}.Build()
	c.Add(clitest.ServeBase(t, shadowed).Ref("app:1"), dst.Ref("app"), "--verify").Exits(3)
	clitest.NoWrites(t, dst)
}

// A limit on file size stands in for a full disk.
func TestKeepingLayersNeedsNoRoom(t *testing.T) {
	t.Parallel()
	src := clitest.ServeBase(t, layeredBase())
	for _, setting := range []string{"export TMPDIR=/nonexistent", "ulimit -f 200"} {
		c, dst := clitest.New(t), kit.Serve(t, &kit.Registry{})
		c.Wait(c.Under(setting, c.Process("add", src.Ref("app:1"), dst.Ref("app:1"), "--verify"))).OK()
		c.WithRTK("verify", dst.Ref("app:1"), "--base", src.Ref("app:1")).OK()
	}
}

func TestAGarbledDownloadIsNotKept(t *testing.T) {
	t.Parallel()
	c, base := clitest.New(t), layeredBase()
	src, top := clitest.ServeBase(t, base), base.Manifest().Layers[2]
	var garbled atomic.Bool
	src.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, top.Digest.Hex) && !garbled.Swap(true) {
			_, _ = w.Write(make([]byte, top.Size))
			return
		}
		next.ServeHTTP(w, req)
	})
	c.Add(src.Ref("app:1"), c.Path("out.tar"), "--verify").OK()
	c.WithRTK("verify", c.Path("out.tar"), "--base", src.Ref("app:1")).OK()
}

// The copies of the layers and the copied file each fit into TMPDIR, but not both.
func TestCopiesOfLayersMakeRoomInASmallTMPDIR(t *testing.T) {
	t.Parallel()
	c, src, dst := clitest.New(t), clitest.ServeBase(t, layeredBase()), kit.Serve(t, &kit.Registry{})
	tmp := t.TempDir()
	mount := "mount -t tmpfs -o size=1200k none " + tmp
	if out, err := exec.Command("unshare", "-rm", "sh", "-c", mount).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small TMPDIR: %v: %s", err, out)
	}
	file := c.Write("file", kit.ELF{Padding: 600 << 10}.Bytes())
	add := c.Under(mount+" && export TMPDIR="+tmp, c.Process("add", src.Ref("app:1"), dst.Ref("app:1"), "--verify", "--copy", file+":/file"))
	add.Path, add.Args = kit.Must(exec.LookPath("unshare")), append([]string{"unshare", "-rm"}, add.Args...)
	c.Wait(add).OK()
	if slices.Max(layerDownloads(src, layeredBase())) < 2 {
		t.Error("no copy of a layer was given up, so TMPDIR was not full")
	}
}
