package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/registry"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// ErrNotOurs means that a tag was left alone, because it holds an image that is
// not a twin, or a twin of another variant.
var ErrNotOurs = errors.New("not replaced")

const forceAdvice = "--force replaces it"

var errOtherRecipe = errors.New("the source has no twin to copy, and the one in the destination was made with another rtk or other options; " + forceAdvice)

func unreadable(err error) error { return fmt.Errorf("it cannot be read: %w", err) }

// withoutProtected drops the transfers that must not overwrite what their tag in the
// destination holds now, and reports each as skipped or failed. It returns the others.
func (d *destination) withoutProtected(ctx context.Context, transfers []*transfer) []*transfer {
	return slices.DeleteFunc(transfers, func(t *transfer) bool {
		err := d.checkOverwrite(ctx, t)
		if err == nil {
			return false
		}
		if errors.Is(err, errOtherRecipe) {
			d.skip(t.outcome(), err)
		} else if cause := d.canPatch(ctx, t); t.isPermanent(cause) {
			d.reportUnpatched(ctx, t, cause) // no twin would have been written, even with --force
		} else {
			d.fail(ctx, t.outcome(), text.WithLines(err, forceAdvice))
		}
		return true
	})
}

// checkOverwrite returns why a twin must not replace what its tag holds now, or nil.
func (d *destination) checkOverwrite(ctx context.Context, t *transfer) error {
	// Some registries answer 403 for a missing tag. A tag with the -rtk suffix is then assumed
	// to be free. A plain tag, as under --same-tag, may hold someone else's image, so it is not
	// overwritten.
	mayBeTaken := registry.Unreadable(t.target.Unknown) || t.target.Unknown != nil && t.SameTag && !t.dry
	switch {
	case d.Force:
		return nil
	case mayBeTaken:
		return fmt.Errorf("not replaced, as %w", unreadable(t.target.Unknown))
	case t.target.Before == nil, t.copied && t.target.Digest() == t.image.Descriptor.Digest:
		return nil
	}
	twin, err := d.pool.Describe(ctx, *t.target.Before)
	t.recordsBase = isTwin(twin) && twin.Base == t.image.ID()
	switch {
	case err != nil:
		return fmt.Errorf("not replaced, as %w", unreadable(err))
	case !isTwin(twin):
		return fmt.Errorf("%w, as %w", ErrNotOurs, errForeign)
	case twin.Variant != t.Image.Variant:
		return otherVariant(twin)
	case !t.CopyTwins || t.copied || t.inPlace:
		return nil
	}
	// An earlier run may have copied this twin, with options that this run does not know.
	drift, err := t.drift(ctx)
	if err == nil && drift.Recipe {
		return errOtherRecipe
	}
	return err
}

// withoutOtherVariants drops each copy of a base that would overwrite a twin of another
// variant, and reports it as failed. A run with --same-tag may have put such a twin under the
// base's tag. It returns the other copies.
func (d *destination) withoutOtherVariants(ctx context.Context, bases []*transfer) []*transfer {
	return slices.DeleteFunc(bases, func(t *transfer) bool {
		if d.Force || t.target.Before == nil || t.target.Digest() == t.image.Descriptor.Digest {
			return false
		}
		there, _ := d.pool.Describe(ctx, *t.target.Before)
		if !isTwin(there) || there.Variant == t.Image.Variant {
			return false
		}
		if base, _ := d.pool.Describe(ctx, t.image); isTwin(base) && base.Variant == there.Variant {
			return false // the source has twins under plain tags, so this one is an earlier copy
		}
		d.fail(ctx, t.outcome(), text.WithLines(otherVariant(there), forceAdvice))
		return true
	})
}

func otherVariant(twin *container.Description) error {
	return fmt.Errorf("%w, as it is %s", ErrNotOurs, twinOfVariant(twin.Variant))
}

func twinOfVariant(variant string) string {
	if variant == "" {
		return "a twin without a variant"
	}
	return "a twin of the variant " + variant
}

// drift returns how the image under the destination's tag differs from the twin that should be
// there. The result is zero if the tag does not exist.
func (t *transfer) drift(ctx context.Context) (container.Drift, error) {
	if registry.Unreadable(t.target.Unknown) {
		return container.Drift{}, t.target.Unknown
	} else if t.target.Before == nil {
		return container.Drift{}, nil
	}
	return t.injector.Compare(ctx, t.image, *t.target.Before, container.CompareOptions{CachedBaseOnly: !t.Verify})
}
