package store

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/semaphore"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

const (
	parallelTransfers = 16
	// rememberedBlobs limits how many uploads are remembered, so that memory stays flat in a long run.
	rememberedBlobs = 4096
)

// Writer copies images into a Store. It sends each blob once, however many
// images and goroutines share it.
type Writer struct {
	Store
	// OnlyGenerated makes the Writer copy only the top manifest and the content that this
	// process generated (see [Image.IsGenerated]). Use it when the destination's readers
	// can get the base's content from its original store.
	OnlyGenerated bool

	sent  flight.Group[v1.Hash, struct{}]
	slots *semaphore.Weighted
}

// NewWriter returns a Writer. It remembers what it has sent, so use a new one for each run.
func NewWriter(dst Store) *Writer {
	w := &Writer{Store: dst, slots: semaphore.NewWeighted(parallelTransfers)}
	w.sent.Remember = rememberedBlobs
	return w
}

// Write copies the whole image and only then gives it the names, so a failure never
// leaves a name on a broken image. A layout or archive needs Commit afterwards.
func (w *Writer) Write(ctx context.Context, image Image, names ...string) error {
	return w.WriteIf(ctx, image, nil, names...)
}

// WriteIf is Write, but fails with ErrConflict and writes none of the names if a
// name in seen has moved to another image. [Store.Tag] has the details.
func (w *Writer) WriteIf(ctx context.Context, image Image, seen Seen, names ...string) error {
	err := w.write(ctx, image, seen, names)
	if errors.Is(err, ErrNotFound) && w.Ref().Kind == Registry {
		// The registry may have lost earlier uploads to a restart or a garbage collection.
		w.sent.Forget()
		err = w.write(ctx, image, seen, names)
	}
	return err
}

func (w *Writer) write(ctx context.Context, image Image, seen Seen, names []string) error {
	m, err := w.copyParts(ctx, image)
	if err != nil {
		return fmt.Errorf("write to %s: %w", w.Ref(), err)
	}
	image.Descriptor = withStatedType(image.Descriptor, m)
	return w.Tag(ctx, withManifest(image, m.Raw), seen, names...)
}

// WriteReferrers copies manifests that refer to the subject, such as signatures,
// together with their blobs, so that [Store.Referrers] lists them.
func (w *Writer) WriteReferrers(ctx context.Context, subject v1.Hash, referrers ...Image) error {
	copied, err := flight.Map(ctx, referrers, parallelTransfers, func(ctx context.Context, image Image) (Image, error) {
		m, err := w.copyParts(ctx, image)
		if err != nil {
			return Image{}, err
		}
		image.Descriptor = referrerEntry(image.Descriptor, m)
		return withManifest(image, m.Raw), nil
	})
	if err != nil {
		return err
	}
	return w.PutReferrers(ctx, subject, copied...)
}

func (w *Writer) origin(v1.Hash) Source { return w.Store }

// copyParts copies everything that the image's top manifest refers to, and returns that manifest.
func (w *Writer) copyParts(ctx context.Context, image Image) (*oci.Manifest, error) {
	type step = oci.Step[*oci.Manifest]
	isLeftOut := func(desc v1.Descriptor) bool { return w.OnlyGenerated && !image.IsGenerated(desc.Digest) }
	copyUnder := func(ctx context.Context, at step) (*oci.Manifest, error) {
		m, err := oci.ReadManifest(ctx, image.Source.Manifest, at.Desc)
		if err != nil {
			return nil, err
		} else if _, err := at.Descend(ctx, m.Manifests, parallelTransfers); err != nil {
			return nil, err
		}
		return m, flight.Each(ctx, m.StoredBlobs(), parallelTransfers, func(ctx context.Context, blob v1.Descriptor) error {
			if isLeftOut(blob) {
				return nil
			}
			return w.blob(ctx, blob, image.Source)
		})
	}
	return oci.Walk(ctx, image.Descriptor, func(ctx context.Context, at step) (*oci.Manifest, error) {
		if at.Depth == 0 {
			return copyUnder(ctx, at)
		} else if isLeftOut(at.Desc) {
			return nil, nil
		}
		return nil, w.once(ctx, at.Desc.Digest, func() error {
			m, err := copyUnder(ctx, at)
			if err != nil {
				return err
			}
			return w.PutManifest(ctx, withStatedType(at.Desc, m), m.Raw)
		})
	})
}

// withStatedType returns the descriptor with the media type and size of the manifest
// itself. A registry refuses a Content-Type that differs from the manifest's own.
func withStatedType(desc v1.Descriptor, m *oci.Manifest) v1.Descriptor {
	desc.MediaType, desc.Size = m.MediaType, int64(len(m.Raw))
	return desc
}

// CanMount reports whether the image is in the Writer's own registry, in which case
// Write can normally mount its layers and need not download them.
func (w *Writer) CanMount(image Image) bool {
	return w.mountsFrom(remoteOrigin(image.Source, image.Descriptor.Digest))
}

func (w *Writer) mountsFrom(r *repository) bool {
	return r != nil && w.Ref().Kind == Registry && w.Ref().host() == r.ref.host()
}

// blob copies a blob once, and limits how many are in transfer at a time.
func (w *Writer) blob(ctx context.Context, desc v1.Descriptor, from Source) error {
	return w.once(ctx, desc.Digest, func() error {
		if err := w.slots.Acquire(ctx, 1); err != nil {
			return context.Cause(ctx)
		}
		defer w.slots.Release(1)
		return w.PutBlob(ctx, desc, from)
	})
}

// once runs an upload, unless content with that digest has been sent already.
func (w *Writer) once(ctx context.Context, digest v1.Hash, send func() error) error {
	if w.Ref().Kind.IsArchive() {
		return send() // an archive only records where the content is, and forgets that at each Commit
	}
	_, err := w.sent.Do(ctx, digest, func() (struct{}, error) { return struct{}{}, send() })
	return err
}
