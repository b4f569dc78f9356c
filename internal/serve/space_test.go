package serve_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
)

func storeSize(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			total += kit.Must(entry.Info()).Size()
		}
		return nil
	})
	return total
}

func TestServeStoresRTKOnceWhateverTheFoldersOfTheBase(t *testing.T) {
	t.Parallel()
	c, reg := clitest.New(t, kit.ELF{Padding: 1<<20 + 500}), kit.Serve(t, &kit.Registry{})
	copied := c.Write("copied", kit.ELF{Padding: 100 << 10}.Bytes()) + ":/usr/local/bin/copied"
	s := c.Serve(reg.Host, "--store", c.Path("store"), "--copy", copied)
	layers := map[string]bool{}
	for i := range 3 {
		bin := kit.Dir("usr/local/bin")
		bin.ModTime = time.Unix(int64(1e9+i), 0)
		tag := fmt.Sprint(i)
		reg.Put("app:"+tag, kit.Image{Layers: [][]kit.File{{kit.Dir("usr"), kit.Dir("usr/local"), bin}}}.Build())
		before := storeSize(c.Path("store"))

		twin := s.Pull("app", tag+clitest.TwinSuffix)
		clitest.Same(t, "digest", twin.Digest.String(), c.Add("--dry-run", "--copy", copied, reg.Ref("app:"+tag)).Digest())
		if grown := storeSize(c.Path("store")) - before; i > 0 && grown > 16<<10 {
			t.Errorf("twin %d added %d bytes to the store", i, grown)
		}

		layer := twin.Manifest().Layers[1]
		layers[layer.Digest.Hex] = true
		for _, from := range []int64{1, 5000, layer.Size - 12, layer.Size - 1} { // in the head, the body and the trailer
			got := s.Get("/v2/app/blobs/"+layer.Digest.String(), "Range", fmt.Sprintf("bytes=%d-", from)).Is(http.StatusPartialContent)
			clitest.Same(t, "a range", kit.Digest(got.Data), kit.Digest(twin.Blobs[layer.Digest][from:]))
		}
	}
	clitest.Same(t, "distinct layers", len(layers), 3)
}

func TestServeGivesABlobWhoseHeadIsNotFound(t *testing.T) {
	t.Parallel()
	c, reg, _ := clitest.ServedApp(t)
	reg.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method == http.MethodHead && strings.Contains(req.URL.Path, "/blobs/") {
			http.NotFound(w, req)
			return
		}
		next.ServeHTTP(w, req)
	})
	s := c.Serve(reg.Host)
	s.Pull("app", "1"+clitest.TwinSuffix)
	s.Get("/v2/app/blobs/"+kit.Digest(nil).String()).Refuses(404, "BLOB_UNKNOWN")
}

func TestServeDownloadsNoManifestThatATwinOnlyLists(t *testing.T) {
	t.Parallel()
	c, reg, image := clitest.ServedApp(t)
	mainframe := kit.Image{Platform: "linux/s390x"}.Build()
	reg.Put("app:1", kit.Index(nil, image, mainframe))
	c.Serve(reg.Host, "--unsupported", "keep").Get(clitest.ServedTwin).Digest()
	clitest.Same(t, "requests for it", len(kit.Matching(reg.Requests(), mainframe.Digest.Hex)), 0)
}
