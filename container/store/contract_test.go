package store_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/rtk-inject/rtk-inject/container/store"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// These tests hold every kind of store to one contract.

type holding = map[string]kit.Content

func TestWhatIsWrittenIsRead(t *testing.T) {
	everywhere(t, func(p place) {
		arm64 := kit.Image{Platform: "linux/arm64"}.Build()
		want := holding{
			"image":    marked("a"),
			"docker":   kit.Image{Docker: true}.Build(),
			"index":    kit.Index(nil, marked("b"), arm64, kit.Attestation(arm64)),
			"nested":   kit.Index(nil, kit.Index(nil, arm64)),
			"artifact": kit.Artifact("application/vnd.example.config", "text/plain", "hello"),
		}
		w := p.open()
		for name, c := range want {
			p.ok(w.Write(p.Context(), imageOf(c), name))
		}
		p.ok(w.Commit(p.Context()))
		p.holds(w, want)

		_, err := w.Resolve(p.Context(), want["index"].Digest.String())
		p.ok(err)
		_, err = w.Resolve(p.Context(), "missing")
		p.fails(err, store.ErrNotFound)
		_, err = w.Blob(p.Context(), v1.Descriptor{Digest: kit.Digest([]byte("x")), Size: 1})
		p.fails(err, store.ErrNotFound)
	})
}

func TestEachCommitBuildsOnTheLast(t *testing.T) {
	everywhere(t, func(p place) {
		w, a, b := p.open(), marked("a"), marked("b")
		p.publish(w, a, "a", "moves")
		p.publish(w, b, "b", "moves")
		p.holds(w, holding{"a": a, "b": b, "moves": b})

		p.ok(w.Remove(p.Context(), b.Digest, "b", "moves"))
		p.ok(w.Commit(p.Context()))
		p.holds(w, holding{"a": a})

		p.publish(w, b, "b")
		p.ok(w.Write(p.Context(), kit.Must(w.Resolve(p.Context(), "a")), "alias"))
		p.ok(w.Commit(p.Context()))
		p.holds(w, holding{"a": a, "alias": a, "b": b})
	})
}

func TestParallelWritersLoseNothing(t *testing.T) {
	everywhere(t, func(p place) {
		want, writers := holding{}, map[string]*store.Writer{}
		for i := range 8 {
			name := fmt.Sprint("tag", i)
			want[name], writers[name] = marked(name), p.open()
		}
		var g errgroup.Group
		for name, w := range writers {
			g.Go(func() error {
				return errors.Join(w.Write(p.Context(), imageOf(want[name]), name), w.Commit(p.Context()))
			})
		}
		p.ok(g.Wait())
		p.holds(p.open(), want)
		if left := kit.Must(filepath.Glob(filepath.Dir(p.ref.Location) + "/.*")); len(left) > 0 {
			p.Errorf("left behind: %q", left)
		}
	})
}

func TestABrokenImageGetsNoName(t *testing.T) {
	everywhere(t, func(p place) {
		w, a, broken := p.open(), marked("a"), marked("broken")
		p.publish(w, a, "tag")
		delete(broken.Blobs, broken.Manifest().Layers[1].Digest)
		p.fails(errors.Join(w.Write(p.Context(), imageOf(broken), "tag"), w.Commit(p.Context())), store.ErrNotFound)
		p.holds(w, holding{"tag": a})
	})
}

func TestAFailedCommitCanBeRetried(t *testing.T) {
	everywhere(t, func(p place) {
		w, a := p.open(), marked("a")
		p.ok(w.Write(p.Context(), imageOf(a), "a"))
		ended, cancel := context.WithCancel(p.Context())
		cancel()
		if p.ref.Kind != store.Registry {
			p.fails(w.Commit(ended), context.Canceled)
		}
		p.ok(w.Commit(p.Context()))
		p.holds(w, holding{"a": a})
	})
}

