package mirror

import (
	"context"
	"errors"
	"fmt"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// verify audits a twin that is about to be written. A current twin has been compared
// with its base's manifests already, so verify only checks that none of its blobs is
// missing. A full audit would download the base's layers on every run.
func (d *destination) verify(ctx context.Context, s *source, twin *container.Result) error {
	if twin.Status == container.Unchanged && !d.Force {
		err := d.checkParts(ctx, twin.Image)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) {
			return fmt.Errorf("%w: %w", container.ErrDamaged, err)
		}
		return err
	}
	if err := s.injector.Verify(ctx, twin); err != nil {
		return err
	}
	d.Verified(twin)
	return nil
}

// checkParts checks that the destination has every blob of an image, without downloading any.
func (d *destination) checkParts(ctx context.Context, image store.Image) error {
	_, err := oci.Walk(ctx, image.Descriptor, func(ctx context.Context, at oci.Step[any]) (any, error) {
		m, err := oci.ReadManifest(ctx, d.store.Manifest, at.Desc)
		if err != nil {
			return nil, err
		}
		for _, blob := range m.StoredBlobs() {
			_, err := d.present.Do(ctx, blob.Digest, func() (struct{}, error) {
				content, err := d.store.Blob(ctx, blob)
				if err == nil {
					content.Close()
				}
				return struct{}{}, err
			})
			if err != nil {
				return nil, err
			}
		}
		return at.Descend(ctx, m.Manifests, 1)
	})
	return err
}
