package oci

import (
	"context"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/flight"
)

// Walk traverses a tree of manifests. It calls the visitor for the root and returns
// its result. The visitor reads the manifest itself, and calls [Step.Descend] to visit
// the entries of an index. Walk fails with ErrTooDeep or ErrTooMany if the tree
// exceeds the limits.
func Walk[T any](ctx context.Context, root v1.Descriptor, visit func(context.Context, Step[T]) (T, error)) (T, error) {
	return visit(ctx, Step[T]{Desc: root, visit: visit, entries: new(atomic.Int64)})
}

// Step is a manifest that a Walk has come to.
type Step[T any] struct {
	Desc  v1.Descriptor // as its index lists it
	Depth int           // 0 at the root

	visit   func(context.Context, Step[T]) (T, error)
	entries *atomic.Int64 // the number of index entries that the whole walk has seen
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
