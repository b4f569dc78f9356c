package store_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestKeptBlobsAreDownloadedOnce(t *testing.T) {
	t.Parallel()
	server, a := kit.Serve(t, &kit.Registry{}), marked("a")
	server.Put("app:1", a)
	p, layers := inRegistry(t, server, "app"), a.Manifest().Layers
	kept := store.Spool(t.Context(), kit.Must(p.open().Resolve(t.Context(), "1")).Source)
	read := func(layer v1.Descriptor) error {
		r, err := kept.Blob(t.Context(), layer)
		if err != nil {
			return err
		}
		defer r.Close()
		if data, err := io.ReadAll(r); !bytes.Equal(data, a.Blobs[layer.Digest]) {
			return fmt.Errorf("got %d other bytes, and %w", len(data), err)
		}
		return nil
	}
	downloads := func(when string, layer v1.Descriptor, want int) {
		t.Helper()
		var g errgroup.Group
		for range 4 {
			g.Go(func() error { return read(layer) })
		}
		p.ok(g.Wait())
		if got := kit.Matching(server.Requests(), "^GET .*/blobs/"); len(got) != want {
			t.Errorf("%s: %d downloads, want %d", when, len(got), want)
		}
	}

	p.ok(kit.Must(kept.Blob(t.Context(), layers[0])).Close())
	downloads("after a reader that gave up", layers[0], 1)
	p.fails(read(v1.Descriptor{Digest: kit.Digest([]byte("missing")), Size: 7}), store.ErrNotFound)
	server.Requests()

	kept.Stop()
	downloads("kept before Stop", layers[0], 0)
	downloads("first read after Stop", layers[1], 4)
	kept.Close()
	downloads("after Close", layers[0], 4)
}