func TestACommittedSourceMayBeClosed(t *testing.T) {
	everywhere(t, func(p place) {
		from, a, b := inFolder(p.T, store.OCIArchive, "from.tar"), marked("a"), marked("b")
		from.publish(from.open(), a, "a")
		w, src := p.open(), from.open()
		p.ok(w.Write(p.Context(), kit.Must(src.Resolve(p.Context(), "a")), "a"))
		p.ok(w.Commit(p.Context()))
		p.ok(src.Close())
		p.publish(w, b, "b")
		p.holds(w, holding{"a": a, "b": b})
	})
}

func TestOneOfTwoRacersGetsAName(t *testing.T) {
	everywhere(t, func(p place) {
		ctx, a, b := p.Context(), marked("a"), marked("b")
		first, second, agreeing := p.open(), p.open(), p.open()
		free := store.Seen{"tag": {}, "alias": {}}
		p.ok(errors.Join(first.WriteIf(ctx, imageOf(a), free, "tag"), first.Commit(ctx)))
		p.ok(errors.Join(agreeing.WriteIf(ctx, imageOf(a), free, "tag"), agreeing.Commit(ctx)))

		p.ok(second.Write(ctx, imageOf(b), "other"))
		err := errors.Join(second.WriteIf(ctx, imageOf(b), free, "alias", "tag"), second.Commit(ctx))
		p.fails(err, store.ErrConflict)
		if c := store.Conflicts(err); len(c) != 1 || c[0].Name != "tag" || c[0].Digest != a.Digest {
			p.Errorf("the conflicts are %v", c)
		}
		p.ok(second.Commit(ctx))
		p.holds(second, holding{"tag": a, "other": b})

		p.ok(errors.Join(second.WriteIf(ctx, imageOf(b), store.Seen{"tag": a.Digest}, "tag"), second.Commit(ctx)))
		p.holds(second, holding{"tag": b, "other": b})
	})
}

func TestRemoveSparesANameThatMoved(t *testing.T) {
	everywhere(t, func(p place) {
		ctx, a, b, c := p.Context(), marked("a"), marked("b"), marked("c")
		p.publish(p.open(), a, "moves")
		p.publish(p.open(), c, "goes", "too")
		pruner, late := p.open(), p.open()
		p.publish(p.open(), b, "moves")

		p.ok(pruner.Remove(ctx, c.Digest, "goes", "too"))
		p.fails(errors.Join(pruner.Remove(ctx, a.Digest, "moves"), pruner.Commit(ctx)), store.ErrConflict)
		p.ok(errors.Join(late.Remove(ctx, c.Digest, "goes"), late.Commit(ctx)))
		p.holds(pruner, holding{"moves": b})
	})
}

func TestRemoveSparesOtherNamesInFiles(t *testing.T) {
	everywhere(t, func(p place) {
		if p.ref.Kind == store.Registry {
			return // it deletes by digest
		}
		a := marked("a")
		p.publish(p.open(), a, "orphan")
		pruner := p.open()
		p.ok(pruner.Remove(p.Context(), a.Digest, "orphan"))
		p.publish(p.open(), a, "newcomer")
		p.ok(pruner.Commit(p.Context()))
		p.holds(pruner, holding{"newcomer": a})
	})
}

func TestAnOverlayKeepsMounts(t *testing.T) {
	t.Parallel()
	server, a := kit.Serve(t, &kit.Registry{}), marked("a")
	server.Put("base:1", a)
	image := kit.Must(inRegistry(t, server, "base").open().Resolve(t.Context(), "1"))
	image.Source = &store.Overlay{Base: image.Source}
	p := inRegistry(t, server, "copy")
	p.ok(p.open().Write(t.Context(), image, "1"))
	if downloads := kit.Matching(server.Requests(), "^GET .*/blobs/"); len(downloads) > 0 {
		t.Errorf("blobs were downloaded: %q", downloads)
	}
	p.holds(p.open(), holding{"1": a})
}
