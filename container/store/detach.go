package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/registry"
)

// Detach removes all that is attached to the given manifests, and to those
// attachments in turn, and returns it. A layout or archive needs Commit afterwards.
//
// A registry deletes by digest, and two images may have the very same SBOM. So
// Detach first looks at every tag there, and leaves what another one points at;
// call it once for all the subjects in a repository.
func (w *Writer) Detach(ctx context.Context, subjects ...v1.Hash) (removed []Attachment, _ error) {
	names, err := w.Names(ctx)
	if err != nil && !errors.Is(err, ErrNotFound) { // a repository may go with its last tag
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
	lists, err := w.fallbackTags(ctx, attached, others)
	if err != nil {
		return nil, err
	}
	// The lists go first, as a registry may refuse to delete what an index names.
	doomed := append(lists, attached...)
	for _, a := range doomed {
		delete(others, a.Tag)
	}
	shared := map[v1.Hash]bool{}
	if catalogOf(w) == nil && len(doomed) > 0 {
		lookUp := func(ctx context.Context, name string) (v1.Hash, error) { return digestAt(ctx, w.Resolve, name) }
		digests, err := flight.Map(ctx, slices.Collect(maps.Keys(others)), parallelTransfers, lookUp)
		if err != nil {
			return nil, err
		}
		for _, digest := range digests {
			shared[digest] = true
		}
	}
	for i, a := range doomed {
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

// confirmed leaves out what a listing wrongly calls a referrer, and all that is attached to that.
func confirmed(ctx context.Context, attached []Attachment) (sure []Attachment, _ error) {
	doubtful := map[v1.Hash]bool{}
	for _, a := range attached {
		ok := !doubtful[a.Subject]
		if ok && a.Tag == "" {
			var err error
			if ok, err = a.refers(ctx); err != nil {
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

// fallbackTags returns the indexes that list the referrers among attached.
func (w *Writer) fallbackTags(ctx context.Context, attached []Attachment, names map[string]bool) (lists []Attachment, _ error) {
	done := map[string]bool{}
	for _, a := range attached {
		tag := registry.ReferrersTag(a.Subject)
		if !names[tag] || done[tag] {
			continue
		}
		done[tag] = true
		image, err := w.Resolve(ctx, tag)
		if err != nil {
			return nil, err
		}
		lists = append(lists, Attachment{image, a.Subject, tag})
	}
	return lists, nil
}
