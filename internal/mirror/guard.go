package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/net/registry"
)

// ErrOtherRecipe is why a twin that may have been copied is left as it is.
var ErrOtherRecipe = errors.New("the source has no twin to copy, and the one in the destination has another recipe")

// guard reports the aliases whose name must keep its image, and returns the rest.
func (d *destination) guard(ctx context.Context, aliases []*transfer) []*transfer {
	return slices.DeleteFunc(aliases, func(t *transfer) bool {
		if d.Force || !t.CopyTwins || t.inPlace {
			return false
		}
		switch drift, err := t.drift(ctx); {
		case err != nil:
			d.fail(ctx, t.outcome(), fmt.Errorf("not replaced, as it cannot be read: %w", err))
		case drift.Recipe:
			d.skip(t.outcome(), ErrOtherRecipe)
		default:
			return false
		}
		return true
	})
}

// drift compares what the target has now with the twin to be. A free name has none.
func (t *transfer) drift(ctx context.Context) (container.Drift, error) {
	if registry.Unreadable(t.target.Unknown) {
		return container.Drift{}, t.target.Unknown
	} else if t.target.Before == nil {
		return container.Drift{}, nil
	}
	return t.injector.Compare(ctx, t.image, *t.target.Before)
}
