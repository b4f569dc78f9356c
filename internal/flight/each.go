package flight

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Map calls work for each item, up to parallel at a time, and returns the results
// in the order of the items. The first error ends the context of the other calls.
func Map[T, R any](ctx context.Context, items []T, parallel int, work func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallel)
	for i, item := range items {
		g.Go(func() (err error) { results[i], err = work(ctx, item); return err })
	}
	return results, g.Wait()
}

// Each is Map for work that has no result.
func Each[T any](ctx context.Context, items []T, parallel int, work func(context.Context, T) error) error {
	_, err := Map(ctx, items, parallel, func(ctx context.Context, item T) (any, error) { return nil, work(ctx, item) })
	return err
}
