package attachments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// Delete removes everything that is attached to the given manifests, and to those
// attachments in turn, and returns what it removed. A layout or archive needs
// Commit afterwards.
//
// A registry deletes by digest, and two images may have the very same SBOM. So
// Delete first resolves every tag, and keeps a manifest that another tag points
// at. That is costly, so call it once for all the subjects in a repository.
func Delete(ctx context.Context, w *store.Writer, subjects ...v1.Hash) (removed []Attachment, _ error) {
	names, err := w.Names(ctx)
	if err != nil && !errors.Is(err, store.ErrNotFound) { // a registry may delete a repository together with its last tag
		return nil, err
	}
	others := map[string]bool{}
	for _, name := range names {
		others[name] = true
	}
	attached, err := attachedTo(ctx, w, subjects, func(tag string) bool { return others[tag] })
	if err != nil {
		return nil, err
	}
	if attached, err = confirmed(ctx, attached); err != nil {
		return nil, err
	}
	lists, err := fallbackTags(ctx, w, attached, others)
	if err != nil {
		return nil, err
	}
	// The fallback tags go first, because a registry may refuse to delete a manifest that an index lists.
	toRemove := append(lists, attached...)
	for _, a := range toRemove {
		delete(others, a.Tag)
	}
	shared := map[v1.Hash]bool{}
	if w.Ref().Kind == store.Registry && len(toRemove) > 0 {
		lookUp := func(ctx context.Context, name string) (v1.Hash, error) {
			image, err := w.Resolve(ctx, name)
			if errors.Is(err, store.ErrNotFound) {
				return v1.Hash{}, nil
			}
			return image.Descriptor.Digest, err
		}
		digests, err := flight.Map(ctx, slices.Collect(maps.Keys(others)), parallelLookups, lookUp)
		if err != nil {
			return nil, err
		}
		for _, digest := range digests {
			shared[digest] = true
		}
	}
	for i, a := range toRemove {
		var tags []string // a referrer has none
		if a.Tag != "" {
			tags = []string{a.Tag}
		}
		if shared[a.Descriptor.Digest] {
			continue
		} else if err := w.Remove(ctx, a.Descriptor.Digest, tags...); err != nil {
			return removed, fmt.Errorf("remove %s from %s: %w", cmp.Or(a.Tag, a.Descriptor.Digest.String()), a.Subject, err)
		} else if i >= len(lists) {
			removed = append(removed, a)
		}
	}
	return removed, nil
}

// confirmed drops each manifest that was wrongly listed as a referrer, together
// with everything that is attached to it.
func confirmed(ctx context.Context, attached []Attachment) (sure []Attachment, _ error) {
	doubtful := map[v1.Hash]bool{}
	for _, a := range attached {
		ok := !doubtful[a.Subject]
		if ok && a.Tag == "" {
			var err error
			if ok, err = a.isReferrer(ctx); err != nil {
				return nil, err
			}
		}
		if ok {
			sure = append(sure, a)
		} else {
			doubtful[a.Descriptor.Digest] = true
		}
	}
	return sure, nil
}

// fallbackTags returns the sha256-HEX tags that list the given referrers in a
// store without the referrers API.
func fallbackTags(ctx context.Context, w *store.Writer, attached []Attachment, names map[string]bool) (lists []Attachment, _ error) {
	done := map[string]bool{}
	for _, a := range attached {
		tag := registry.ReferrersTag(a.Subject)
		if !names[tag] || done[tag] {
			continue
		}
		done[tag] = true
		image, err := w.Resolve(ctx, tag)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		// GitLab answers for this tag with the subject itself.
		if image.Descriptor.MediaType.IsIndex() && image.Descriptor.Digest != a.Subject {
			lists = append(lists, Attachment{image, a.Subject, tag})
		}
	}
	return lists, nil
}
