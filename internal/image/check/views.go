package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/layer"
)

// checkInEveryView checks rtk and the extras as each kind of runtime would unpack the image.
// The Merged view gives the rows, and another adds one only where it differs.
func (e *exam) checkInEveryView(ctx context.Context) error {
	var passing []layer.View
	err := e.files.EachView(ctx, func(view layer.View, files *layer.Base) error {
		if view == layer.Merged {
			if err := e.listExtras(ctx); err != nil {
				return err
			}
			return e.checkContents(ctx)
		}
		other := &exam{opts: e.opts, image: e.image, files: files, items: e.items}
		if err := other.checkContents(ctx); err != nil {
			return err
		} else if other.Status != Failed {
			passing = append(passing, view)
		} else if e.Status != Failed {
			first := other.Checks[slices.IndexFunc(other.Checks, isFinding)]
			e.add(first.Name, Failed, "runtimes differ, and under %s: %w", view, first.Cause)
		}
		return nil
	})
	if i := slices.IndexFunc(e.Checks, isFinding); i >= 0 && len(passing) > 0 {
		c := &e.Checks[i]
		c.Cause = fmt.Errorf("%w; it passes under %s", c.Cause, passing[0])
		c.Detail = c.Cause.Error()
	}
	return err
}

func (e *exam) checkContents(ctx context.Context) error {
	if err := e.checkProgram(ctx); err != nil {
		return err
	}
	return e.checkExtras(ctx)
}

func isFinding(c Check) bool { return c.Status == Failed }
