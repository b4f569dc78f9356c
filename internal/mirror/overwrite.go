package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// ErrNotOurs means that a tag was left alone, because it holds an image that is not a twin.
var ErrNotOurs = errors.New("not replaced, as rtk-inject did not make it")

const forceAdvice = "--force replaces it"

var errOtherRecipe = errors.New("the source has no twin to copy, and the one in the destination has another recipe; " + forceAdvice)

func unreadable(err error) error { return fmt.Errorf("it cannot be read: %w", err) }

// guard reports the aliases whose name must keep its image, and returns the rest.
func (d *destination) guard(ctx context.Context, aliases []*transfer) []*transfer {
	return slices.DeleteFunc(aliases, func(t *transfer) bool {
		err := d.objection(ctx, t)
		if err == nil {
			return false
		}
		if errors.Is(err, errOtherRecipe) {
			d.skip(t.outcome(), err)
		} else if cause := d.canPatch(ctx, t); t.cannotBePatched(cause) {
			d.unpatched(ctx, t, cause) // there is nothing to replace it with
		} else {
			d.fail(ctx, t.outcome(), err)
		}
		return true
	})
}

// objection says why a twin must not take the place of what its name has now.
func (d *destination) objection(ctx context.Context, t *transfer) error {
	mayBeCopy := t.CopyTwins && !t.carried && !t.inPlace
	if d.Force || !t.SameTag && !mayBeCopy {
		return nil
	}
	drift, err := t.drift(ctx)
	if t.SameTag && !t.dry {
		err = cmp.Or(err, t.target.Unknown)
	}
	switch {
	case err != nil:
		return text.WithLines(fmt.Errorf("not replaced, as it cannot be read: %w", err), forceAdvice)
	case t.carried && t.target.Digest() == t.image.Descriptor.Digest:
	case drift.Foreign && t.SameTag:
		return text.WithLines(ErrNotOurs, forceAdvice)
	case drift.Recipe && mayBeCopy:
		return errOtherRecipe
	}
	return nil
}

// drift compares what the target has now with the twin to be. A free name has none.
func (t *transfer) drift(ctx context.Context) (container.Drift, error) {
	if registry.Unreadable(t.target.Unknown) {
		return container.Drift{}, t.target.Unknown
	} else if t.target.Before == nil {
		return container.Drift{}, nil
	}
	return t.injector.Compare(ctx, t.image, *t.target.Before, container.CompareOptions{CachedBaseOnly: !t.Verify})
}
