package serve

import (
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func age(t *testing.T, path string) {
	t.Helper()
	if err := os.Chtimes(path, time.Time{}, time.Now().Add(-48*time.Hour)); err != nil {
		t.Fatal(err)
	}
}

func TestOneReplicaSweepsAndOnlyOnceUsesAreKnown(t *testing.T) {
	d := kit.Must(openStore(t.TempDir(), slog.Default()))
	age(t, filepath.Join(d.dir, sweptStamp))
	if d.claimSweep(24 * time.Hour) {
		t.Error("a sweep is due in a store whose uses were never noted")
	}

	age(t, filepath.Join(d.dir, trackedStamp))
	var claims atomic.Int32
	var replicas sync.WaitGroup
	for range 16 {
		replicas.Go(func() {
			if d.claimSweep(24 * time.Hour) {
				claims.Add(1)
			}
		})
	}
	replicas.Wait()
	if claims.Load() != 1 {
		t.Errorf("%d replicas sweep", claims.Load())
	}
}

func TestASweepTakesNothingFromABuild(t *testing.T) {
	d, image := kit.Must(openStore(t.TempDir(), slog.Default())), kit.Image{}.Build()
	repo, key := &repository{name: "example.com/app"}, manifestKey(image.Digest)
	put := func() { d.putManifest(repo, image.Descriptor, image.Blobs[image.Digest]) }
	put()
	for i := range 100 {
		d.remove(repo, key)
		age(t, d.contentPath(image.Digest))
		var sweep sync.WaitGroup
		sweep.Go(func() { kit.Must(d.sweep(t.Context(), time.Hour)) })
		time.Sleep(time.Duration(i) * 3 * time.Microsecond)
		put()
		sweep.Wait()
		if d.getManifest(repo, key) == nil {
			t.Fatalf("round %d lost what was just stored", i)
		}
	}
}
