package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// findRetired implements --retire. It marks for deletion each twin with a retired version of
// rtk, provided that this run has written the twin that replaces it, or found that one
// current.
func (c *cleanup) findRetired(ctx context.Context, tasks []*task) error {
	written := map[string]bool{}
	for _, t := range tasks {
		written[t.twinTag] = true
	}
	retiring := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return len(t.Retire) == 0 })
	c.warnOfOtherVariants(ctx, retiring)
	return forAll(ctx, c.run, retiring, func(ctx context.Context, t *task) error {
		for _, version := range t.Retire {
			o := t.outcome(Predecessor, t.names[t.tag], t.suffixed(t.tag, version))
			o.Status = Retired
			switch {
			case !c.listed[o.Target.Name]:
			case written[o.Target.Name]:
				c.skip(o, notDeleted(o, errors.New("another entry of the config keeps it up to date")))
			case !t.hasTwin():
				c.skip(o, notDeleted(o, fmt.Errorf("its successor %s is not current", t.twinTag)))
			default:
				if err := c.examinePredecessor(ctx, t, version, o); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// warnOfOtherVariants warns about the twins that have a retired version of rtk but are kept,
// because their tags show a variant that this run does not make.
func (c *cleanup) warnOfOtherVariants(ctx context.Context, retiring []*task) {
	type baseOf struct{ tag, version string }
	own, retired := map[string]bool{}, map[baseOf]bool{}
	for _, t := range retiring {
		for _, version := range t.Retire {
			retired[baseOf{t.tag, version}] = true
		}
	}
	for _, s := range c.sources {
		for _, version := range s.Retire {
			for tag := range s.names { // selected or not, since a base's own tag may look like a variant
				own[s.suffixed(tag, version)] = true
			}
		}
	}
	var left []string
	for name := range c.listed {
		stem, version := twintag.Split(name, "")
		for i := range len(stem) + 1 {
			if (i == len(stem) || stem[i] == '-') && retired[baseOf{stem[:i], version}] && !own[name] {
				left = append(left, name)
				break
			}
		}
	}
	if slices.SortFunc(left, CompareTags); len(left) > 0 {
		c.warn(ctx, fmt.Errorf("%s keeps %s, because only a run for the same variant retires a twin", c.ref, text.List(left)))
	}
}

// examinePredecessor marks an old twin for deletion, after it has checked that the tag really
// holds an unedited twin with the retired version of rtk.
func (c *cleanup) examinePredecessor(ctx context.Context, t *task, version string, o Outcome) error {
	// First confirm that the new twin is in place. A layout's commit may have refused its tag,
	// or another job may have moved that tag since.
	if !c.dry {
		successor, err := c.writer.Resolve(ctx, t.twinTag)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		} else if err != nil || successor.Descriptor.Digest != t.twin.made {
			c.skip(o, notDeleted(o, fmt.Errorf("its successor %s has changed during this run", t.twinTag)))
			return nil
		}
	}
	image, err := c.writer.Resolve(ctx, o.Target.Name)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	o.Digest = image.Descriptor.Digest
	twin, err := c.pool.Describe(ctx, image)
	var drift container.Drift
	if err == nil {
		drift, err = c.pool.Compare(ctx, store.Image{}, image, container.CompareOptions{})
	}
	switch {
	case err != nil:
		c.fail(ctx, o, notDeleted(o, unreadable(err)))
	case !isTwin(twin):
		c.skip(o, notDeleted(o, errForeign))
	case twin.Variant != t.Image.Variant: // it belongs to another run
	case twin.Version != version:
		c.skip(o, notDeleted(o, fmt.Errorf("it has rtk %s", twin.Version)))
	case drift.Edited != "":
		c.skip(o, notDeleted(o, fmt.Errorf("someone has edited it: %s", drift.Edited)))
	default:
		return c.addCandidate(ctx, o, image)
	}
	return nil
}
