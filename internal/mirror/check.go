package mirror

import (
	"context"

	"github.com/rtk-inject/rtk-inject/container"
)

// check implements --check for a group of tags that share a base. It reports whether each
// tag's twin is current, missing or stale, and reads only manifests and configs. It returns
// whether the base is a readable image.
func (d *destination) check(ctx context.Context, aliases []*transfer) (readable bool) {
	for _, t := range aliases {
		o := t.outcome()
		o.Digest = t.target.Digest()
		if t.target.Before != nil {
			if twin, _ := d.pool.Describe(ctx, *t.target.Before); twin != nil {
				o.Platforms = twin.Platforms
			}
		}
		switch drift, err := t.drift(ctx); {
		case t.target.Before == nil && err == nil:
			o.Status, o.Reason = Created, t.target.Unknown
		case err != nil:
			o.Status, o.Reason = Updated, unreadable(err)
		case drift != container.Drift{}:
			o.Status, o.Reason = Updated, &StaleError{drift}
		default:
			o.Status, t.made, t.succeeded = Unchanged, o.Digest, true
			d.report(o)
			readable = true
			continue
		}
		if err := d.canPatch(ctx, t); err != nil {
			readable = d.reportUnpatched(ctx, t, err)
		} else {
			d.report(o)
			t.succeeded, readable = true, true
		}
	}
	return readable
}

// StaleError is the Reason of a twin that a check has found to be out of date.
type StaleError struct{ Drift container.Drift }

func (e *StaleError) Error() string { return e.Drift.String() }

// canPatch returns an error if the base cannot be patched, as far as its manifests and configs
// show. It reads no layer.
func (d *destination) canPatch(ctx context.Context, t *transfer) error {
	if d.isNamedTwin(ctx, t.tag, t.image) && t.target.Before == nil {
		return errAlreadyTwin
	}
	return t.injector.CanPatch(ctx, t.image)
}
