package oci_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
)

// leaves walks a made-up tree of the given shape, in which Size numbers an index's entries.
func leaves(ctx context.Context, depth, width int) ([]int64, error) {
	return oci.Walk(ctx, v1.Descriptor{}, func(ctx context.Context, at oci.Step[[]int64]) ([]int64, error) {
		if at.Depth == depth {
			return []int64{at.Desc.Size}, nil
		}
		entries := make([]v1.Descriptor, width)
		for i := range entries {
			entries[i].Size = int64(i)
		}
		below, err := at.Descend(ctx, entries, 4)
		return slices.Concat(below...), err
	})
}

func TestWalkKeepsTheOrderOfEntries(t *testing.T) {
	got, err := leaves(t.Context(), 2, 3)
	if want := []int64{0, 1, 2, 0, 1, 2, 0, 1, 2}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestWalkLimits(t *testing.T) {
	for _, c := range []struct {
		depth, width int
		want         error
	}{
		{oci.MaxIndexDepth, 1, nil},
		{oci.MaxIndexDepth + 1, 1, oci.ErrTooDeep},
		{1, oci.MaxManifests - 1, nil},
		{1, oci.MaxManifests, oci.ErrTooMany},
		{oci.MaxIndexDepth, 100, oci.ErrTooMany},
	} {
		if _, err := leaves(t.Context(), c.depth, c.width); !errors.Is(err, c.want) {
			t.Errorf("%d deep and %d wide: got %v, want %v", c.depth, c.width, err, c.want)
		}
	}
}

func TestWalkEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := leaves(ctx, 1, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
