package serve

import (
	"context"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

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
	body, err := from.Blob(ctx, desc)
	if err != nil {
		return err
	}
	defer body.Close()
	return t.disk.putContent(t.repo, blobKey(desc.Digest), desc, body)
}

func (t *twinSink) PutManifest(_ context.Context, desc v1.Descriptor, raw []byte) error {
	t.addPart(manifestKey(desc.Digest))
	return t.disk.putManifest(t.repo, desc, raw)
}

// Tag stores the top manifest. The caller then saves the twin's record under its tag.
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
