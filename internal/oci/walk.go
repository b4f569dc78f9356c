package oci

import (
	"context"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// Walk visits the tree of manifests under root, and returns what visit makes of
// root. The visitor reads its manifest as it sees fit, and goes down with
// [Step.Descend]. Walk fails with ErrTooDeep or ErrTooMany beyond the limits.
func Walk[T any](ctx context.Context, root v1.Descriptor, visit func(context.Context, Step[T]) (T, error)) (T, error) {
	return visit(ctx, Step[T]{Desc: root, visit: visit, entries: new(atomic.Int64)})
}

// Step is a manifest that a Walk has come to.
type Step[T any] struct {
	Desc  v1.Descriptor // as its index lists it
	Depth int           // 0 at the root

	visit   func(context.Context, Step[T]) (T, error)
	entries *atomic.Int64 // met so far, in the whole walk
}

// Descend visits the entries of an index, up to parallel at a time, and returns
// the results in the order of the entries. It stops at the first error.
func (s Step[T]) Descend(ctx context.Context, entries []v1.Descriptor, parallel int) ([]T, error) {
	if len(entries) > 0 && s.Depth >= MaxIndexDepth {
		return nil, ErrTooDeep
	} else if s.entries.Add(int64(len(entries))) >= MaxManifests {
		return nil, ErrTooMany
	}
	return flight.Map(ctx, entries, parallel, func(ctx context.Context, entry v1.Descriptor) (none T, _ error) {
		if err := context.Cause(ctx); err != nil {
			return none, err
		}
		return s.visit(ctx, Step[T]{entry, s.Depth + 1, s.visit, s.entries})
	})
}
