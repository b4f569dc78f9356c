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
	// rememberedBlobs bounds the notes of what was sent, so that memory stays flat in a long run.
	rememberedBlobs = 4096
)

// Writer copies images into a Store. It sends each blob once, however many
// images and goroutines share it.
type Writer struct {
	Store

	sent  flight.Group[v1.Hash, struct{}]
	slots *semaphore.Weighted
}

// NewWriter returns a Writer for one run: it remembers what it has sent.
func NewWriter(dst Store) *Writer {
	w := &Writer{Store: dst, slots: semaphore.NewWeighted(parallelTransfers)}
	w.sent.Remember = rememberedBlobs
	return w
}

// Write copies all of image and then gives it the names, so a failure never
// leaves a name on a broken image. A layout or archive needs Commit afterwards.
func (w *Writer) Write(ctx context.Context, image Image, names ...string) error {
	return w.WriteIf(ctx, image, nil, names...)
}

// WriteIf is Write, but gives none of the names if one that is in seen has since
// come to point at another image. It then fails with ErrConflict.
//
// A layout or archive decides this in Commit, under its lock, and publishes all
// else. A registry has no such lock: it is asked just before the names are
// written, and a writer that comes between the two requests goes unnoticed.
func (w *Writer) WriteIf(ctx context.Context, image Image, seen Seen, names ...string) error {
	unmoved := condition{names, seen, image.Descriptor.Digest}
	err := w.write(ctx, image, unmoved)
	if errors.Is(err, ErrNotFound) && w.Ref().Kind == Registry {
		// A restart or a garbage collection may have taken what we had sent.
		w.sent.Forget()
		err = w.write(ctx, image, unmoved)
	}
	return err
}

func (w *Writer) write(ctx context.Context, image Image, unmoved condition) error {
	m, err := w.parts(ctx, image)
	if err != nil {
		return fmt.Errorf("write to %s: %w", w.Ref(), err)
	}
	image.Descriptor = stated(image.Descriptor, m)
	image = withManifest(image, m.Raw)
	if c := catalogOf(w.Store); c != nil && len(unmoved.names) > 0 {
		return c.tag(ctx, image, unmoved)
	} else if err := unmoved.check(ctx, w.Ref(), w.Resolve); err != nil {
		return err
	}
	return flight.Each(ctx, unmoved.names, parallelTransfers, func(ctx context.Context, name string) error {
		if err := w.Tag(ctx, name, image); err != nil {
			return fmt.Errorf("write %s:%s: %w", w.Ref(), name, err)
		}
		return nil
	})
}

// parts copies everything that image's top manifest refers to, and returns that manifest.
func (w *Writer) parts(ctx context.Context, image Image) (*oci.Manifest, error) {
	type step = oci.Step[*oci.Manifest]
	copyUnder := func(ctx context.Context, at step) (*oci.Manifest, error) {
		m, err := oci.ReadManifest(ctx, image.Source.Manifest, at.Desc)
		if err != nil {
			return nil, err
		} else if _, err := at.Descend(ctx, m.Manifests, parallelTransfers); err != nil {
			return nil, err
		}
		return m, flight.Each(ctx, m.StoredBlobs(), parallelTransfers, func(ctx context.Context, blob v1.Descriptor) error {
			return w.blob(ctx, blob, image.Source)
		})
	}
	return oci.Walk(ctx, image.Descriptor, func(ctx context.Context, at step) (*oci.Manifest, error) {
		if at.Depth == 0 {
			return copyUnder(ctx, at)
		}
		return nil, w.once(ctx, at.Desc.Digest, func() error {
			m, err := copyUnder(ctx, at)
			if err != nil {
				return err
			}
			return w.PutManifest(ctx, stated(at.Desc, m), m.Raw)
		})
	})
}

// stated corrects desc by its manifest: a registry wants the type that the manifest itself states.
func stated(desc v1.Descriptor, m *oci.Manifest) v1.Descriptor {
	desc.MediaType, desc.Size = m.MediaType, int64(len(m.Raw))
	return desc
}

// CanMount reports whether image is in the Writer's own registry, so that Write
// should need to download none of its layers.
func (w *Writer) CanMount(image Image) bool {
	return w.mountsFrom(remoteOrigin(image.Source, image.Descriptor.Digest))
}

func (w *Writer) mountsFrom(r *repository) bool {
	return r != nil && w.Ref().Kind == Registry && w.Ref().host() == r.ref.host()
}

func (w *Writer) blob(ctx context.Context, desc v1.Descriptor, from Source) error {
	return w.once(ctx, desc.Digest, func() error {
		if err := w.slots.Acquire(ctx, 1); err != nil {
			return context.Cause(ctx)
		}
		defer w.slots.Release(1)
		return w.PutBlob(ctx, desc, from)
	})
}

func (w *Writer) once(ctx context.Context, digest v1.Hash, send func() error) error {
	if w.Ref().Kind.IsArchive() {
		return send() // an archive only takes a note, which Commit uses up
	}
	_, err := w.sent.Do(ctx, digest, func() (struct{}, error) { return struct{}{}, send() })
	return err
}
