package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// ErrEdited means that --copy-twins has refused a twin that is no longer its base plus what its labels say.
var ErrEdited = errors.New("not copied, as the source's twin was edited")

// checkCopiedTwin checks that a twin which --copy-twins copies has not been edited in the
// source, and warns if it is outdated. It checks nothing for a copy of a base, or when --force
// is given.
func (d *destination) checkCopiedTwin(ctx context.Context, aliases []*transfer) (notices []error, _ error) {
	first := aliases[0]
	if first.kind != Twin || d.Force {
		return nil, nil
	}
	twin := first.image
	copied := slices.IndexFunc(aliases, func(t *transfer) bool { return t.target.Digest() == twin.Descriptor.Digest })
	if copied >= 0 {
		twin = *aliases[copied].target.Before // read the destination's copy, to save a download from the source
	}
	// Given a twin in place of the base, Compare looks in the source for the base that the
	// twin's labels record.
	drift, err := d.pool.Compare(ctx, first.image, twin, container.CompareOptions{CachedBaseOnly: !first.Verify})
	switch {
	case err != nil:
		return nil, err
	case drift.Edited != "":
		return nil, text.WithLines(fmt.Errorf("%w: %s", ErrEdited, drift.Edited), "make it anew in the source, or copy it as it is with --force")
	case drift.Outdated != "":
		notices = append(notices, fmt.Errorf("an earlier rtk-inject made this twin, and %s; make it anew in the source", drift.Outdated))
	}
	if first.Verify && copied >= 0 {
		err = d.checkBlobs(ctx, twin)
	}
	return notices, err
}

// verify audits a twin that is about to be written. A current twin has been compared
// with its base's manifests already, so verify only checks that none of its blobs is
// missing. A full audit would download the base's layers on every run.
func (d *destination) verify(ctx context.Context, s *source, twin *container.Result) error {
	if twin.Status == container.Unchanged && !d.Force {
		return d.checkBlobs(ctx, twin.Image)
	}
	if err := s.injector.Verify(ctx, twin); err != nil {
		return err
	}
	d.Verified(twin)
	return nil
}

// checkBlobs checks that the destination has every blob of an image, without downloading any.
func (d *destination) checkBlobs(ctx context.Context, image store.Image) error {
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
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrCorrupt) {
		return fmt.Errorf("%w: %w", container.ErrDamaged, err)
	}
	return err
}
