package cli

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// layeredBase has rtk's folders only in its lowest layer, so that a scan reads all three.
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
	src := serveBase(t, base)
	digest := newCLI(t).add(src.Ref("app:1"), "--dry-run").digest()
	for i, flags := range [][]string{nil, {"--verify"}, {"--no-clobber"}, {"--expect-digest", digest}} {
		c, other := newCLI(t), kit.Serve(t, &kit.Registry{})
		for _, dst := range []string{other.Ref("app"), src.Ref(fmt.Sprint("copy", i)), c.path("layout"), c.path("out.tar"), "-"} {
			c.cache = t.TempDir()
			src.Requests()
			c.add(append(flags, src.Ref("app:1"), dst)...).ok()
			same(t, fmt.Sprint("downloads for ", dst, flags), layerDownloads(src, base), []int{1, 1, 1})
		}
	}
}

func TestAFailedCheckUploadsNothing(t *testing.T) {
	t.Parallel()
	c, dst := newCLI(t), kit.Serve(t, &kit.Registry{})
	shadowed := kit.Image{
		Layers:   [][]kit.File{{kit.Dir("opt"), kit.Program("opt/rtk", []byte("another"))}, kit.UsualLayer("")},
		Settings: kit.Object{"Env": []string{"PATH=/opt:/usr/local/bin"}},
	}.Build()
	c.add(serveBase(t, shadowed).Ref("app:1"), dst.Ref("app"), "--verify").exits(3)
	noWrites(t, dst)
}

// A limit on file size stands in for a full disk.
func TestKeepingLayersNeedsNoRoom(t *testing.T) {
	t.Parallel()
	src := serveBase(t, layeredBase())
	for _, setting := range []string{"export TMPDIR=/nonexistent", "ulimit -f 200"} {
		c, dst := newCLI(t), kit.Serve(t, &kit.Registry{})
		c.wait(c.under(setting, c.process("add", src.Ref("app:1"), dst.Ref("app:1"), "--verify"))).ok()
		c.withRTK("verify", dst.Ref("app:1"), "--base", src.Ref("app:1")).ok()
	}
}

func TestAGarbledDownloadIsNotKept(t *testing.T) {
	t.Parallel()
	c, base := newCLI(t), layeredBase()
	src, top := serveBase(t, base), base.Manifest().Layers[2]
	var garbled atomic.Bool
	src.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, top.Digest.Hex) && !garbled.Swap(true) {
			_, _ = w.Write(make([]byte, top.Size))
			return
		}
		next.ServeHTTP(w, req)
	})
	c.add(src.Ref("app:1"), c.path("out.tar"), "--verify").ok()
	c.withRTK("verify", c.path("out.tar"), "--base", src.Ref("app:1")).ok()
}
