package store_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestATeeNeverCompletesASpoiledDownload(t *testing.T) {
	t.Parallel()
	image := kit.Image{Layers: [][]kit.File{{kit.Program("big", kit.ELF{Padding: 1 << 20}.Bytes())}}}.Build()
	layer := image.Manifest().Layers[0]
	good := image.Blobs[layer.Digest]
	for _, spoiled := range []bool{false, true} {
		src := kit.Serve(t, &kit.Registry{})
		src.Put("app:1", image)
		var downloads atomic.Int32
		src.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			if strings.Contains(req.URL.Path, "/blobs/") && downloads.Add(1) == 1 && spoiled {
				_, _ = w.Write(append([]byte{^good[0]}, good[1:]...))
				return
			}
			next.ServeHTTP(w, req)
		})
		from := kit.Must(inRegistry(t, src, "app").open().Resolve(t.Context(), "1")).Source
		dst := kit.Serve(t, &kit.Registry{})
		shared, wait := inRegistry(t, dst, "app").open().Tee(t.Context(), from)

		r := kit.Must(shared.Blob(t.Context(), layer))
		data, err := io.ReadAll(r)
		r.Close()
		wait()

		if spoiled && (!errors.Is(err, store.ErrCorrupt) || len(data) == len(good)) {
			t.Errorf("a spoiled download gave %d of %d bytes, and %v", len(data), len(good), err)
		} else if !spoiled && (err != nil || !bytes.Equal(data, good) || downloads.Load() != 1) {
			t.Errorf("%d downloads gave %d of %d bytes, and %v", downloads.Load(), len(data), len(good), err)
		}
		if !bytes.Equal(dst.Get("app").Blobs[layer.Digest], good) {
			t.Errorf("spoiled %v: the destination lacks the layer", spoiled)
		}
	}
}
