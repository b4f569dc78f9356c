package serve

import (
	"context"
	"io"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// memoryPerBlob is a generous estimate of the memory that a generated blob takes. A
// layer takes no more than a config, as all twins share one compressed rtk.
const memoryPerBlob = 32 << 10

// twinSink is the destination to which a store.Writer copies one new twin. It puts
// each manifest and blob into the diskStore, and lists it in the twin's record.
type twinSink struct {
	store.Store // upstream's repository, of which a Writer needs only the Ref
	disk        *diskStore
	repo        *repository

	mu   sync.Mutex
	twin *record
}

func (t *twinSink) PutBlob(ctx context.Context, desc v1.Descriptor, from store.Source) error {
	t.addPart(blobKey(desc.Digest))
	// If the disk is full, the blob is read from the source again for each client.
	ctx = context.WithoutCancel(ctx)
	open := func() (io.ReadCloser, error) { return from.Blob(ctx, desc) }
	return t.disk.putBlob(t.repo, desc, content{size: desc.Size, open: open, memory: memoryPerBlob})
}

func (t *twinSink) PutManifest(_ context.Context, desc v1.Descriptor, raw []byte) error {
	t.addPart(manifestKey(desc.Digest))
	t.disk.putManifest(t.repo, desc, raw)
	return nil
}

// Tag stores the twin's top manifest, and writes no tag. The caller saves the twin's record
// under its tag afterwards.
func (t *twinSink) Tag(ctx context.Context, image store.Image, _ store.Seen, _ ...string) (err error) {
	if t.twin.manifest, err = image.Source.Manifest(ctx, image.Descriptor); err != nil {
		return err
	}
	return t.PutManifest(ctx, image.Descriptor, t.twin.manifest)
}

func (t *twinSink) addPart(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.twin.Parts = append(t.twin.Parts, key)
}
